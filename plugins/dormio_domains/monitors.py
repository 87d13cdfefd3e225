"""Reading monitors on their intervals."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass
from typing import Any

from dormio import SYSTEM, ConflictError, Event, Host, Monitor, Scope, stable_id
from dormio.errors import describe
from dormio_domains.calling import attempt, log

METRIC_SECONDS = 30
# Long enough that a one-off command reads no metric, and short enough that frequent restarts starve no monitor.
FIRST_READING_SECONDS = 10


@dataclass(frozen=True)
class ThresholdCrossed(Event):
    """A monitor's metric went past its threshold. It is raised again only after the metric has come back."""

    type = "threshold_crossed"
    domain: str
    monitor: str
    value: float
    threshold: float
    direction: str


async def read_monitor(host: Host[Any], domain: str, monitor: Monitor) -> list[ThresholdCrossed]:
    scopes = monitor.scopes
    if scopes is None:
        scopes = sorted({scope.root for scope in await host.memory.scopes()} - {SYSTEM})
    key, events = stable_id(domain, monitor.name), []
    for scope in map(Scope, scopes):
        if (value := await _reading(monitor, scope)) is None:
            continue
        if not (value > monitor.threshold if monitor.direction == "above" else value < monitor.threshold):
            await host.state.delete(scope, key)
            continue
        try:
            await host.state.put(scope, key, True, expect=0)
        except ConflictError:  # it was past the threshold already, or another replica saw it first
            continue
        events.append(ThresholdCrossed(domain, monitor.name, value, monitor.threshold, monitor.direction, scope=scope))
        host.emit(events[-1])
    return events


async def _reading(monitor: Monitor, scope: Scope) -> float | None:
    value = await attempt(f'the monitor "{monitor.name}"', METRIC_SECONDS, monitor.metric, scope)
    try:
        return None if value is None or math.isnan(value) else float(value)
    except TypeError:
        log.warning('the monitor "%s" returned a %s, not a number', monitor.name, type(value).__name__)
        return None


class Monitors:
    name = "monitors"

    def __init__(self, host: Host[Any]) -> None:
        self._host = host
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> None:
        domains = self._host.memory.registry["domains"]
        self._tasks = [asyncio.create_task(self._watch(d.name, monitor)) for d in domains for monitor in d.monitors]

    async def __aexit__(self, *error: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _watch(self, domain: str, monitor: Monitor) -> None:
        await asyncio.sleep(min(monitor.interval, FIRST_READING_SECONDS))
        if not self._host.hears(ThresholdCrossed.type):
            return
        while True:
            try:
                await read_monitor(self._host, domain, monitor)
            except Exception as error:
                log.warning('the monitor "%s" could not be read: %s', monitor.name, describe(error))
            await asyncio.sleep(monitor.interval)
