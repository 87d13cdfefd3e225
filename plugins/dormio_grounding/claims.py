"""Something that a text presents as so."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from dormio_grounding.language import Token, key, keys, listed
from dormio_grounding.mentions import Mention


class Claim:
    """`form` is `own` (I did), `event` (has been), `past` (was), `state` (is), `terse` (Done) or `doing` (Calling).

    `head` says what it is about: "the porch light" in "I turned the porch light on for you".
    """

    mentions: Sequence[Mention] = ()
    ids: frozenset[str] = frozenset()
    details: frozenset[str] = frozenset()
    """Its names and numbers, and those in the lines that it introduces."""
    aside = False
    """Whether it is given as a reason, a consequence or beside a refusal: "since it has been changed, …"."""

    def __init__(self, verb: Token, form: str, tokens: Sequence[Token], head: Sequence[Token]) -> None:
        self.verb, self.form, self.tokens, self.head = verb, form, tokens, head
        self.span = tokens[0].start, tokens[-1].end
        self.marks = frozenset(mark for token in tokens for mark in (token.entry.tag, *token.entry.cues))
        self.words = keys(token for token in (*tokens, *head) if token is not verb)
        nouns = (token for token in head if token.word.replace(" ", "").isalpha() and not token.word.endswith("ly"))
        self.topic = keys(token for token in nouns if not token.entry.side)
        self.things = frozenset(word for word in self.words if word[0] == "#")
        self.numbers = frozenset(word for word in self.words if word.replace(".", "", 1).isdigit())

        entry = verb.entry
        self.has_verb = entry.tag in ("w", "on")  # and not only "is"
        self.deed = key(verb.word) if self.has_verb else ""
        self.action = entry.did or entry.outcome or entry.done or {"own": entry.ask, "doing": entry.doing}.get(form, "")
        self.actions = self._actions()
        self.side = self._side()
        self.is_a_position = bool(self.side) or "state" in entry.cues or verb.word.endswith("ing")

        self.fresh = not self.marks.isdisjoint(("fresh", "ok"))
        self.is_news = form in ("own", "event") or self.fresh
        days = (after for before, after in pairwise(tokens) if before.entry.tag == "on")
        on_a_day = any(day.entry.tag == "month" or day.word.isdigit() for day in days)
        by_another = any(a is verb and b.entry.tag == "agent" for a, b in pairwise(tokens))
        self.dated = not self.fresh and ("dated" in self.marks or by_another or (on_a_day and form == "past"))
        self.recalled = self.dated or "earlier" in self.marks

    def _actions(self) -> frozenset[str]:
        """What was done, or nothing if any write would do. "The refund was processed" speaks of a refund."""
        if self.action not in ("do", "confirm", "create") and not any("errand" in t.entry.cues for t in self.head):
            return frozenset({"" if "status" in self.marks else self.action}) - {""}
        nouns = frozenset(token.entry.noun for token in self.head) - {"", "do", "confirm", "think"}
        return nouns - {"book", "order"} or frozenset({"place"} if nouns else ())

    def _side(self) -> str:
        """`on` or `off`, if it says which way something stands. "It is on your list" does not."""
        after = [token for token in self.tokens if token.start > self.verb.start]
        if not self.action and "state" in self.verb.entry.cues and after and after[0].entry.tag in ("the", "your"):
            return ""
        particles = [token for token in (*after[:1], *after[-1:]) if "state" in token.entry.cues]
        return next((token.entry.side for token in (self.verb, *particles) if token.entry.side), "")

    @property
    def subject(self) -> frozenset[str]:
        return self.topic | self.ids

    @property
    def names_a_record(self) -> bool:
        return bool(self.ids) or any(thing[1:] not in listed("tools", "names", "devices") for thing in self.things)
