"""`Reminders`: the plugin's own API."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from dormio import (
    Changes,
    Host,
    InputError,
    Memory,
    NotFoundError,
    Query,
    Record,
    Scope,
    ScopeError,
    retry_conflicts,
    zone_named,
)
from dormio_reminders.alarms import raise_due
from dormio_reminders.recurrence import following
from dormio_reminders.reminder import KIND, Reminder, Schedule
from dormio_reminders.settings import Settings
from dormio_reminders.times import parse_time
from dormio_reminders.zones import timezone_of

When = date | timedelta | str | float

MAX_TEXT = 2000
MAX_OPEN = 1000


class Reminders:
    """Things to bring up later. A scope sees its ancestors' too, and changes only its own."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host: Host[Settings] = memory.host("reminders")

    async def create(
        self,
        scope: Scope | str,
        text: str,
        *,
        due: When | None = None,
        condition: str | None = None,
        repeat: str | None = None,
        timezone: str | None = None,
        **fields: Any,
    ) -> Reminder:
        """Set a reminder for a time, a topic, or whichever comes first. `fields` are those of `Record`."""
        scope, now = Scope(scope), self._host.now()
        for name, given in (("text", text), ("condition", "-" if condition is None else condition)):
            if not isinstance(given, str) or not 0 < len(given.strip()) <= MAX_TEXT:
                raise InputError(f"a reminder's {name} has 1 to {MAX_TEXT:,} characters")
        if due is None and not condition and not repeat:
            raise InputError("a reminder needs a time (due), a recurrence (repeat) or a condition")
        if await self._memory.find(scope, Query(kinds=(KIND,), offset=MAX_OPEN - 1, limit=1), inherited=False):
            raise InputError(f"a scope has at most {MAX_OPEN:,} open reminders; complete or cancel some")

        zone = zone_named(timezone or await timezone_of(self._host, scope, fields.get("derived_from", ())) or "UTC")
        start = None if due is None else parse_time(due, now, zone)
        if repeat:
            start = following(repeat, start or now, zone, start - timedelta(microseconds=1) if start else now)
        stated = {"due": start and start.astimezone(zone).isoformat(), "condition": condition, "repeat": repeat}
        metadata = {**fields.pop("metadata", {}), "timezone": zone.key, **{k: v for k, v in stated.items() if v}}
        if condition and len(condition.split()) == 1 and not metadata.get("by_tool"):
            metadata["is_topic"] = True  # a person who gives "Friday" as a topic means the word
        record = await self._memory.remember(scope, text.strip(), layer="prospective", metadata=metadata, **fields)
        return self._schedule(record).view(now)

    async def get(self, scope: Scope | str, id: str) -> Reminder:
        return (await self._read(Scope(scope), id)).view(self._host.now())

    async def complete(self, scope: Scope | str, id: str, *, due: When | None = None) -> Reminder:
        """Mark it done. One that repeats moves on to its next occurrence.

        `due` names the occurrence that is meant, which makes it safe to call again: no later one is skipped.
        """

        def change(schedule: Schedule, now: datetime) -> Record:
            if not schedule.repeat:
                return _ended(schedule.record, "completed", now)
            # A snoozed occurrence has come already; only an untouched one is completed ahead of its time.
            current = schedule.due(now) or now
            is_meant = due is None or parse_time(due, now, schedule.zone) == current
            ahead = current if is_meant and not schedule.stamp("snoozed_until") else now
            through = max(now, ahead, schedule.stamp("completed_through") or now)
            return schedule.stamped(completed_through=through, snoozed_until=None, shown_at=None)

        return await self._change(Scope(scope), id, "complete", change)

    async def snooze(self, scope: Scope | str, id: str, until: When = timedelta(hours=1)) -> Reminder:
        """Keep it quiet until then, after which it acts again."""

        def change(schedule: Schedule, now: datetime) -> Record:
            if (time := parse_time(until, now, schedule.zone)) <= now:
                raise InputError("a reminder is snoozed until a time in the future")
            return schedule.stamped(snoozed_until=time, raised_at=None, shown_at=None)

        return await self._change(Scope(scope), id, "snooze", change)

    async def cancel(self, scope: Scope | str, id: str) -> Reminder:
        """End it, with all its later occurrences."""
        return await self._change(
            Scope(scope), id, "cancel", lambda schedule, now: _ended(schedule.record, "cancelled", now)
        )

    async def raise_due(self) -> list[Reminder]:
        """Raise `ReminderDue` for what is due in any scope, and return those that this call raised."""
        return await raise_due(self._host)

    def _schedule(self, record: Record) -> Schedule:
        return Schedule.of(record, self._host.settings_for(record.scope).timezone)

    async def _read(self, scope: Scope, id: str) -> Schedule:
        with suppress(NotFoundError):
            if (record := await self._memory.get(scope, id)).kind == KIND:
                return self._schedule(record)
        raise NotFoundError("no reminder has that id")

    async def _change(
        self, scope: Scope, id: str, verb: str, change: Callable[[Schedule, datetime], Record]
    ) -> Reminder:

        async def attempt() -> Reminder:
            schedule, now = await self._read(scope, id), self._host.now()
            if schedule.record.scope != scope:
                owner = schedule.record.scope
                raise ScopeError(f'that reminder belongs to "{owner}", and only that scope can change it')
            if (status := schedule.view(now).status) in ("completed", "cancelled"):
                raise InputError(f"that reminder is {status} already")
            await self._memory.commit(
                scope, Changes(update=[record := change(schedule, now)], reason=f"{verb}_reminder")
            )
            return self._schedule(record).view(now)

        return await retry_conflicts(attempt, "this reminder")

    async def list(self, scope: Scope | str, *, finished: bool = False) -> list[Reminder]:
        """The open reminders, soonest first and conditions last; with `finished`, the others too."""
        now = self._host.now()
        records = await self._memory.find(scope, Query(kinds=(KIND,), history=finished))
        views = (self._schedule(record).view(now) for record in records)
        return sorted(views, key=lambda view: (view.due is None, view.due or view.created_at))


def _ended(record: Record, status: str, now: datetime) -> Record:
    return record.replace(until=now, metadata=record.metadata | {"status": status})
