"""What the user asked to have done."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from dormio_grounding.calls import ids_in
from dormio_grounding.language import QUESTION, UNKNOWN, Sentence, Token, prose, root, sentences

# People say what they want at the start or the end of a message; the middle of a long one is what they pasted.
_ENDS = 1500
_NO_ACTIONS = frozenset({"", "think", "look", "confirm"})


@dataclass(frozen=True)
class Request:
    """A user's message, with the reply before it: "yes" asks for whatever that reply proposed."""

    text: str
    after: str = ""

    @cached_property
    def _sentences(self) -> list[Sentence]:
        return sentences(_ends(self.text))

    @cached_property
    def _asking(self) -> list[Sentence]:
        return [sentence for sentence in self._sentences if not _inquires(sentence)]

    @cached_property
    def _proposal(self) -> list[Sentence]:
        """The reply that the user agreed to, if they did."""
        # Answering a proposal with the detail that it lacked is as good as a yes.
        objects = any(each.mood("decline") is not None or each.text.endswith("?") for each in self._sentences)
        if not self._asking or (objects and all(each.mood("agree") is None for each in self._asking)):
            return []
        reply = sentences(_ends(self.after))
        if all(each.mood("propose") is None for each in reply):
            return []
        return [each for each in reply if each.mood("propose") is not None or not _reports(each)]

    @property
    def agreed(self) -> bool:
        return bool(self._proposal)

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
        return ids_in([_ends(self.text), _ends(self.after) if self.agreed else ""])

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
    at = sentence.mood("inquire")
    if at is None or not sentence.language.spaced:
        return at is not None
    return not any(token.entry.ask and token.end <= at and not token.entry.thing for token in sentence.tokens)


def _reports(sentence: Sentence) -> bool:
    return any(a.entry.tag in ("been", "have", "ihave", "fresh") and b.entry.done for a, b in pairwise(sentence.tokens))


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
