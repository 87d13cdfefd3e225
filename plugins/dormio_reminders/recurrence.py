"""Recurrence, by the clock on the user's wall."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from dormio import InputError
from dormio_reminders.times import MAX_PHRASE, WEEKDAY, in_digits

_NAMED = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_EVERY = re.compile(r"every (?:([1-9]\d{0,3}) )?(minute|hour|day|week|month|year)s?")
_LONGEST = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 31 * 86_400, "year": 366 * 86_400}


@lru_cache(maxsize=4096)  # every turn asks again about each reminder that repeats
def following(repeat: str, start: datetime, zone: ZoneInfo, after: datetime) -> datetime:
    """The first occurrence later than `after`, of a series that began at `start`."""
    rule, local = " ".join(repeat.lower().split()), start.astimezone(zone)
    if every := _EVERY.fullmatch(f"every {_NAMED[rule]}" if rule in _NAMED else in_digits(rule)):
        return _by_span(int(every[1] or 1), every[2], local, after)
    if rule in ("weekdays", "every weekday"):
        rule = f"{local.minute} {local.hour} * * 1-5"
    elif weekly := re.fullmatch(f"every ({WEEKDAY})", rule):
        rule = f"{local.minute} {local.hour} * * {weekly[1][:3]}"
    if len(rule.split()) == 5 and len(rule) <= MAX_PHRASE:
        with suppress(ValueError):
            return _by_cron(rule, start, zone, after)
    raise InputError(
        'repeat is hourly, daily, weekdays, weekly, monthly, yearly, "every 2 weeks" or a cron line such as "0 9 * * 1"'
    )


def _by_span(size: int, unit: str, start: datetime, after: datetime) -> datetime:
    from dateutil.relativedelta import relativedelta

    base = start.astimezone(UTC) if unit in ("minute", "hour") else start
    # Counted from the start each time, so that the 31st is the 31st again after February.
    count = max(0, int((after.timestamp() - start.timestamp()) / (size * _LONGEST[unit])) - 1)
    try:
        while True:
            span: dict[str, Any] = {f"{unit}s": count * size}
            if (found := (base + relativedelta(**span)).astimezone(UTC)) > after:
                return found
            count += 1
    except (ValueError, OverflowError):
        raise InputError("that recurrence runs past the year 9999") from None


def _by_cron(rule: str, start: datetime, zone: ZoneInfo, after: datetime) -> datetime:
    from croniter import croniter

    # On wall-clock times, so that the hour which autumn repeats does not ring twice.
    times = croniter(rule, max(after, start - timedelta(seconds=1)).astimezone(zone).replace(tzinfo=None))
    while (found := times.get_next(datetime).replace(tzinfo=zone).astimezone(UTC)) <= after:
        pass
    return found
