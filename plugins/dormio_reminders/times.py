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
    r"(?:in |for )?(\d{1,6}|an? )\s*"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|months?|years?)",
    re.I,
)
_CLOCK = re.compile(
    r"(?:\bat )?\b(?:(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])\.?m\b\.?|(?P<h>\d\d?):(?P<m>\d\d)\b"
    r"|(?<=at )(?P<bare>\d\d?)\b|(?P<noon>noon)\b)",
    re.I,
)
_PART = re.compile(r"(?:\bin the )?\b(morning|afternoon|evening)\b", re.I)
# Each part of the day: the hour that it means alone, and the hours that it covers.
_PARTS = {"morning": (9, range(12)), "afternoon": (15, range(12, 19)), "evening": (19, range(16, 24))}
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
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
    if re.match(r"\d{4}-\d\d-\d\d(?:$|[T ]\d)(?!.*[ap]m)", phrase, re.I):
        found = datetime.fromisoformat(phrase)
        return found if len(phrase) > len("2030-03-01") else datetime.combine(found, MORNING)
    if span := _SPAN.fullmatch(phrase):
        return _later(now, int(span[1]) if span[1].isdigit() else 1, span[2].lower())

    phrase = re.sub(r"\btonight\b", "today evening", phrase, flags=re.I)
    clock, part = _CLOCK.search(phrase), _PART.search(phrase)
    hour = _time_in(part[1].lower(), clock) if part else _time_of(clock) if clock else MORNING
    words = _PART.sub(" ", _CLOCK.sub(" ", phrase, 1), 1).split()
    rest = " ".join(word for word in words if word.lower() not in ("at", "on", "this"))
    if not rest:
        today = datetime.combine(now, hour, now.tzinfo)
        return (today if today > now else today + timedelta(days=1)) if clock or part else None
    lead = "I will on "  # which makes "Friday" the coming one
    periods = find_dates(lead + rest, now)
    if len(periods) != 1 or (lead + rest)[len(lead) : periods[0].span[0]].strip() not in ("", "in", "the"):
        return None
    if (lead + rest)[periods[0].span[1] :].strip(" .,"):
        return None
    found = datetime.combine(periods[0].start, hour, now.tzinfo)
    has_passed = found <= now and re.fullmatch(_WEEKDAY, rest.strip(" .,"), re.I)
    return found + timedelta(weeks=1) if has_passed else found


def _later(now: datetime, count: int, unit: str) -> datetime:
    if unit.startswith(("month", "year")):
        from dateutil.relativedelta import relativedelta

        return now + relativedelta(months=count * (12 if unit[0] == "y" else 1))
    if unit[0] in _SECONDS:
        return now.astimezone(UTC) + timedelta(seconds=count * _SECONDS[unit[0]])
    return now + timedelta(days=count * (7 if unit[0] == "w" else 1))


def _time_in(part: str, clock: re.Match[str] | None) -> time:
    """In the evening, 8 is 20:00."""
    usual, hours = _PARTS[part]
    found = _time_of(clock) if clock else time(usual)
    if clock and not clock["half"] and found.hour + 12 in hours:
        found = found.replace(hour=found.hour + 12)
    if found.hour not in hours:
        raise ValueError("the hour is not in that part of the day")
    return found


def _time_of(clock: re.Match[str]) -> time:
    if clock["noon"]:
        return time(12)
    if clock["half"]:
        if int(clock["hour"]) > 12:
            raise ValueError("am and pm go with the hours up to 12")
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
    if weekly := re.fullmatch(f"every ({_WEEKDAY})", rule):
        rule = f"{local.minute} {local.hour} * * {weekly[1][:3]}"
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
