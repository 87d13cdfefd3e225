"""What a passage tells of itself, whatever stands around it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from dormio import Record
from dormio.text import find_names, passages_of, sentences, terms

from .affixes import inner_terms
from .cues import Cues

ASKED = "?"
"""Put before a term, it stands for that term's uses in questions."""

_QUESTION_MARK = re.compile("[?？]")
_CLAUSE = re.compile(r"\w(?:(?!\s-+\s)[^,;:–—，；：、¿])*")


class Traits(NamedTuple):
    start: int
    end: int
    terms: Sequence[str]
    asked: Sequence[str] | None
    """The terms of its questions, each after ASKED; None if it asks nothing."""
    names: Sequence[str]
    personal: bool
    timed: bool
    about: tuple[float, float]
    """The first period that it mentions."""


def traits_of(record: Record, cues: Cues, *, with_times: bool = True) -> list[Traits]:
    """One for each passage. Finding the times that they mention is nearly half of the work."""
    found = []
    for passage in passages_of(record):
        text = record.text[passage.start : passage.end]
        spoken = record.kind == "message"
        dates = cues.dates(text, record.local_at) if with_times and record.source == "user" else []
        traits = Traits(
            passage.start,
            passage.end,
            [*passage.terms, *inner_terms(text, passage.terms)],
            asked=_asked_terms(text, cues) if spoken else None,
            names=[text[start:end] for start, end in find_names(text)],
            personal=spoken and cues.found("first_person", text),
            timed=bool(dates) or (with_times and cues.found("vague_time", text)),
            about=(dates[0].start.timestamp(), dates[0].end.timestamp()) if dates else (math.inf, math.inf),
        )
        found.append(traits)
    return found


def _asked_terms(text: str, cues: Cues) -> list[str] | None:
    if _QUESTION_MARK.search(text):
        parts = (text[start:end] for start, end in sentences(text))
        text = " ".join(_asking_part(part, cues) for part in parts if _QUESTION_MARK.search(part))
    elif not cues.found("unmarked_question", text):
        return None
    return [ASKED + term for term in terms(text)]


def _asking_part(sentence: str, cues: Cues) -> str:
    """A question without what its speaker tells on the way, as in "I prefer short walks, can you help me plan?"."""
    if not cues.found("first_person", sentence):
        return sentence
    start = sentence.index("¿") if "¿" in sentence else None
    for clause in _CLAUSE.finditer(sentence, start or 0):
        if start is None:
            place = cues.place("opens_question", clause.group())
            start = None if place is None else clause.start() + place
        elif cues.found("gives_reason", clause.group()):
            return sentence[start : clause.start()]
    return sentence[start:]
