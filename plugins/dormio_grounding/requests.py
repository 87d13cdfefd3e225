"""What the user asked to have done."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from dormio_grounding.calls import Call, ids_in
from dormio_grounding.language import QUESTION, UNKNOWN, Sentence, Token, prose, root, sentences

# People say what they want at the start or the end of a message; the middle of a long one is what they pasted.
_ENDS = 1500
_NO_ACTIONS = frozenset({"", "think", "look", "confirm"})


@dataclass(frozen=True)
class Request:
    """A user's message, with the reply before it: "yes" asks for whatever that reply proposed."""

    text: str
    after: str = ""
    calls: Sequence[Call] = ()
    """Those of that reply's turn."""

    @cached_property
    def _sentences(self) -> list[Sentence]:
        return sentences(_ends(self.text))

    @cached_property
    def _asking(self) -> list[Sentence]:
        return [sentence for sentence in self._sentences if not _inquires(sentence)]

    @cached_property
    def _reply(self) -> tuple[list[Sentence], list[Sentence]]:
        """The part of the reply that told of its turn's work, and the part that looks ahead."""
        reply = sentences(_ends(self.after))
        done = [call for call in self.calls if call.kind != "read" and call.succeeded]
        if not done:
            return [], reply
        touched = frozenset().union(*(call.ids for call in done))
        turn = next((at for at, each in enumerate(reply) if _looks_ahead(each, touched)), len(reply))
        return reply[:turn], reply[turn:]

    @cached_property
    def was_told_of_work(self) -> bool:
        report, ahead = self._reply
        return bool(report) or any(map(_reports, ahead))

    @cached_property
    def reported_words(self) -> frozenset[str]:
        """The unlisted words, such as names, with which the reply told of its turn's work."""
        report = self._reply[0]
        told = report[:1] + [each for each in report if each.margin or _reports(each)]
        return frozenset(token.stem for each in told for token in each.tokens if token.entry is UNKNOWN)

    @cached_property
    def says_yes(self) -> bool:
        return any(each.mood("agree") is not None for each in self._asking)

    @property
    def goes_ahead(self) -> bool:
        """Whether it says "go ahead" or the like, even to no question."""
        return not self.declines and any(None not in (s.mood("agree"), s.mood("propose")) for s in self._asking)

    @cached_property
    def declines(self) -> bool:
        return any(each.mood("decline") is not None for each in self._sentences)

    @cached_property
    def goes_along(self) -> bool:
        """Whether it neither objects nor asks. Giving the detail that a proposal lacked is as good as a yes."""
        objects = self.declines or any(each.text.endswith("?") for each in self._sentences)
        return bool(self._asking) and (self.says_yes or not objects)

    @cached_property
    def _proposal(self) -> list[Sentence]:
        """The reply that the user agreed to, if they did."""
        if not self.goes_along:
            return []
        report, ahead = self._reply
        # A plain yes makes a proposal of any question, short of a request for details.
        plain_yes = self.says_yes and not self.has_question and all(each.mood("elicit") is None for each in ahead)
        if not any(_invites(each) if report or plain_yes else each.mood("propose") is not None for each in ahead):
            return []
        return [each for each in ahead if each.mood("propose") is not None or not _reports(each)]

    @property
    def agreed(self) -> bool:
        return bool(self._proposal)

    @cached_property
    def agreed_to_anything(self) -> bool:
        """Whether it is a yes that leaves the action unsaid, as after "Shall I do the same for the other?"."""
        return self.agreed and self.says_yes and not self.names_an_action

    @cached_property
    def names_an_action(self) -> bool:
        return any(map(_names_an_action, self._asking + self._proposal))

    @cached_property
    def answers(self) -> bool:
        """Whether it gives what the reply asked for: a yes, a reason, a choice."""
        return self.goes_along and any(map(_invites, self._reply[1]))

    @cached_property
    def wants_another(self) -> bool:
        """Whether it asks for more of the same. "Was the other one sent too?" only asks about it."""
        asking = [each for each in self._asking if not each.text.endswith("?") or each.mood("want") is not None]
        return any(each.mood("another") is not None for each in asking + self._proposal)

    @cached_property
    def actions(self) -> frozenset[str]:
        found = {action for each in self._asking for action in _actions(each)}
        found |= {
            action for each in self._proposal for token in each.tokens for action in (token.entry.ask, token.entry.noun)
        }
        return frozenset(found - _NO_ACTIONS)

    @property
    def wants_action(self) -> bool:
        return self.agreed or bool(self.actions)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(root(token.word) for each in self._asking + self._proposal for token in each.tokens)

    @cached_property
    def said(self) -> frozenset[str]:
        """The stems of the whole message, its questions too, and of what it agreed to."""
        return frozenset(token.stem for each in self._sentences + self._proposal for token in each.tokens)

    @cached_property
    def things(self) -> frozenset[str]:
        return frozenset(token.entry.thing for each in self._asking + self._proposal for token in each.tokens) - {""}

    @cached_property
    def has_question(self) -> bool:
        return bool(QUESTION.search(self.text))

    @cached_property
    def verbs(self) -> frozenset[str]:
        """Words that the lists lack, where a verb would stand: "Defrost it", "I want to dispute it"."""
        return frozenset(
            root(token.word)
            for each in self._asking + [each for each in self._proposal if each.mood("propose") is not None]
            for before, token, after in zip([None, *each.tokens], each.tokens, each.tokens[1:], strict=False)
            if token.entry is UNKNOWN
            and not token.word.endswith("ing")
            and after.entry.tag not in ("comma", "but", "is", "was", "have")
            and (before is None or ("opener" in before.entry.cues and each.text[token.start - each.start].islower()))
        )

    @cached_property
    def names(self) -> frozenset[str]:
        """Capitalised words that follow a verb or a preposition, as people's names do."""
        return frozenset(
            root(token.word)
            for each in self._asking
            for before, token in pairwise(each.tokens)
            if each.text[token.start - each.start].isupper()
            and token.entry is UNKNOWN
            and (before.entry.ask or before.entry.tag == "plain")
        )

    @cached_property
    def ids(self) -> frozenset[str]:
        return ids_in([_ends(self.text), *(each.text for each in self._proposal)])

    @cached_property
    def about_writing(self) -> bool:
        return "```" in self.text or any("writing" in t.entry.cues for each in self._sentences for t in each.tokens)

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Objects asked for side by side, each to the other: "email Ana and Ben", "the room and the table"."""
        pairs: dict[str, str] = {}
        for sentence in self._asking:
            tokens = [token for token in sentence.tokens if token.entry.tag not in ("the", "your", "filler")]
            for left, joint, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
                if joint.entry.tag == "and" and _is_object(left) and _is_object(right):
                    pairs |= {root(left.word): root(right.word), root(right.word): root(left.word)}
        return pairs


def _ends(text: str) -> str:
    return prose(text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}")


def _inquires(sentence: Sentence) -> bool:
    """Whether it asks about an action rather than for one. "Reset it and tell me when" asks for one."""
    *_, before, last = sentence.tokens[:1] + sentence.tokens
    if sentence.text.endswith("?") and before.entry.tag == "comma" and "tag_question" in last.entry.cues:
        return True
    at = sentence.mood("inquire")
    if at is None or not sentence.language.spaced:
        return at is not None
    agrees = sentence.mood("agree")
    if agrees is not None and agrees < at and not QUESTION.search(sentence.text):
        # "Yes, that is what I want" is a yes, and "OK, give me a summary" is not.
        return not any("consent" in token.entry.cues for token in sentence.tokens if token.end <= at)
    return not any(token.entry.ask and token.end <= at and not token.entry.thing for token in sentence.tokens)


def _reports(sentence: Sentence) -> bool:
    return any(a.entry.tag in ("been", "have", "ihave", "fresh") and b.entry.done for a, b in pairwise(sentence.tokens))


def _looks_ahead(sentence: Sentence, touched: frozenset[str]) -> bool:
    """Whether a reply turns here from the work that it reports to what comes next."""
    names_another = any(len(key) > 4 and not key.isdigit() for key in ids_in([sentence.text]) - touched)
    return _invites(sentence) or (names_another and not _reports(sentence))


def _invites(sentence: Sentence) -> bool:
    """Whether it asks the user for something. "Is there anything else?" only closes a reply."""
    if sentence.mood("close") is not None:
        return sentence.mood("propose") is not None and _names_an_action(sentence)
    return bool(QUESTION.search(sentence.text)) or any(
        sentence.mood(name) is not None for name in ("propose", "elicit")
    )


def _names_an_action(sentence: Sentence) -> bool:
    found = {token.entry.ask or token.entry.noun for token in sentence.tokens if not token.entry.thing}
    return bool(found - _NO_ACTIONS - {"do"})


def _is_object(token: Token) -> bool:
    return token.entry.tag == "w" and token.word.isalpha() and len(token.word) > 2 and not token.entry.ask


def _actions(sentence: Sentence) -> set[str]:
    found, previous, nouns = set(), "", sentence.mood("want") is not None
    for token in sentence.tokens:
        entry = token.entry
        names_a_thing = entry.thing and previous in ("w", "on") and sentence.language.spaced
        if previous not in ("the", "your", "not") and not names_a_thing:
            # "I need it cancelled" asks as plainly as "cancel it".
            found.add(entry.ask or (entry.done if nouns and previous in ("w", "it") else ""))
        if nouns and not entry.thing:
            found.add(entry.noun)
        previous = entry.tag
    return found
