"""Which scopes should sleep, and when."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from dormio import SYSTEM, ConflictError, DormioError, ErasedError, Host, Query, Scope, as_time
from dormio.errors import describe
from dormio_scheduler.settings import Settings

# The clock is looked at this often, so that a suspended machine or a dead worker delays a night by no more.
POLL_SECONDS = 60

log = logging.getLogger("dormio.scheduler")


class Schedule(NamedTuple):
    cron: str
    timezone: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.cron, settings.timezone)

    def after(self, time: datetime) -> datetime:
        """When the clocks go back an hour comes twice, and only an hourly schedule runs in it again."""
        from croniter import croniter

        zone = ZoneInfo(self.timezone)
        times = croniter(self.cron, time.astimezone(zone))
        is_hourly = times.expanded[1] == ["*"]
        while True:
            upcoming: datetime = times.get_next(datetime).astimezone(UTC)
            if is_hourly or not upcoming.astimezone(zone).fold:
                return upcoming


class Nightly:
    """Hands over the due scopes once for each time that a schedule comes round, however many processes watch."""

    def __init__(self, host: Host[Settings], submit: Callable[[Sequence[Scope]], Awaitable[None]]) -> None:
        self._host = host
        self._submit = submit
        self._started = host.now()
        tenants = (host.settings_for(tenant) for tenant in host.config.tenants)
        self._schedules = {Schedule.of(each) for each in (host.settings, *tenants) if each.cron != "off"}

    async def watch(self, stop: asyncio.Event) -> None:
        await pause(stop, 1)  # a short command ends before it has paid for any of this
        looked = self._host.now()
        while self._schedules and not stop.is_set():
            upcoming = min(schedule.after(looked) for schedule in self._schedules)
            await pause(stop, min(POLL_SECONDS, (upcoming - self._host.now()).total_seconds() + 0.01))
            looked = self._host.now()
            for schedule in self._schedules if not stop.is_set() else ():
                try:
                    await self._tick(schedule, stop)
                except ConflictError:
                    pass  # another process is at it
                except DormioError as error:
                    log.warning("the nightly sleep will be tried again: %s", error)

    async def _tick(self, schedule: Schedule, stop: asyncio.Event) -> None:
        state, key = self._host.state, f"night/{schedule.cron}/{schedule.timezone}"
        if (last := await state.get(SYSTEM, key)) and schedule.after(as_time(last.value)) > self._host.now():
            return
        async with state.lock(SYSTEM, f"lock/{key}", wait=0):
            last, now = await state.get(SYSTEM, key), self._host.now()
            came_round = schedule.after(as_time(last.value) if last else self._started) <= now
            if came_round:
                scopes = await self._host.memory.scopes()
                own = [scope for scope in scopes if Schedule.of(self._host.settings_for(scope)) == schedule]
                await self._submit([scope for scope in own if await is_due(self._host, scope)])
            # The mark comes last, so that a night that was cut short is taken up again.
            if (came_round or last is None) and not stop.is_set():
                await state.put(SYSTEM, key, now.isoformat(), content=False)


async def is_due(host: Host[Settings], scope: Scope) -> bool:
    """Whether the scope has changed since it last slept, or time alone has made work."""
    slept, now = await host.state.get(scope, "slept"), host.now()
    if slept is None:
        return bool(await host.store.find([scope], Query(history=True, hidden=True, limit=1)))
    [head] = await host.store.heads([scope])
    idle = now - as_time(slept.value["at"]) >= timedelta(days=host.settings_for(scope).idle_days)
    if idle or head.revision != slept.value["revision"]:
        return True
    working = await host.store.find([scope], Query(layers=("working",), history=True, hidden=True))
    return any(record.expires_at and record.expires_at <= now for record in working)


async def sleep_once(host: Host[Settings], scope: Scope, *, nap: bool) -> str | None:
    """Sleep if there is still reason to, and return what went wrong, in words that hold no content."""
    try:
        if not await is_due(host, scope):
            return None
        report = await host.memory.sleep(scope, nap=nap)
    except ErasedError:
        return None
    except Exception as error:
        return describe(error)
    return "; ".join(f'phase "{phase.name}": {phase.error}' for phase in report.phases if phase.error) or None


async def pause(stop: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), seconds)
