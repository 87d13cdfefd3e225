"""What a query asks: its topic, and the speakers, dates and kind of answer that it names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from dormio.text import Period, find_dates, query_terms

from .cues import has_cue
from .related import related

MAX_LENGTH = 4000
_YEARS_BACK = 5
_WORD = re.compile(r"([^\W_]+)(['’]s\b)?")


@dataclass(frozen=True)
class Question:
    text: str
    """For the embedder: worded as the speaker that it names would put it."""
    terms: tuple[str, ...]
    related: dict[str, dict[str, float]]
    minor_terms: tuple[str, ...]
    """The words of its names and dates, which have signals of their own."""
    speakers: tuple[str, ...]
    periods: tuple[tuple[float, float], ...]
    asks_when: bool
    asks_name: bool
    asks_past: bool
    asks_former: bool
    asks_assistant: bool
    asks_about_self: bool


def read_question(text: str, speakers: Collection[str], now: datetime) -> Question:
    if len(text) > MAX_LENGTH:
        # What someone wants from a long paste stands before it or after it.
        text = f"{text[: MAX_LENGTH // 2]} {text[-MAX_LENGTH // 2 :]}"
    names = _names(text, speakers)
    dates = find_dates(text, now)
    named = tuple(dict.fromkeys(speaker for _, speaker in names))
    own_words = [(word.span(), "my" if word[2] else "I") for word, speaker in names if speaker == named[0]]
    blanks = [word.span() for word, _ in names] + [date.span for date in dates]
    terms = tuple(dict.fromkeys(query_terms(_replace(text, [(span, " ") for span in blanks]))))
    all_terms = tuple(dict.fromkeys(query_terms(text)))
    return Question(
        text=re.sub(r"\bI (I|my)\b", r"\1", _replace(text, own_words)) if terms else text,
        terms=terms or all_terms,
        related={term: related(term) for term in terms or all_terms},
        minor_terms=tuple(term for term in all_terms if terms and term not in terms),
        speakers=named,
        periods=tuple(period for date in dates for period in _readings(text, date)),
        asks_when=has_cue("asks_when", text),
        asks_name=has_cue("asks_name", text),
        asks_past=has_cue("asks_past", text) or any(date.end <= now for date in dates),
        asks_about_self=has_cue("asks_about_self", text),
        asks_former=has_cue("asks_former", text),
        asks_assistant=has_cue("asks_assistant", text),
    )


def _names(text: str, speakers: Collection[str]) -> list[tuple[re.Match[str], str]]:
    """The words that name a speaker. "Will" can, but "will" cannot, since it is also one of the commonest words."""
    owners = {part[1].casefold(): speaker for speaker in sorted(speakers) for part in _WORD.finditer(speaker)}
    words = (word for word in _WORD.finditer(text) if len(word[1]) > 1 and word[1].casefold() in owners)
    return [
        (word, owners[word[1].casefold()])
        for word in words
        if query_terms(word[1]) or (word[1].istitle() and word.start() > 0)
    ]


def _replace(text: str, changes: list[tuple[tuple[int, int], str]]) -> str:
    for (start, end), new in sorted(changes, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _readings(text: str, date: Period) -> list[tuple[float, float]]:
    """A month without a year may be that of any recent year."""
    words = text[date.span[0] : date.span[1]]
    any_year = has_cue("month", words) and not re.search(r"\d{4}|last|this|next", words, re.IGNORECASE)
    shifts = (timedelta(days=round(365.25 * years)).total_seconds() for years in range(_YEARS_BACK if any_year else 1))
    return [(date.start.timestamp() - shift, date.end.timestamp() - shift) for shift in shifts]
