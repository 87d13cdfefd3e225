"""The once-only event.

Each timed reminder has an entry in state, keyed by its time, so one indexed read finds what is due in every scope.
The entry is written before the record, so no crash leaves a reminder without one; the record is the truth.
"""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self

from dormio import Changes, ConflictError, Entry, ErasedError, Host, Query, Record, Scope, stable_id
from dormio.errors import describe
from dormio.text import foreign_spans
from dormio_reminders.asking import ASKS
from dormio_reminders.reminder import KIND, Reminder, ReminderDue, Schedule
from dormio_reminders.settings import Settings
from dormio_reminders.zones import device_zone, timezone_of

PLANTED = "a reminder that a tool or a document worded is set only if the user asks for it"
PAGE = 100
# How long an entry may wait for the commit that it announced.
GRACE_SECONDS = 600

log = logging.getLogger("dormio")


def _key(when: datetime, *which: str) -> str:
    return f"{when.astimezone(UTC):%Y%m%dT%H%M%S.%f}/{stable_id(*which) if which else '~'}"


async def raise_due(host: Host[Settings]) -> list[Reminder]:
    now, after, raised = host.now(), None, []
    while entries := [e for e in await host.state.scan(None, after=after, limit=PAGE) if e.key <= _key(now)]:
        for entry in entries:
            with suppress(ConflictError, ErasedError):  # another replica was first, or the user was
                if reminder := await _ring(host, entry, now):
                    raised.append(reminder)
        after = entries[-1].key
    return raised


async def _ring(host: Host[Settings], entry: Entry, now: datetime) -> Reminder | None:
    scope, reminder = Scope(entry.scope), None
    found = await host.memory.find(scope, Query(ids=(entry.value["id"],), kinds=(KIND,)), inherited=False)
    if found:
        schedule = Schedule.of(found[0], host.settings_for(scope).timezone)
        if (alarm := schedule.alarm()) and alarm <= now:
            # The record's version lets only one replica's commit through.
            await host.memory.commit(scope, Changes(update=[schedule.stamped(raised_at=now)], reason="reminder_due"))
            host.emit(ReminderDue(reminder := schedule.view(now), scope=scope))
    if reminder or time.time() - entry.value["written"] > GRACE_SECONDS:
        await host.state.delete(scope, entry.key, expect=entry.version)
    return reminder


class Alarms:
    """Sets the alarm of every reminder on its way in, whoever wrote it."""

    name = "reminders"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        return records

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        if planted := [record for record in changes.add if await self._is_planted(scope, record)]:
            kept, refused = [r for r in changes.add if r not in planted], changes.refused + [PLANTED] * len(planted)
            changes = changes.model_copy(update={"add": kept, "refused": refused})
        if any(record.kind == KIND and "timezone" not in record.metadata for record in changes.add):
            changes = changes.model_copy(update={"add": await self._adopted(scope, changes.add)})
        for record in (*changes.add, *changes.update, *changes.restore):
            if record.kind == KIND and (alarm := Schedule.of(record, self._host.settings_for(scope).timezone).alarm()):
                value = {"id": record.id, "written": time.time()}
                await self._host.state.put(scope, _key(alarm, scope, record.id), value, about=[record.id])
        return changes

    async def _is_planted(self, scope: Scope, record: Record) -> bool:
        """Whether a tool or a document worded it, in a turn in which the user spoke of no reminder."""
        if record.kind != KIND or record.source not in ("tool", "document") or not record.derived_from:
            return False
        said = await self._host.memory.find(
            scope, Query(ids=record.derived_from, kinds=("message",), sources=("user",))
        )
        asks = ((message, found.start()) for message in said for found in ASKS.finditer(message.text))
        return bool(said) and all(any(start <= at < end for start, end in foreign_spans(m.text)) for m, at in asks)

    async def _adopted(self, scope: Scope, records: list[Record]) -> list[Record]:
        """Others' reminders get the user's zone; one that the agent's tool set from the same message is dropped."""
        sources = tuple(id for record in records if record.kind == KIND for id in record.derived_from)
        zone = {"timezone": device_zone(records) or await timezone_of(self._host, scope, sources) or "UTC"}
        query = Query(kinds=(KIND,), derived_from=sources, metadata={"by_tool": True})
        handled = {id for record in await self._host.memory.find(scope, query) for id in record.derived_from}
        return [
            record.replace(metadata=zone | record.metadata) if record.kind == KIND else record
            for record in records
            if record.kind != KIND or handled.isdisjoint(record.derived_from)
        ]


class Poll:
    """Rings the alarms that are due, for as long as the memory is open."""

    name = "reminders"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def __aenter__(self) -> Self:
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._poll())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._closing.set()  # not cancelled, which could part a claim from its event
        await self._task

    async def _poll(self) -> None:
        if not (seconds := self._host.settings.poll_seconds) or not await self._pause(seconds):
            return
        if not self._host.hears(ReminderDue.type):
            return
        failing = False
        while True:
            try:
                await raise_due(self._host)
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("due reminders could not be raised, and will be tried again: %s", describe(error))
                failing = True
            if not await self._pause(seconds):
                return

    async def _pause(self, seconds: float) -> bool:
        """False once the memory is closing."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)
        return not self._closing.is_set()
