"""Times as people give them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from dormio import InputError, as_time
from dormio.text import find_dates

MORNING = time(9)
MAX_PHRASE = 200
WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(
    r"(\d{1,6}(?:\.\d+)?|an? ) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|months?|years?)"
    r"(?![a-z])( and a half)?",
    re.I,
)
_AROUND_AMOUNTS = re.compile(r"(?:in |for |after )?#(?:,? ?(?:and )?#)*(?: from now| later|'s? time|' time)?\.?", re.I)
_CLOCK = re.compile(
    r"(?:\bat )?\b(?:(?:12 )?(?P<named>noon|midday|midnight)\b"
    r"|(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])\.?m\b\.?"
    r"|(?P<h>\d\d?):(?P<m>\d\d)\b|(?<=at )(?P<bare>\d\d?)\b(?: o.clock)?)",
    re.I,
)
_PART = re.compile(r"(?:\bin the )?\b(morning|afternoon|evening|night)\b", re.I)
# Each part of the day: the hour that it means alone, and the hours that it covers.
_PARTS = {"morning": (9, range(12)), "afternoon": (15, range(12, 19)), "evening": (19, range(16, 25))}
_PARTS["night"] = _PARTS["evening"]


def parse_time(when: date | timedelta | str | float, now: datetime, zone: ZoneInfo) -> datetime:
    """In UTC. A time with no offset is the zone's, and a day with no time is its morning."""
    try:
        if isinstance(when, timedelta):
            return now + when
        found = when if isinstance(when, datetime) else _read(" ".join(str(when).split()), now.astimezone(zone))
        if found and 1970 <= found.year < 9000:
            return found.replace(tzinfo=found.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise InputError('that is not a time such as "2030-03-01T09:00", "in 2 hours" or "tomorrow at 9am"')


def time_in_condition(condition: str, now: datetime, zone: ZoneInfo) -> datetime | None:
    """Models put "tomorrow at 9" in a condition, too. A month or a year alone is a topic, and not its first day."""
    with suppress(InputError):
        periods = find_dates(f"I will in {condition}", now) if len(condition.split()) == 1 else ()
        if not any(period.end - period.start > timedelta(weeks=1) for period in periods):
            return parse_time(condition, now, zone)
    return None


def in_digits(phrase: str) -> str:
    """With "twenty-five" as 25, and "two and a half" as 2.5."""
    numbers, words = _numbers()
    phrase = words.sub(lambda found: f"{sum(numbers[word.lower()] for word in found.groups() if word):g}", phrase)
    return re.sub(r"(?<=\d) and a half\b", ".5", phrase)


@cache
def _numbers() -> tuple[dict[str, float], re.Pattern[str]]:
    lines = Path(__file__).with_name("numbers.txt").read_text("utf-8").splitlines()
    numbers = {word: float(number) for word, number in (line.split(": ") for line in lines)}
    tens = "|".join(word for word, number in numbers.items() if number >= 20)
    return numbers, re.compile(rf"\b(?:({tens})[- ])?({'|'.join(numbers)})\b", re.I | re.A)


def _read(phrase: str, now: datetime) -> datetime | None:
    if len(phrase) > MAX_PHRASE:
        return None
    if re.fullmatch(r"\d{9,}(?:\.\d*)?", phrase):
        return as_time(phrase)
    if re.match(r"\d{4}-?\d\d-?\d\d(?:$|[T ]\d)(?!.*[ap]m)", phrase, re.I):
        found = datetime.fromisoformat(phrase.upper())
        return found if len(phrase) > len("2030-03-01") else datetime.combine(found, MORNING)
    phrase = in_digits(phrase)
    if _AROUND_AMOUNTS.fullmatch(_AMOUNT.sub("#", phrase)) and "#" not in phrase:
        for count, unit, half in _AMOUNT.findall(phrase):
            now = _later(now, (float(count) if count[0].isdigit() else 1) + 0.5 * bool(half), unit.lower())
        return now
    return _day_and_time(re.sub(r"\btonight\b", "today evening", phrase, flags=re.I), now)


def _later(now: datetime, count: float, unit: str) -> datetime:
    if unit.startswith(("month", "year")):
        from dateutil.relativedelta import relativedelta

        if not (months := float(count * (12 if unit[0] == "y" else 1))).is_integer():
            raise ValueError("months differ in length, so there is no part of one")
        return now + relativedelta(months=int(months))
    if unit[0] in _SECONDS:
        return (now.astimezone(UTC) + timedelta(seconds=count * _SECONDS[unit[0]])).astimezone(now.tzinfo)
    return now + timedelta(days=count * (7 if unit[0] == "w" else 1))


def _day_and_time(phrase: str, now: datetime) -> datetime | None:
    clock, part = _CLOCK.search(phrase), _PART.search(phrase)
    hour, minute = _time_in(part[1].lower(), clock) if part else _time_of(clock) if clock else (MORNING.hour, 0)
    into_day = timedelta(hours=hour, minutes=minute)
    words = _PART.sub(" ", _CLOCK.sub(" ", phrase, 1), 1).split()
    day = " ".join(word for word in words if word.lower() not in ("at", "on", "this")).strip(" .,")
    if not day:
        today = datetime.combine(now, time(), now.tzinfo) + into_day
        return (today if today > now else today + timedelta(days=1)) if clock or part else None
    lead = "I will on "  # which makes "Friday" the coming one
    periods = find_dates(sentence := lead + day, now)
    if len(periods) != 1:
        return None
    start, end = periods[0].span
    if sentence[len(lead) : start].strip() not in ("", "in", "the") or sentence[end:]:
        return None
    found = periods[0].start + into_day
    return found + timedelta(weeks=1) if found <= now and re.fullmatch(WEEKDAY, day, re.I) else found


def _time_in(part: str, clock: re.Match[str] | None) -> tuple[int, int]:
    """In the evening, 8 is 20:00."""
    usual, hours = _PARTS[part]
    hour, minute = _time_of(clock) if clock else (usual, 0)
    if clock and not (clock["half"] or clock["named"]) and hour + 12 in hours:
        hour += 12
    if hour not in hours:
        raise ValueError("the hour is not in that part of the day")
    return hour, minute


def _time_of(clock: re.Match[str]) -> tuple[int, int]:
    """The hour and minute. Midnight is the hour 24, since it ends the day that is named."""
    if clock["named"]:
        return (24 if clock["named"].lower() == "midnight" else 12), 0
    hour, minute = int(clock["hour"] or clock["h"] or clock["bare"]), int(clock["minute"] or clock["m"] or 0)
    if hour > (12 if clock["half"] else 23) or minute > 59:
        raise ValueError("no clock shows that")
    return (hour % 12 + 12 * (clock["half"].lower() == "p") if clock["half"] else hour), minute
