"""What a query asks: its topic, and the speakers, dates and kind of answer that it names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from dormio.text import Period, query_terms, stem
from dormio.text.affixes import bare_forms, compounds

from . import weights as w
from .cues import Cues
from .related import is_english, related, slips
from .speakers import Used, mentions

MAX_LENGTH = 4000
_YEARS_BACK = 5
_MOST_MISSPELT = 4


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


def read_question(text: str, names: Mapping[str, str], used: Used, now: datetime, cues: Cues) -> Question:
    """`names` gives the speaker that each name stands for."""
    if len(text) > MAX_LENGTH:
        # What someone wants from a long paste stands before it or after it.
        text = f"{text[: MAX_LENGTH // 2]} {text[-MAX_LENGTH // 2 :]}"
    dates = cues.dates(text, now)
    blanks = [date.span for date in dates]
    people = [each for each in mentions(text, names, used) if not any(a <= each.span[0] < b for a, b in blanks)]
    named = tuple(dict.fromkeys(each.speaker for each in people))
    own_words = [(each.span, "my" if each.possessive else "I") for each in people if each.speaker == named[0]]
    blanks += [each.span for each in people]
    topic = _replace(text, [(span, " ") for span in blanks])
    # A name such as "parseInvoiceDate" stands for its words if nothing holds it whole.
    parts = [term for name, own in compounds(topic) if not used([stem(name)]) for term in own]
    terms = tuple(dict.fromkeys((*query_terms(topic), *parts)))
    all_terms = tuple(dict.fromkeys(query_terms(text)))
    return Question(
        text=re.sub(r"\bI (I|my)\b", r"\1", _replace(text, own_words)) if terms else text,
        terms=terms or all_terms,
        related=_alternatives(terms or all_terms, used),
        minor_terms=tuple(term for term in all_terms if terms and term not in terms),
        speakers=named,
        periods=tuple(period for date in dates for period in _readings(text, date, cues)),
        asks_when=cues.found("asks_when", text),
        asks_name=cues.found("asks_name", text),
        asks_past=cues.found("asks_past", text) or any(date.end <= now for date in dates),
        asks_about_self=cues.found("asks_about_self", text),
        asks_former=cues.found("asks_former", text),
        asks_assistant=cues.found("asks_assistant", text),
    )


def _alternatives(terms: tuple[str, ...], used: Used) -> dict[str, dict[str, float]]:
    """For each term, its bare forms and related words; or, if it is no known word, what it may be a misspelling of."""
    found = {term: related(term) for term in terms}
    unknown = [term for term in terms if term.isalpha() and not (is_english(term) or used([term]))]
    for term in unknown[:_MOST_MISSPELT]:
        found[term] = dict.fromkeys(used(slips(term)), w.MISSPELT_SHARE)
    return {term: others | dict.fromkeys(bare_forms(term), w.BARE_SHARE) for term, others in found.items()}


def _replace(text: str, changes: list[tuple[tuple[int, int], str]]) -> str:
    for (start, end), new in sorted(changes, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _readings(text: str, date: Period, cues: Cues) -> list[tuple[float, float]]:
    """A month without a year may be that of any recent year."""
    words = text[date.span[0] : date.span[1]]
    any_year = cues.found("month", words) and not re.search(r"\d{4}|last|this|next", words, re.IGNORECASE)
    shifts = (timedelta(days=round(365.25 * years)).total_seconds() for years in range(_YEARS_BACK if any_year else 1))
    return [(date.start.timestamp() - shift, date.end.timestamp() - shift) for shift in shifts]
