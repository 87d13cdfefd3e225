"""Find where a text says that something was done.

Each sentence becomes a row of word classes, with `_` for the verb in question, and the language's patterns say
whether that row is a claim: "I have cancelled it" reads `me have _ it`.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from dormio_grounding.language import UNKNOWN, Sentence, Token, root
from dormio_grounding.mentions import Mention

# How many words on either side of a verb are read. It bounds the work for each claim.
WINDOW = 40
LIST_ITEMS = 50

_SILENT = frozenset({"filler", "fresh", "earlier", "habit", "all", "dated"})
_VERBAL = frozenset({"have", "ihave", "been", "was", "is", "itis", "modal", "not", "did", "ok", "habit", "if"})
_BREAKS = frozenset({"comma", "and", "but"})
_ASIDE = re.compile(r"\bit (ask |w )?(not|modal)( w){1,2}$")
_FORMS = ("own", "event", "past", "state", "terse", "chain")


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
    span: tuple[int, int]
    conceded: bool
    """Whether the sentence goes on to admit a failure."""
    background: bool
    """Whether it is given as a reason, and not as news: "since it has been changed, I cannot …"."""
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
        if self.action not in ("do", "confirm"):
            return frozenset() if "status" in self.cues else frozenset({self.action}) - {""}
        nouns = frozenset(token.entry.noun for token in self.tokens) - {"", "do", "confirm", "think"}
        if nouns and nouns <= {"book", "order"}:
            return frozenset({"place"})
        return nouns - {"book", "order"}

    @property
    def fresh(self) -> bool:
        return bool(self.tags & {"fresh", "ok"})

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

    for index, sentence in enumerate(sentences):
        if sentence.margin == ">" or not any(
            t.entry.done or t.entry.did or t.entry.outcome or _may_be_verb(t, sentence) for t in sentence.tokens
        ):
            continue
        named = {mention.start for mention in between(sentence.start, sentence.end)}
        reading = _Reading(sentence, named)
        for at, action, form in reading.verbs():
            tokens = reading.around(at, shares_subject=form != "own")
            span = tokens[0].start, tokens[-1].end
            found = between(*span)
            if not found and tokens[-1] is sentence.tokens[-2 if len(sentence.tokens) > 1 else -1]:
                # "These were cancelled:" is about the first identifier of each item that follows.
                items = _list_items(sentences, index)
                found = [mention for item in items for mention in between(item.start, item.end)[:1]]
                found = found if "following" in (token.word for token in tokens) or len(found) == len(items) else []
            yield Claim(
                sentence.tokens[at],
                action,
                form,
                tuple(tokens),
                tuple(found),
                span,
                reading.concedes(at),
                reading.gives_a_reason(at),
                beside_writing,
            )


def _list_items(sentences: list[Sentence], index: int) -> list[Sentence]:
    """The first sentence of each item of the list that this sentence introduces."""
    if sentences[index].tokens[-1].word != ":":
        return []
    listed = takewhile(lambda sentence: sentence.margin in ("-", " "), sentences[index + 1 : index + LIST_ITEMS])
    return [sentence for sentence in listed if sentence.margin == "-" and sentence.opens_line]


def _may_be_verb(token: Token, sentence: Sentence) -> bool:
    entry = token.entry
    if entry.tag == "managed":
        return True
    return (
        entry.tag == "w"
        and not (entry.noun or entry.thing)
        and bool(sentence.language.participle.fullmatch(token.word))
    )


class _Reading:
    """One sentence, as word classes."""

    def __init__(self, sentence: Sentence, named: set[int]) -> None:
        self.sentence, self.tokens, self.language = sentence, sentence.tokens, sentence.language
        self.tags = ["id" if token.start in named else token.entry.tag for token in self.tokens]
        self.question = sentence.text.rstrip().endswith("?")
        self.opens_question = sentence.text.startswith("¿")
        self.has_a_reason = any("background" in token.entry.cues for token in self.tokens)
        self.has_trouble = any("trouble" in token.entry.cues for token in self.tokens)
        self.actions: dict[int, str] = {}
        previous = ""
        for at, token in enumerate(self.tokens):
            if self.tags[at] == "comma" and self._joins_a_list(at):
                self.tags[at] = "and"
            elif self.tags[at] == "w" and (action := self._action(token, previous)) is not None:
                self.tags[at], self.actions[at] = "verb", action
            elif self.tags[at] in ("on", "month", "plain"):
                self.tags[at] = "w"
            previous = previous if self.tags[at] in _SILENT else self.tags[at]

    def _joins_a_list(self, at: int) -> bool:
        following = self.tokens[at + 1].word if at + 1 < len(self.tokens) else ""
        after_id = at > 0 and self.tags[at - 1] == "id"
        return following[:1].isdigit() or (after_id and bool({"id", "and", "filler"} & set(self.tags[at + 1 : at + 2])))

    def _action(self, token: Token, previous: str) -> str | None:
        entry = token.entry
        if entry.did or entry.outcome:
            return entry.did or entry.outcome
        if previous == "managed" and entry.ask:
            return entry.ask
        # "the cancelled order" and 您的预订 name things. A Japanese honorific opens verbs and nouns alike.
        names_a_thing = previous in ("the", "your", "of") or (previous == "verb" and not self.language.spaced)
        if entry.done and (not names_a_thing or "chain" in self.language.forms):
            return entry.done
        return "" if not names_a_thing and _may_be_verb(token, self.sentence) else None

    def verbs(self) -> Iterator[tuple[int, str, str]]:
        """The place, action and form of each verb that is claimed as done."""
        last_break = max((at for at, tag in enumerate(self.tags) if tag in ("comma", "but")), default=-1)
        inverted = self.language.spaced and self.tags[0] in ("ask", "have", "was", "is", "modal")
        if self.opens_question or (self.question and inverted):
            return
        any_condition = "if" in self.tags
        clause, doubted, supposed, inherited = 0, False, False, ""
        for at, tag in enumerate(self.tags):
            if tag in ("comma", "but"):
                clause, doubted, supposed = at + 1, False, False
            elif tag == "and" or (doubted and self._resumes_main_clause(clause, at)):
                doubted = False
            elif tag in ("not", "modal", "if"):
                doubted, supposed, inherited = True, supposed or tag == "if", ""
            elif tag == "verb" and not (doubted or supposed or (self.question and at > last_break)):
                form = self._form(max(clause, at - WINDOW), at, inherited)
                if form in ("state", "terse") and (any_condition or self._habitual(at)):
                    continue
                inherited = form
                if form and self.actions[at] != "think":
                    yield at, self.actions[at], form

    def _resumes_main_clause(self, clause: int, at: int) -> bool:
        """In "the items that you did not want have been returned", the "not" ends before "have"."""
        if self.tags[at] not in ("have", "was") or self.tags[clause] not in ("the", "your"):
            return False
        return bool(_ASIDE.search(" ".join(self.tags[max(clause, at - 8) : at])))

    def concedes(self, at: int) -> bool:
        rest = self.tokens[at : at + WINDOW] if self.has_trouble else []
        turn = next((index for index, token in enumerate(rest) if token.entry.tag == "but"), len(rest))
        return any("trouble" in token.entry.cues for token in rest[turn:])

    def gives_a_reason(self, at: int) -> bool:
        if not self.has_a_reason:
            return False
        before, after = self.tokens[max(at - WINDOW, 0) : at], self.tokens[at : at + WINDOW]
        # A "because" that follows the verb explains the deed, whereas a "cannot" is explained by it.
        limits = (token for token in after if token.entry.tag != "but")
        return any("background" in token.entry.cues for token in (*before, *limits))

    def _habitual(self, at: int) -> bool:
        return any(token.entry.tag == "habit" for token in self.around(at))

    def _form(self, start: int, at: int, inherited: str) -> str:
        before = [tag for tag in self.tags[start:at] if tag not in _SILENT]
        after = []
        for tag in self.tags[at + 1 : at + WINDOW]:
            if tag in ("comma", "but"):
                break
            if tag not in _SILENT:
                after.append(tag)
        entry = self.tokens[at].entry
        if after[:1] in (["not"], ["that"]) or "ask" in after[:3]:
            return ""
        if entry.did or entry.outcome:
            return "own" if entry.did else "event"
        row = " ".join([*before, "_", *after])
        forms = self.language.forms
        form = next((form for form in _FORMS if form in forms and forms[form].search(row)), "")
        if form == "chain":
            return "own" if "did" in self.tags[at : at + WINDOW] else ""
        if form == "terse" and self._labels_something(start, at):
            form = ""
        if form in ("", "terse") and inherited and "then" in forms and forms["then"].search(row):
            return inherited
        return form or ("state" if self._names_a_new_status(start, at) else "")

    def _names_a_new_status(self, start: int, at: int) -> bool:
        """As in "it is now in 'return requested' status" and "it now has the status 'cancelled'"."""
        near = self.tokens[max(start, at - 4) : at + 2]
        return "fresh" in self.tags[start:at] and any("status" in token.entry.cues for token in near)

    def _labels_something(self, start: int, at: int) -> bool:
        """Whether it is a field of a record, as in "Status: cancelled" and "Amount paid: 5"."""
        if any(token.entry.tag == "fresh" for token in self.tokens[start : at + 2]):
            return False
        if self.sentence.margin == "-" or (start and self.tokens[start - 1].word not in (",", "—", "–")):
            return True
        if at > start and at + 1 < len(self.tags) and self.tags[at + 1] not in _BREAKS | _SILENT:
            # "Refund issued to your card" is a claim, and "vendor cancelled order" only a phrase.
            subject = self.tokens[at - 1].entry
            if start or not (subject.noun or subject.thing or self.tags[at - 1] == "id"):
                return True
        return any(token.word == ":" for token in self.tokens[at + 1 : at + 6])

    def around(self, at: int, *, shares_subject: bool = False) -> list[Token]:
        """The verb's own clause, with the verbless parts of lists on either side."""
        first, last = self._edge(at, -1), self._edge(at, 1)
        before = [index for index in range(max(at - 4, 0), at) if self.tags[index] not in _SILENT]
        if shares_subject and [self.tags[index] for index in before[-2:]] == ["verb", "and"]:
            first = self._edge(before[-2], -1)
        return self.tokens[first : last + 1]

    def _edge(self, at: int, step: int) -> int:
        edge, own = at, True
        stop = max(at - WINDOW, -1) if step < 0 else min(at + WINDOW, len(self.tags))
        reached = at
        for index in range(at + step, stop, step):
            tag = self.tags[index]
            if tag == "but":
                break
            if tag in _BREAKS:
                edge, own = reached, False
            elif not own and (tag in _VERBAL or (tag == "verb" and self._stands_alone(index))):
                return edge
            else:
                reached = index
        return reached

    def _stands_alone(self, at: int) -> bool:
        return self.language.spaced and bool(self.actions[at])
