"""Hits as the text that a prompt gets."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby

from dormio.contracts import vocabulary
from dormio.contracts.records import Hit, Record
from dormio.text.dates import Period, find_dates
from dormio.text.spans import passages
from dormio.text.tokens import count_tokens, cut

_OPEN, _CLOSE = "<memory>", "</memory>"
_FENCE = re.compile(r"[<＜](?=[\s/\\\u200b-\u200f\u2060]{0,20}memory)", re.IGNORECASE)
_LEAST_EXCERPT = 300
_LEAST_LINE_TOKENS = 8


def brief(hits: Sequence[Hit], max_tokens: int) -> tuple[str, list[Hit]]:
    """The best hits that fit, fenced as data under their dates, and which hits those are.

    Each hit is one line that starts with who said it, so no stored text can pose as a date or another speaker.
    """
    chosen: list[tuple[Hit, str]] = []
    days: set[str] = set()
    left = max_tokens - count_tokens(f"{_OPEN}\n{_CLOSE}")
    for hit in hits:
        room = left - 1 - (0 if _day(hit) in days else count_tokens(_day(hit)) + 1)
        start, end = hit.spans[0] if hit.spans else (0, 0)
        if room < _LEAST_LINE_TOKENS or (chosen and end - start > 5 * room):
            continue
        line = _line(hit, hit.spans)
        if hit.spans[1:] and count_tokens(line) > room // 2:
            line = _line(hit, hit.spans[:1])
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
    return hit.record.at.date().isoformat()


def _line(hit: Hit, spans: Sequence[tuple[int, int]]) -> str:
    text = _excerpt(hit.record.text, spans)
    line = f"{_heading(hit)}: {text}{_resolved_dates(text, hit.record)}"
    return _FENCE.sub("‹", " ".join(line.split()))


def _heading(hit: Hit) -> str:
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
    if record.until:
        notes.append(f"true until {record.until.date()}")
    if hit.outdated:
        notes.append("outdated: this has since changed")
    noted = ", ".join(note[:200] for note in notes if note)
    return f"{title[:80]} ({noted})" if noted else title[:80]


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


def _resolved_dates(text: str, record: Record) -> str:
    """What the relative dates in a text meant when it was said. A document's were not written when it was stored."""
    notes = {}
    for period in find_dates(text, record.at) if record.source != "document" else ():
        words = text[period.span[0] : period.span[1]]
        if not re.search(r"\d{4}", words) and not period.start <= record.at < period.end:
            notes[words] = _name(period)
    return f" [{'; '.join(f'{words} = {date}' for words, date in notes.items())}]" if notes else ""


def _name(period: Period) -> str:
    first, last = period.start.date(), (period.end - timedelta(days=1)).date()
    if first == last:
        return first.isoformat()
    if first.day == period.end.day == 1 and first.year == last.year and last.month - first.month in (0, 11):
        return first.isoformat()[: 7 if first.month == last.month else 4]
    return f"{first} to {last.isoformat()[5:] if first.year == last.year else last}"
