"""Hits as the text that a prompt gets."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import groupby, islice

from dormio.contracts import vocabulary
from dormio.contracts.records import Hit, Record
from dormio.contracts.scope import Scope
from dormio.contracts.times import with_offset
from dormio.text.dates import Period, find_dates
from dormio.text.language import Language
from dormio.text.spans import passages
from dormio.text.tokens import count_tokens, cut

_OPEN, _CLOSE = "<memory>", "</memory>"
_BRACKET = re.compile("[<＜﹤]")
_BLANK_LETTERS = "\u115f\u1160"  # Hangul fillers count as letters, and show nothing
_LEAST_EXCERPT = 300
_LEAST_LINE_TOKENS = 8


def brief(
    hits: Sequence[Hit], max_tokens: int, scope: str | None = None, languages: Sequence[Language] = ()
) -> tuple[str, list[Hit]]:
    """The best hits that fit, fenced as data under their dates, and which hits those are.

    Each hit is one line that starts with who said it, so no stored text can pose as a date or another speaker.
    With the reader's `scope`, what an ancestor holds says so.
    """
    chosen: list[tuple[Hit, str]] = []
    days: set[str] = set()
    left = max_tokens - count_tokens(f"{_OPEN}\n{_CLOSE}")
    for hit in hits:
        room = left - 1 - (0 if _day(hit) in days else count_tokens(_day(hit)) + 1)
        start, end = hit.spans[0] if hit.spans else (0, 0)
        if room < _LEAST_LINE_TOKENS or (chosen and end - start > 5 * room):
            continue
        line = _line(hit, hit.spans, scope, languages)
        if hit.spans[1:] and count_tokens(line) > room // 2:
            line = _line(hit, hit.spans[:1], scope, languages)
        if not chosen:
            line = cut(line, room)
        if (cost := count_tokens(line)) <= room:
            left = room - cost
            days.add(_day(hit))
            chosen.append((hit, line))
    in_order = sorted(chosen, key=lambda pair: (pair[0].record.at, pair[0].record.position))
    lines = [_OPEN]
    for day, group in groupby(in_order, lambda pair: _day(pair[0])):
        lines += [day, *(line for _, line in group)]
    return "\n".join([*lines, _CLOSE]) if chosen else "", [hit for hit, _ in chosen]


def _day(hit: Hit) -> str:
    return hit.record.local_at.date().isoformat()


def _line(hit: Hit, spans: Sequence[tuple[int, int]], scope: str | None, languages: Sequence[Language]) -> str:
    return f"{heading(hit, scope)}: {body(hit.record, spans, languages)}"


def body(
    record: Record, spans: Sequence[tuple[int, int]], languages: Sequence[Language] = (), *, under_year: bool = False
) -> str:
    """The record's text on one line, with what its relative dates meant. Under its year, "21 April" needs no note."""
    text = _excerpt(record.text, spans)
    return inert(text + _resolved_dates(text, record, languages, under_year))


def inert(text: str) -> str:
    """The text on one line, with no tag that a reader could take for the memory's fence, however it is disguised."""
    line = " ".join(text.split())
    if line.isascii() and "<" not in line:
        return line
    first, *rest = _BRACKET.split(line)
    return first + "".join(("‹" if _letters(part).startswith("memory") else "<") + part for part in rest)


def _letters(text: str) -> str:
    """The first few that can be seen, in their plain forms."""
    plain = unicodedata.normalize("NFKD", text)
    seen = (char for char in plain if char.isalpha() and char not in _BLANK_LETTERS)
    return "".join(islice(seen, 6)).casefold()


def heading(hit: Hit, scope: str | None) -> str:
    """Who said it, and what else a reader needs in order to weigh it."""
    record = hit.record
    if record.kind == "message":
        title = record.speaker or record.source
        notes: list[str] = [record.source] if record.speaker and record.source != "user" else []
    elif record.source == "document":
        page = vocabulary.PAGE.of(record)
        title = "document"
        notes = [str(vocabulary.DOCUMENT_SOURCE.of(record) or ""), f"page {page}" if page else ""]
    else:
        title = f"{record.kind} {record.key}" if record.key else record.kind
        origin = "inferred" if record.source == "derived" else f"from {record.speaker or record.source}"
        about = f"about {record.subject}" if record.subject and record.subject != record.speaker else ""
        notes = [about, origin]
    if scope and record.scope and record.scope not in Scope(scope).personal and record.source != "document":
        notes.append(f"said at {record.scope}, not by this user")
    if record.until:
        notes.append(f"true until {_last_day(record, record.until)}")
    if hit.outdated:
        notes.append("outdated: this has since changed")
    noted = ", ".join(note[:200] for note in notes if note)
    return inert(f"{title[:80]} ({noted})" if noted else title[:80])


def _last_day(record: Record, until: datetime) -> date:
    """Midnight in UTC is a bare date, which is the same anywhere."""
    return (with_offset(until, vocabulary.UTC_OFFSET.of(record)) if until.time() != time() else until).date()


def _excerpt(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """The passages that matched, each with enough around it to be understood."""
    excerpt, reached = "", 0
    for start, end in sorted(spans or passages(text[:2000])[:1]):
        if end - start < _LEAST_EXCERPT:
            start = max(0, end - _LEAST_EXCERPT)
            start = text.rfind(" ", max(0, start - 20), start) + 1 or start
            end = max(end, start + _LEAST_EXCERPT)
        start = max(start, reached)
        excerpt += (" … " if text[reached:start].strip() else text[reached:start]) + text[start:end]
        reached = max(end, reached)
    return excerpt + (" …" if text[reached:].strip() else "")


def _resolved_dates(text: str, record: Record, languages: Sequence[Language], under_year: bool) -> str:
    """What the relative dates in a text meant when it was said. A document's were not written when it was stored."""
    if record.source == "document":
        return ""
    notes = {}
    for period in find_dates(text, record.local_at, sure=True, languages=languages):
        words = text[period.span[0] : period.span[1]]
        is_plain = under_year and period.start.year == record.local_at.year and f"{period.start:%b}" in words.title()
        if not (is_plain or re.search(r"\d{4}", words) or period.start <= record.at < period.end):
            notes[words] = _name(period)
    return f" [{'; '.join(f'{words} = {days}' for words, days in notes.items())}]" if notes else ""


def _name(period: Period) -> str:
    first, last = period.start.date(), (period.end - timedelta(days=1)).date()
    if first == last:
        return first.isoformat()
    if first.day == period.end.day == 1 and first.year == last.year and last.month - first.month in (0, 11):
        return first.isoformat()[: 7 if first.month == last.month else 4]
    return f"{first} to {last.isoformat()[5:] if first.year == last.year else last}"
