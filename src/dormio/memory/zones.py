"""Which time zone a speaker is in, so that their days begin at their own midnight."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from dormio.contracts import vocabulary
from dormio.contracts.records import Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.times import offset_of
from dormio.hosting.runtime import Runtime

_STATED = Query(keys=("timezone", "time_zone"), history=True, order="-at", limit=100)
_LAST_SAID = Query(kinds=("message",), sources=("user",), order="-position", limit=1)

_IANA = re.compile(r"\b[a-z]+(?:/[a-z][\w+-]+){1,2}")
_UTC = re.compile(r"\b(?:utc|gmt)\b(?: ?([+−-]) ?(\d\d?)(?::?(\d\d))?\b)?")
# "CST", "IST" and "BST" each stand for several zones.
_SPOKEN = {
    r"pacific (?:standard )?time|p[sd]t": "America/Los_Angeles",
    r"mountain (?:standard )?time|m[sd]t": "America/Denver",
    r"central (?:standard )?time|cdt": "America/Chicago",
    r"(?<!australian )eastern (?:standard )?time|e[sd]t": "America/New_York",
    r"central european|ces?t": "Europe/Berlin",
    r"jst": "Asia/Tokyo",
}
# The database has a fixed zone for each whole hour. These keep one offset, in minutes, all year.
_BETWEEN_HOURS = {210: "Asia/Tehran", 270: "Asia/Kabul", 330: "Asia/Kolkata", 345: "Asia/Kathmandu"}
_BETWEEN_HOURS |= {390: "Asia/Yangon", 570: "Australia/Darwin"}


class Zones:
    """The zones that a scope's `timezone` facts name, past and present."""

    def __init__(self, runtime: Runtime, scope: Scope, facts: Sequence[Record]) -> None:
        self._runtime, self._scope = runtime, scope
        self._stated = [(fact, zone) for fact in facts if (zone := _named_in(fact.text.casefold()))]

    @classmethod
    async def of(cls, runtime: Runtime, scope: Scope) -> Zones:
        return cls(
            runtime, scope, await runtime.store.find(scope.lineage, _STATED.model_copy(update={"now": runtime.clock()}))
        )

    async def current(self, default: ZoneInfo | None = None) -> ZoneInfo | None:
        """The user's stated zone, or else `default`, or else the offset of their last message."""
        now = self._runtime.clock()
        if zone := self._at(now, None) or (None if self._stated else default):
            return zone
        for last in await self._runtime.store.find([self._scope], _LAST_SAID.model_copy(update={"now": now})):
            # A clock that has a zone of its own knows better than an offset does.
            offset = None if now.utcoffset() else last.local_at.utcoffset()
            return self._at(now, last.speaker) or default or (_with_offset(offset) if offset else None)
        return default

    def placed(self, record: Record) -> Record:
        """The record with the offset that its speaker's zone had at the time, unless it has one of its own."""
        # Midnight in UTC is what a bare date is stored as, and that is the same date anywhere.
        if not self._stated or vocabulary.UTC_OFFSET in record.metadata or record.at.time() == time():
            return record
        with suppress(OverflowError):  # at the very edge of the calendar
            if (zone := self._at(record.at, record.speaker)) and (offset := offset_of(record.at.astimezone(zone))):
                return record.model_copy(update={"metadata": record.metadata | offset})
        return record

    def _at(self, when: datetime, speaker: str | None) -> ZoneInfo | None:
        """The nearest scope's, and the speaker's own first. A zone also stands for the time before any was stated."""
        theirs = [
            (fact, zone)
            for fact, zone in self._stated
            if fact.subject in (None, speaker) and not (fact.until and fact.until <= when)
        ]
        return min(theirs, key=lambda pair: _remoteness(pair[0], when))[1] if theirs else None


def _remoteness(fact: Record, when: datetime) -> tuple[int, bool, bool, timedelta]:
    return -len(fact.scope), not fact.subject, fact.at > when, abs(fact.at - when)


def _named_in(text: str) -> ZoneInfo | None:
    if name := next(filter(None, map(_spellings().get, _IANA.findall(text))), None):
        return ZoneInfo(name)
    if name := next((name for spoken, name in _SPOKEN.items() if re.search(rf"\b(?:{spoken})\b", text)), None):
        return ZoneInfo(name)
    if found := _UTC.search(text):
        sign, hours, minutes = found.groups()
        return _with_offset((1 if sign == "+" else -1) * timedelta(hours=int(hours or 0), minutes=int(minutes or 0)))
    return None


def _with_offset(offset: timedelta) -> ZoneInfo | None:
    hours, minutes = divmod(int(offset.total_seconds()) // 60, 60)
    if minutes or not -12 <= hours <= 14:
        name = _BETWEEN_HOURS.get(60 * hours + minutes)
        return ZoneInfo(name) if name else None
    return ZoneInfo(f"Etc/GMT{-hours:+}" if hours else "UTC")  # these names have their signs reversed


@cache
def _spellings() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
