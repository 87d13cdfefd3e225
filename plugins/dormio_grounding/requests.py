"""What was asked for."""

from __future__ import annotations

from itertools import groupby, islice

from dormio_grounding.language import UNKNOWN, Lexicon, Sentence, keys, prose
from dormio_grounding.mentions import ids_in
from dormio_grounding.reading import find_claims

# People say what they want at the start or the end of a message; the middle of a long one is what they pasted.
_ENDS = 1500
_BRIEF = 20  # words; in a longer message, a verb that is no order tells of the user's own doings
_MOST_ERRANDS = 40
_NO_ACTIONS = frozenset({"", "think", "look", "confirm"})


class Request:
    """A user's message, with the reply before it: "yes" asks for whatever that reply proposed."""

    def __init__(self, lexicon: Lexicon, text: str, reply: str, after_work: bool) -> None:
        """`after_work` says that the reply's turn made a write, so that the reply opens with a report of it."""
        self.text, self.after_work = text, after_work
        said, replied = (lexicon.read(prose(_ends(each))) for each in (text, reply))
        self.said, self.replied = said, replied
        self._asking = [sentence for sentence in said if not _inquires(sentence)]
        self.has_question = any(sentence.is_question for sentence in said)
        says_no = any(first.has("decline") and first.tokens[0].entry.tag == "not" for first in said[:1])
        self._declines = says_no or self._has("leave")
        self.says_yes = bool(reply) and not self._declines and any(map(_agrees, said[:2]))

        invitation = next((sentence.start for sentence in replied if invites(sentence)), len(reply))
        claims = [claim for claim in find_claims(replied, []) if claim.has_verb and claim.action != "think"]
        reports = [c for c in claims if (after_work and c.span[0] < invitation) or (c.is_news and c.action)]
        self.reported = frozenset().union(*(claim.words | claim.details | {claim.deed} for claim in reports))
        ahead = [s for s in replied if invites(s) or not any(s.start <= claim.span[0] < s.end for claim in reports)]
        self.proposal = ahead if self._goes_along(ahead) else []
        self.agreed = self.says_yes and any(sentence.has("propose") for sentence in self.proposal)

        asked = self._asking + self.proposal
        tokens = [token for sentence in asked for token in sentence.tokens]
        self.words = keys(tokens) | ids_in(sentence.text for sentence in asked)
        wanted = asked if self.says_yes else self._asking
        parts = (part for each in wanted for _, part in groupby(each.tokens, lambda t: t.entry.tag in ("and", "comma")))
        self.errands = list(islice(filter(None, map(keys, parts)), _MOST_ERRANDS))
        self.sides = {token.entry.side for token in tokens} - {""}
        is_offered = any(not sentence.has("elicit") for sentence in self.proposal if invites(sentence)) or self.agreed
        offers = [token.entry for sentence in self.proposal for token in sentence.tokens]
        proposed = {entry.ask for entry in offers} | {entry.noun for entry in offers if is_offered or not entry.thing}
        self.actions = frozenset(proposed.union(*map(_actions, self._asking)) - _NO_ACTIONS)
        self.wants_another = any(sentence.has("another") for sentence in asked)
        self.is_an_order = any(_is_imperative(s) or (s.has("want") and not s.has("talk")) for s in self._asking)
        is_brief = len(tokens) <= _BRIEF or not self._asking or bool(self.proposal)
        self.commands = self.is_an_order or bool((self.actions and is_brief) or (self.proposal and self.says_yes))
        # "I'm cold" may ask for something. A question or a word of thanks does not.
        tells = any(keys(sentence.tokens) and not sentence.has("decline", "leave") for sentence in self._asking)
        self.awaits = self.commands or bool(self.proposal) or tells

        entries = [token.entry for sentence in said for token in sentence.tokens if token.word.isalpha()]
        self.about_writing = "```" in text or any("writing" in entry.cues for entry in entries)
        self.is_foreign = 4 * sum(entry is not UNKNOWN for entry in entries) <= len(entries)

    def _has(self, *moods: str) -> bool:
        return any(sentence.has(*moods) for sentence in self.said)

    def _goes_along(self, ahead: list[Sentence]) -> bool:
        """Giving the detail that a proposal lacked is as good as a yes, and a yes makes a proposal of a statement."""
        if any(map(invites, ahead)):
            only_asks_back = (self.has_question or not self._asking) and not any(each.has("final") for each in ahead)
            return self.says_yes or not (self._declines or only_asks_back)
        if self.after_work or self.reported:
            return self._has("assent") and any(each.has("offer") for each in ahead)
        return self.says_yes and (self._has("assent") or not self._has("decline", "promise"))


def invites(sentence: Sentence) -> bool:
    """Whether a reply's sentence asks the user for something. "Is there anything else?" only closes it."""
    if sentence.has("close"):
        return sentence.has("propose") and bool(_actions(sentence) - _NO_ACTIONS - {"do"})
    return sentence.is_question or (sentence.has("propose", "elicit") and not sentence.has("assure"))


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"


def _agrees(sentence: Sentence) -> bool:
    agrees, inquires = sentence.mood("agree"), sentence.mood("inquire")
    return agrees is not None and (inquires is None or agrees < inquires)


def _inquires(sentence: Sentence) -> bool:
    """Whether it asks about an action rather than for one. "Reset it and tell me when" asks for one."""
    entries, at = [token.entry for token in sentence.tokens], sentence.mood("inquire")
    if not sentence.grammar.spaced:
        return at is not None
    has_a_tag = len(entries) > 1 and entries[-2].tag == "comma" and "tag_question" in entries[-1].cues
    if sentence.is_question and has_a_tag:
        return True
    if at is None:
        opening = entries if sentence.is_question else entries[:1]
        asks_how_it_is = any(entry.tag in ("is", "was", "have") for entry in opening)
        return asks_how_it_is and not (sentence.has("want", "assent") or _is_imperative(sentence))
    before = [token.entry for token in sentence.tokens if token.end <= at]
    # "Yes, that is what I want" is a yes, and "OK, give me a summary" is not.
    consents = not sentence.is_question and any("consent" in entry.cues for entry in before)
    return not consents and not any(entry.ask and not entry.thing for entry in before)


def _is_imperative(sentence: Sentence) -> bool:
    """A verb that the lists lack shows by its place: "Defrost the freezer", "please dim it"."""
    entries = [token.entry for token in sentence.tokens]
    opens = [True, *("opener" in entry.cues or entry.tag == "comma" for entry in entries)]
    verbs = [(verb, after) for is_first, verb, after in zip(opens, entries, entries[1:], strict=False) if is_first]
    has_an_object = any(verb is UNKNOWN and (after.tag in ("the", "it") or after.side) for verb, after in verbs)
    return has_an_object or any(verb.ask not in _NO_ACTIONS for verb, _ in verbs)


def _actions(sentence: Sentence) -> set[str]:
    found, previous, nouns = set(), "", sentence.has("want")
    for token in sentence.tokens:
        entry = token.entry
        names_a_thing = entry.thing and previous in ("w", "on") and sentence.grammar.spaced
        if previous not in ("the", "your", "not") and not names_a_thing:
            # "I need it cancelled" asks as plainly as "cancel it".
            found.add(entry.ask or (entry.done if nouns and previous in ("w", "it") else ""))
        if nouns and not entry.thing:
            found.add(entry.noun)
        previous = entry.tag
    return found
