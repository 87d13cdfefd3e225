"""When scopes are copied: soon after a change, at once after an erasure, and all of them now and then."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any, Self

from dormio import Event, Host, Scope
from dormio.events import Changed, Erased
from dormio_graph_export.copying import MirrorDatabase, copy_scope, paged

GATHER_SECONDS = 0.5
RETRY_SECONDS = 2
CLOSE_SECONDS = 10

log = logging.getLogger("dormio")


class Mirror:
    """An observer that keeps every scope's nodes and edges in another database."""

    types = ("changed", "erased")

    def __init__(self, name: str, host: Host[Any], database: MirrorDatabase, catch_up_seconds: float = 60) -> None:
        self.name = name
        self._host, self._database, self._catch_up_seconds = host, database, catch_up_seconds
        self._changed: set[Scope] = set()
        self._failing = False

    async def __aenter__(self) -> Self:
        await self._database.__aenter__()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._work())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._closing.set()
        with suppress(TimeoutError):  # the next process catches up
            await asyncio.wait_for(self._task, CLOSE_SECONDS)
        await self._database.__aexit__(None, None, None)

    async def observe(self, event: Event) -> None:
        if isinstance(event, Changed):
            self._changed.add(Scope(event.scope))
        elif isinstance(event, Erased):
            try:
                for scope in await self._database.marks(Scope(event.scope)):
                    await copy_scope(self._host, self._database, Scope(scope))
            except BaseException:
                self._failing = True
                log.warning("an erasure has not reached the %s mirror yet; it will when that catches up", self.name)
                raise

    async def _work(self) -> None:
        next_survey = 0.0
        while True:
            last = self._closing.is_set()
            try:
                if self._failing or time.monotonic() >= next_survey:
                    await self._survey()
                    next_survey = time.monotonic() + self._catch_up_seconds
                for scope in sorted(self._changed):  # ancestors first, since edges lead to their nodes
                    self._changed.discard(scope)
                    await copy_scope(self._host, self._database, scope)
            except Exception as error:
                self._fail(error)
                last = self._closing.is_set()
            if last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), RETRY_SECONDS if self._failing else GATHER_SECONDS)

    def _fail(self, error: Exception) -> None:
        if not self._failing:
            log.warning("the %s mirror is behind, and will catch up: %s", self.name, type(error).__name__)
        self._failing = True

    async def _survey(self) -> None:
        """Find the scopes whose mirror is behind, whichever process changed or erased them."""
        await self._database.prepare()
        self._failing = False
        marks = await self._database.marks()
        for page in paged(list({*map(Scope, marks), *await self._host.memory.scopes()})):
            for scope, head in zip(page, await self._host.store.heads(page), strict=True):
                mark = marks.get(scope, {})
                if not mark.get("complete") or mark["revision"] != head.revision:
                    self._changed.add(scope)
