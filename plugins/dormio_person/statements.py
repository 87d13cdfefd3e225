"""The sentences of a message in which its writer tells of themselves. It reads words alone, so it needs no embedder."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from operator import attrgetter

from dormio.text import foreign_spans
from dormio.text.voices import MAX_SAID, quoted_spans
from dormio.text.wording import Clause, WordModel, clauses, probability, word_features, words

Span = tuple[int, int]

TELLS = 0.3
"""How likely a sentence's best clause must be to tell of the person."""
SURE, TELLS_BESIDE = 0.7, 0.15
"""In a message with a clause that sure, the other sentences need only this, unless they ask."""
FEW, TELLS_IN_FEW = 14, 0.8
"""A word or two gives the model little to go on, so up to that many characters it must be this sure."""
TRIMMED, TRIMMED_AFTER_SURE = 0.1, 0.015
"""Below this, a clause at either end of a sentence is left off. What goes on from a sure one needs less."""
MAX_STATEMENT = 600
SHORT = 80
"""A sentence shorter than this means little alone, and stays with its neighbour."""
JOINED = 240

_MODEL = WordModel(files(__package__) / "weights" / "clauses.tsv.gz")
_CONDITION = re.compile(r"(?i)(?:and |but |also )?(?:when|whenever|every time|unless)\b")
_RELATIVE = re.compile(r"wh(?:o|ose|ich)\b")
_GOES_ON = re.compile(r"(?i)(?:s?he|it|they|that|this|th[eo]se|his|her|their|but|so|not|which)(?:['’]?(?:s|re|ll))?\b")


def statements(text: str, read: Sequence[Span] = ()) -> list[Span]:
    """`read` are the spans that another extractor has filed already."""
    every = list(clauses(text[:MAX_SAID]))
    chances = {clause: probability(*_MODEL.scores(clause_features(text, clause))) for clause in every}
    if max(chances.values(), default=0) < TELLS:
        return []
    foreign, least = foreign_spans(text), TELLS_BESIDE if max(chances.values()) >= SURE else TELLS
    for start, end in quoted_spans(text[:MAX_SAID]) if foreign else ():
        if any(start < to and since < end for since, to in foreign):  # it may open within the user's own clause
            foreign.append((start, end))
    chances |= {clause: 0 for clause in every if clause.share_within(read) > 0.6}
    found: list[Span] = []
    for _, sentence in groupby(every, attrgetter("sentence")):
        for is_foreign, run in groupby(sentence, lambda clause: clause.share_within(foreign) > 0):
            for span, sure in () if is_foreign else _parts(text, list(run), chances, least):
                if found and _goes_on(text, found[-1], span):
                    found[-1] = (found[-1][0], span[1])
                elif sure and span[1] - span[0] <= MAX_STATEMENT:
                    found.append(span)
    return [(start, start + len(text[start:end].rstrip(",;:-–— ，；："))) for start, end in found]


def _parts(
    text: str, run: Sequence[Clause], chances: Mapping[Clause, float], least: float
) -> Iterator[tuple[Span, bool]]:
    """A sentence less its idle ends, in parts if it is long; and whether each part is sure to tell."""
    parts: list[list[Clause]] = []

    def leans(clause: Clause | None, how: re.Pattern[str]) -> bool:
        return bool(clause and chances[clause] >= TRIMMED and how.match(text, clause.start))

    def is_idle(before: Clause | None, clause: Clause, after: Clause | None) -> bool:
        goes_on = before and chances[before] >= SURE and not clause.asks(text)
        is_weak = chances[clause] < (TRIMMED_AFTER_SURE if goes_on else TRIMMED)
        return is_weak and not (leans(before, _CONDITION) or leans(after, _RELATIVE))

    for before, clause, after in zip([None, *run], run, [*run[1:], None], strict=False):
        if is_idle(before, clause, after):
            continue
        if parts and clause.end - parts[-1][0].start <= JOINED:
            parts[-1].append(clause)
        else:
            parts.append([clause])
    for part in parts:
        start, end = part[0].start, part[-1].end
        enough = TELLS_IN_FEW if end - start <= FEW else TELLS if part[0].asks(text) else least
        yield (start, end), max(map(chances.__getitem__, part)) >= enough


def clause_features(text: str, clause: Clause) -> set[str]:
    start, end = clause.sentence
    around = {
        "first" if clause.start == start else "later",
        ("asks" if clause.asks(text) else "states") + (" last" if clause.end == end else ""),
        *(f"opens:{word}" for word in words(text[start : clause.start])[:2]),
        *(f"follows:{word}" for word in words(text[max(0, clause.start - 60) : clause.start])[-4:]),
    }
    return word_features(text[clause.start : clause.end]) | {f"({each})" for each in around}


def _goes_on(text: str, last: Span, span: Span) -> bool:
    adjoins = not text[last[1] : span[0]].strip(" ") and span[1] - last[0] <= JOINED
    leans = min(last[1] - last[0], span[1] - span[0]) < SHORT or _GOES_ON.match(text, span[0])
    return adjoins and bool(leans)
