"""Naps after every few turns and, where there is no queue, the nightly sleep in this process."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import Self

from dormio import Event, Host, Scope, events
from dormio_scheduler.nightly import Nightly, log, sleep_once
from dormio_scheduler.settings import Settings
from dormio_scheduler.status import has_queue, workers

TRACKED_SCOPES = 100_000


class Scheduler:
    name = "scheduler"
    types = ("slept", "done")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._turns: dict[Scope, int] = {}
        self._napping: set[Scope] = set()

    async def __aenter__(self) -> Self:
        self._stop = asyncio.Event()
        watch = None if has_queue(self._host) else Nightly(self._host, self._sleep_each).watch(self._stop)
        self._watcher = asyncio.create_task(watch) if watch else None
        return self

    async def __aexit__(self, *error: object) -> None:
        self._stop.set()
        if self._watcher:
            await self._watcher

    async def observe(self, event: Event) -> None:
        if isinstance(event, events.Slept):
            mark = {"revision": event.revision, "at": self._host.now()}
            await self._host.state.put(Scope(event.scope), "slept", mark)
        elif isinstance(event, events.Done) and event.reply.status == "done":
            self._count_turn(Scope(event.scope))

    def _count_turn(self, scope: Scope) -> None:
        if not (every := self._host.settings_for(scope).nap_every):
            return
        turns = self._turns.pop(scope, 0) + 1
        if turns >= every and scope not in self._napping:
            self._napping.add(scope)
            self._host.spawn(self._nap(scope))
            return
        self._turns[scope] = turns
        if len(self._turns) > TRACKED_SCOPES:
            del self._turns[next(iter(self._turns))]

    async def _nap(self, scope: Scope) -> None:
        try:
            if has_queue(self._host) and await workers(self._host.memory):
                queue = await asyncio.to_thread(import_module, "dormio_scheduler.queue")  # pgqueuer is slow to import
                async with queue.open_queue(self._host) as jobs:
                    await jobs.add([scope], nap=True)
            elif fault := await sleep_once(self._host, scope, nap=True):
                log.warning("a nap failed: %s", fault)
        finally:
            self._napping.discard(scope)

    async def _sleep_each(self, scopes: Sequence[Scope]) -> None:
        for scope in scopes:
            if not self._stop.is_set() and (fault := await sleep_once(self._host, scope, nap=False)):
                log.warning("a nightly sleep failed: %s", fault)
