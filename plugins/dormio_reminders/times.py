"""Times as people give them, and recurrence by the clock on their wall."""

from __future__ import annotations

import re
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dormio import InputError
from dormio.text import find_dates

MORNING = time(9)
MAX_PHRASE = 200

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(
    r"(?:in |for )?(\d{1,6}|an? )\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)", re.I
)
_CLOCK = re.compile(
    r"(?:\bat )?\b(?:(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])\.?m\b\.?|(?P<h>\d\d?):(?P<m>\d\d)\b"
    r"|(?<=at )(?P<bare>\d\d?)\b|(?P<word>noon|morning|afternoon|evening)\b)",
    re.I,
)
_HOURS = {"noon": 12, "morning": 9, "afternoon": 15, "evening": 19}
_NAMED = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_EVERY = re.compile(r"every (?:([1-9]\d{0,3}) )?(minute|hour|day|week|month|year)s?")
_LONGEST = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 31 * 86_400, "year": 366 * 86_400}


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise InputError(f"{str(name)[:40]!r} is not a time zone such as Europe/Oslo") from None


def parse_time(when: datetime | timedelta | str, now: datetime, zone: ZoneInfo) -> datetime:
    """In UTC. A time with no offset is the zone's, and a day with no time is its morning."""
    try:
        if isinstance(when, timedelta):
            return now + when
        found = when if isinstance(when, datetime) else _read(when.strip(), now.astimezone(zone))
        if found and 1970 <= found.year < 9000:
            return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError, AttributeError):
        pass
    raise InputError('that is not a time such as "2030-03-01T09:00", "in 2 hours" or "tomorrow at 9am"')


def _read(phrase: str, now: datetime) -> datetime | None:
    if len(phrase) > MAX_PHRASE:
        return None
    if re.match(r"\d{4}-\d\d-\d\d(?:$|[T ]\d)(?!.*[ap]m)", phrase):
        found = datetime.fromisoformat(phrase)
        return found if len(phrase) > len("2030-03-01") else datetime.combine(found, MORNING)
    if span := _SPAN.fullmatch(phrase):
        count, unit = int(span[1]) if span[1].isdigit() else 1, span[2][0].lower()
        if unit in _SECONDS:
            return now.astimezone(UTC) + timedelta(seconds=count * _SECONDS[unit])
        return now + timedelta(days=count * (7 if unit == "w" else 1))

    clock = _CLOCK.search(phrase)
    hour = _time_of(clock) if clock else MORNING
    rest = " ".join(word for word in _CLOCK.sub(" ", phrase, 1).split() if word.lower() not in ("at", "on", "this"))
    if not rest:
        today = datetime.combine(now, hour, now.tzinfo)
        return (today if today > now else today + timedelta(days=1)) if clock else None
    lead = "I will on "  # which makes "Friday" the coming one
    periods = find_dates(lead + rest, now)
    if len(periods) != 1 or (lead + rest)[len(lead) : periods[0].span[0]].strip() not in ("", "in", "the"):
        return None
    return None if (lead + rest)[periods[0].span[1] :].strip(" .,") else datetime.combine(periods[0].start, hour)


def _time_of(clock: re.Match[str]) -> time:
    if clock["word"]:
        return time(_HOURS[clock["word"].lower()])
    if clock["half"]:
        return time(int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0), int(clock["minute"] or 0))
    return time(int(clock["h"] or clock["bare"]), int(clock["m"] or 0))


@lru_cache(maxsize=4096)  # every turn asks again about each reminder that repeats
def following(repeat: str, start: datetime, zone: ZoneInfo, after: datetime) -> datetime:
    """The first occurrence later than `after`, of a series that began at `start`."""
    from croniter import CroniterError, croniter
    from dateutil.relativedelta import relativedelta

    rule, local = " ".join(repeat.lower().split()), start.astimezone(zone)
    if every := _EVERY.fullmatch(f"every {_NAMED[rule]}" if rule in _NAMED else rule):
        size, unit = int(every[1] or 1), every[2]
        base = start.astimezone(UTC) if unit in ("minute", "hour") else local
        # Counted from the start each time, so that the 31st is the 31st again after February.
        count = max(0, int((after - start).total_seconds() / (size * _LONGEST[unit])) - 1)
        try:
            while (found := (base + relativedelta(**{f"{unit}s": count * size})).astimezone(UTC)) <= after:  # type: ignore[arg-type]
                count += 1
        except (ValueError, OverflowError):
            raise InputError("that recurrence runs past the year 9999") from None
        return found
    rule = f"{local.minute} {local.hour} * * 1-5" if rule in ("weekdays", "every weekday") else rule
    try:
        if len(rule.split()) == 5 and len(rule) <= MAX_PHRASE:
            # On wall-clock times, so that the hour which autumn repeats does not ring twice.
            times = croniter(rule, max(after, start - timedelta(seconds=1)).astimezone(zone).replace(tzinfo=None))
            while (found := times.get_next(datetime).replace(tzinfo=zone).astimezone(UTC)) <= after:
                pass
            return found
    except (CroniterError, ValueError):
        pass
    raise InputError(
        'repeat is hourly, daily, weekdays, weekly, monthly, yearly, "every 2 weeks" or a cron line such as "0 9 * * 1"'
    )
