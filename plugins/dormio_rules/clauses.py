"""The clauses of a message that its writer plainly asserts."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from dormio.text import foreign_spans, sentences
from dormio.text.voices import MAX_SAID

MAX_SENTENCE = 600

_HIDDEN = "\ufffc"
_SPOKEN = re.compile(r"(?s)(?:.*[\w+#\u0300-\u036f](?<!\blol)(?<!\bhaha)(?!\w))?")
_CONTRACTIONS = [
    (re.compile(pattern, re.IGNORECASE), spelt)
    for pattern, spelt in (
        (r"\s+", " "),
        (r"\bI['’]?m\b", "I am"),
        (r"\bwe['’]re\b", "we are"),
        (r"\b(I|we)['’]ve\b", r"\1 have"),
        (r"\bdon['’]?t\b", "do not"),
        (r"\bcan['’]?t\b", "cannot"),
    )
]


class Clause(NamedTuple):
    words: str
    """With contractions spelt out, and without filler."""
    start: int
    end: int
    continues: bool
    """It follows another clause of the same sentence, whose subject it may share."""


@cache
def frame(name: str) -> re.Pattern[str]:
    patterns = tomllib.loads(files(__package__).joinpath("frames.toml").read_text("utf-8"))
    return re.compile(patterns[name], re.VERBOSE | re.IGNORECASE | re.MULTILINE)


def asserted(text: str) -> Iterator[Clause]:
    """Leaves out questions, conditions, quotations, jokes and role play."""
    text = frame("quoted").sub(lambda quote: _HIDDEN * len(quote[0]), text[:MAX_SAID])
    if pretence := frame("pretence").search(text):
        text = text[: pretence.end()]
    spans = sentences(text)
    for (start, end), following in zip(spans, [*spans[1:], (0, 0)], strict=False):
        sentence = text[start:end]
        retracted = frame("retraction").search(sentence) or frame("retraction").match(text[slice(*following)])
        if len(sentence) <= MAX_SENTENCE and not retracted:
            yield from _clauses(sentence, start)
        if sentence.endswith((":", "：")) and not _is_own_heading(sentence[:-1]):
            return


def in_own_voice(text: str, clauses: Sequence[Clause]) -> list[Clause]:
    """Those of a text's clauses that are not pasted, or in someone else's voice."""
    foreign = foreign_spans(text[:MAX_SAID])
    return [c for c in clauses if not any(c.start < last and first < c.end for first, last in foreign)]


def _clauses(sentence: str, offset: int) -> Iterator[Clause]:
    joints = list(frame("joint").finditer(sentence))
    starts, ends = [0, *(joint.end() for joint in joints)], [*(joint.start() for joint in joints), len(sentence)]
    asks = sentence.rstrip("!) ").endswith(("?", "？"))
    if asks and not _ends_in_its_own_question(sentence[starts[-1] :]):
        return
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        clause = sentence[start:end]
        if frame("doubt").search(clause) or (asks and _ends_in_its_own_question(clause)):
            return
        first, last = (match.end() if (match := edge.match(clause)) else 0 for edge in (frame("opening"), _SPOKEN))
        if first < last and _HIDDEN not in clause:
            yield Clause(_plain(clause[first:last]), offset + start + first, offset + start + last, index > 0)
        if sentence.startswith(":", end) and not _is_own_heading(clause):
            return


def _ends_in_its_own_question(clause: str) -> bool:
    """In "I live in Oslo, what should I see?" only the last clause asks."""
    asking = r"(?:so |but |and )?(?:what|where|wh[oy]|which|how|any|can|could|would|should|do|does|did|is|are|am)\b"
    return bool(re.match(asking, clause, re.IGNORECASE))


def _is_own_heading(words: str) -> bool:
    return bool(frame("own_heading").fullmatch(words.rpartition(" ")[2]) or words.lower().endswith("remember this"))


def _plain(words: str) -> str:
    words = unicodedata.normalize("NFC", words)
    for contraction, spelt in _CONTRACTIONS:
        words = contraction.sub(spelt, words)
    return frame("filler").sub("", words)
