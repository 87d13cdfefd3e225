"""The forms that every time argument takes, and the offset that a record keeps of one."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator

from dormio.errors import InputError

When = date | str | float
"""An aware datetime, a date, an ISO 8601 string, or Unix time."""

UTC_OFFSET = "utc_offset"
_OFFSET = re.compile(r"[+-](?:[01]\d|2[0-3]):[0-5]\d")
_STORED = re.compile(r"[\d-]{10}T[\d:.]+Z")
_UNIX = re.compile(r"-?\d{9,}(?:\.\d*)?")
_MOST_SECONDS = 1e11
"""In seconds this is in the year 5138, so a larger Unix time is in milliseconds."""


def utcnow() -> datetime:
    return datetime.now(UTC)


def as_time(value: When) -> datetime:
    """An aware time in UTC. A date, or an ISO 8601 string with no offset, is read as UTC."""
    if isinstance(value, str) and _STORED.fullmatch(value):  # every record that is read has two of these
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return _read(value)[0]


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise InputError(f"{str(name)[:40]!r} is not a time zone such as Europe/Oslo") from None


def offset_of(value: When) -> dict[str, Any]:
    """The metadata that keeps a time's offset. UTC says nothing of where a speaker is, so for that it is empty."""
    written = _read(value)[1]
    return {UTC_OFFSET: re.sub(r"(...)(..).*", r"\1:\2", f"{written:%z}")} if written.utcoffset() else {}


def with_offset(time: datetime, offset: object) -> datetime:
    """The same moment at a stored offset. Metadata is the user's too, so any other value there is passed over."""
    if not (isinstance(offset, str) and _OFFSET.fullmatch(offset) and 1 < time.year < 9999):
        return time
    return time.astimezone(datetime.fromisoformat(f"2000-01-01T00:00{offset}").tzinfo)


def _read(value: When) -> tuple[datetime, datetime]:
    """The time in UTC, and as it was written."""
    if isinstance(value, datetime) and value.tzinfo is None:
        raise InputError("a datetime needs a time zone, such as tzinfo=datetime.UTC")
    try:
        time = value if isinstance(value, datetime) else _parse(value)
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        return time.astimezone(UTC), time
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{str(value)[:40]!r} is not an ISO 8601 time such as 2024-03-01T09:00:00Z") from None


def _parse(value: When) -> datetime:
    written = str(value).strip()
    if (isinstance(value, int | float) and not isinstance(value, bool)) or _UNIX.fullmatch(written):
        number = float(written)
        return datetime.fromtimestamp(number / 1000 if abs(number) > _MOST_SECONDS else number, UTC)
    return datetime.fromisoformat(written.upper())


Time = Annotated[datetime, BeforeValidator(as_time)]
