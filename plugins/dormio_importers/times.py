"""Times, in the spellings that files use."""

import re
from datetime import UTC, datetime

from dormio import InputError

_NO_TIME = ("", "null", "none", "n/a", "na", "nan", "-")
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)[/-](\d\d?)[/-]\d{2,4}\b")
_ZONES = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}


def time_of(value: object) -> datetime | None:
    """A time from ISO 8601, words, or Unix seconds (or thousandths or millionths). It keeps its offset, or is UTC."""
    written = "" if value is None else str(value).strip()
    if written.lower() in _NO_TIME:
        return None
    try:
        time = _parse(written)
        time = time.replace(tzinfo=time.tzinfo or UTC)
        time.astimezone(UTC)  # fails at the very edge of the calendar
        return time
    except InputError:
        raise
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{written[:40]!r} is not a time; write it as in 2024-03-01T09:00:00Z") from None


def _parse(written: str) -> datetime:
    if re.fullmatch(r"(?:19|20)\d{10}(?:\d\d)?", written):  # 20240301090000; as Unix time it would be in 2611
        written = f"{written[:8]}T{written[8:]}"
    if re.fullmatch(r"\d{9,19}(?:\.\d*)?|0(?:\.0)?", written):
        seconds = float(written)
        while seconds > 1e11:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    try:
        return datetime.fromisoformat(written)
    except ValueError:
        return _parse_loosely(written)


def _parse_loosely(written: str) -> datetime:
    from dateutil import parser

    if _is_ambiguous(written):
        raise InputError(f"in {written[:40]!r} the day and month could be either way round; write it year first")
    day_first = bool(re.match(r"\d\d?\.", written))
    # "GMT+0100 (CET)" is how JavaScript writes +0100; dateutil would take the sign the POSIX way round.
    written = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \([\w ]+\)$", "", written)
    one, other = (
        parser.parse(written, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if one != other:
        raise ValueError("the year, month or day is missing")
    return one


def _is_ambiguous(written: str) -> bool:
    match = _DAY_OR_MONTH_FIRST.match(written)
    numbers = {int(number) for number in match.groups()} if match else set()
    return len(numbers) == 2 and all(1 <= number <= 12 for number in numbers)


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _ZONES:
        raise ValueError("unknown time zone")
    return offset if offset is not None else _ZONES.get(name or "", 0) * 3600
