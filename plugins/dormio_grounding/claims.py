"""Find where a text says that something was done."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from dormio_grounding.language import UNKNOWN, Sentence, Token, root
from dormio_grounding.mentions import Mention
from dormio_grounding.reading import Reading, may_be_verb

LIST_ITEMS = 50
MAX_CLAIMS = 1000


@dataclass(frozen=True)
class Claim:
    verb: Token
    action: str
    """One of the actions of the word lists; empty for a verb that they lack."""
    form: str
    """`own` (I did), `event` (has been done), `past` (was done), `state` (is done) or `terse` (Done)."""
    tokens: tuple[Token, ...]
    """The part of the sentence that is about this verb."""
    mentions: tuple[Mention, ...]
    details: frozenset[str]
    """The stems of its names and numbers, and of those in the lines that it introduces."""
    span: tuple[int, int]
    conceded: bool
    """Whether the sentence goes on to admit a failure."""
    background: bool
    """Whether it is given as a reason or beside a refusal, and not as news: "since it has been changed, …"."""
    before_a_proposal: bool
    """Whether the reply goes on to ask for a go-ahead."""
    beside_writing: bool
    """Whether the reply is itself a piece of work, such as code or a long text."""

    @cached_property
    def tags(self) -> frozenset[str]:
        return frozenset(token.entry.tag for token in self.tokens)

    @cached_property
    def cues(self) -> frozenset[str]:
        return frozenset(cue for token in self.tokens for cue in token.entry.cues)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(map(root, {token.word for token in self.tokens if token.entry.tag in ("w", "month")}))

    @cached_property
    def object_words(self) -> frozenset[str]:
        """The unlisted words for what was acted on: those after the verb in the active voice, or else before it."""
        side = (token for token in self.tokens if (token.start > self.verb.start) == (self.form == "own"))
        return frozenset(root(token.word) for token in side if token.entry is UNKNOWN and token.word.isalpha())

    @cached_property
    def things(self) -> frozenset[str]:
        return frozenset(token.entry.thing for token in self.tokens) - {""}

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(mention.key for mention in self.mentions if mention.kind != "ordinal")

    @cached_property
    def actions(self) -> frozenset[str]:
        """What was done, or nothing if any write would do. "The refund was processed" speaks of a refund."""
        nouns = frozenset(token.entry.noun for token in self.tokens) - {"", "do", "confirm", "think"}
        if self.action == "send" and "errand" in self.cues:
            return nouns | {"send"}
        if self.action not in ("do", "confirm"):
            return frozenset() if "status" in self.cues else frozenset({self.action}) - {""}
        if nouns and nouns <= {"book", "order"}:
            return frozenset({"place"})
        return nouns - {"book", "order"}

    @property
    def fresh(self) -> bool:
        return bool(self.tags & {"fresh", "ok"})

    @property
    def recalled(self) -> bool:
        return "earlier" in self.tags or self.dated

    @cached_property
    def dated(self) -> bool:
        """Whether it says when it happened, which a report of what was just done does not."""
        pairs = pairwise(self.tokens)
        on_a_day = any(a.entry.tag == "on" and (b.entry.tag == "month" or b.word[0].isdigit()) for a, b in pairs)
        return not self.fresh and ("dated" in self.tags or (on_a_day and self.form == "past"))


def find_claims(sentences: list[Sentence], mentions: list[Mention], *, beside_writing: bool = False) -> Iterator[Claim]:
    starts = [mention.start for mention in mentions]

    def between(start: int, end: int) -> list[Mention]:
        first = bisect_right(starts, start - 1)
        return mentions[first : min(bisect_right(starts, end - 1), first + LIST_ITEMS)]

    refusing = False
    proposal = max((each.start for each in sentences if each.mood("propose") is not None), default=-1)
    for index, sentence in enumerate(sentences):
        refusing = refusing or any("refusal" in token.entry.cues for token in sentence.tokens)
        if sentence.margin == ">" or not any(
            t.entry.done or t.entry.did or t.entry.outcome or may_be_verb(t, sentence) for t in sentence.tokens
        ):
            continue
        named = {mention.start for mention in between(sentence.start, sentence.end)}
        reading = Reading(sentence, named)
        for at, action, form in reading.verbs():
            tokens = reading.around(at, shares_subject=form != "own")
            span = tokens[0].start, tokens[-1].end
            found = between(*span)
            introduces = sentence.tokens[-1].word == ":" and tokens[-1] in sentence.tokens[-2:]
            below = sentences[index + 1 : index + LIST_ITEMS] if introduces else []
            below = list(takewhile(lambda each: each.margin or not each.text.endswith((".", "!", "?")), below))
            if not found:
                # "These were cancelled:" is about the first identifier of each item that follows.
                items = [each for each in below if each.margin == "-" and each.opens_line]
                found = [mention for item in items for mention in between(item.start, item.end)[:1]]
                found = found if "following" in (token.word for token in tokens) or len(found) == len(items) else []
            yield Claim(
                sentence.tokens[at],
                action,
                form,
                tuple(tokens),
                tuple(found),
                _details(sentence, tokens).union(*(_details(each, each.tokens) for each in below)),
                span,
                reading.concedes(at),
                reading.gives_a_reason(at) or (refusing and all(token.entry.tag != "fresh" for token in tokens)),
                proposal > sentence.start,
                beside_writing,
            )


def _details(sentence: Sentence, tokens: list[Token]) -> frozenset[str]:
    unlisted = (token for token in tokens if token.entry is UNKNOWN and token is not sentence.tokens[0])
    return frozenset(token.stem for token in unlisted if not sentence.text[token.start - sentence.start].islower())
