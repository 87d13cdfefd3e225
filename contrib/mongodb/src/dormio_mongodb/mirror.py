"""When scopes are copied: soon after a change, at once after an erasure, and all of them now and then."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from typing import Self

from pymongo import AsyncMongoClient
from pymongo.errors import PyMongoError

from dormio import ConfigError, Event, Host, Scope
from dormio.events import Changed, Erased
from dormio_mongodb.copying import PAGE, Document, copy_scope
from dormio_mongodb.settings import Settings

GATHER_SECONDS = 0.5
RETRY_SECONDS = 2
CLOSE_SECONDS = 10

log = logging.getLogger("dormio")


class Mirror:
    name = "mongodb"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._changed: set[Scope] = set()
        self._failing = False

    async def __aenter__(self) -> Self:
        settings = self._host.settings
        try:
            self._client = AsyncMongoClient[Document](
                settings.url.get_secret_value(), serverSelectionTimeoutMS=2000, socketTimeoutMS=30_000
            )
        except (PyMongoError, ValueError):
            raise ConfigError('plugin "mongodb": "url" is not a valid MongoDB connection string') from None
        self._database = self._client[settings.database]
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._work())
        return self

    async def __aexit__(self, *error: object) -> None:
        self._closing.set()
        with suppress(TimeoutError):  # the next process catches up
            await asyncio.wait_for(self._task, CLOSE_SECONDS)
        await self._client.close()

    async def observe(self, event: Event) -> None:
        if isinstance(event, Changed):
            self._changed.add(Scope(event.scope))
        elif isinstance(event, Erased):
            try:
                for scope in await self._database.scopes.distinct("_id", {"lineage": event.scope}):
                    await copy_scope(self._host, self._database, Scope(scope))
            except BaseException:
                self._failing = True
                log.warning("an erasure has not reached MongoDB yet; it will when the mirror catches up")
                raise

    async def _work(self) -> None:
        next_survey = 0.0
        while True:
            last = self._closing.is_set()
            try:
                if self._failing or time.monotonic() >= next_survey:
                    await self._survey()
                    next_survey = time.monotonic() + self._host.settings.catch_up_seconds
                for scope in list(self._changed):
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
            log.warning("the MongoDB mirror is behind, and will catch up: %s", type(error).__name__)
        self._failing = True

    async def _survey(self) -> None:
        """Find the scopes whose mirror is behind, whichever process changed or erased them."""
        for collection, field in (("nodes", "scope"), ("edges", "scope"), ("edges", "source"), ("scopes", "lineage")):
            await self._database[collection].create_index(field)
        self._failing = False
        marks = {Scope(mark["_id"]): mark async for mark in self._database.scopes.find()}
        scopes = list(marks.keys() | set(await self._host.memory.scopes()))
        for start in range(0, len(scopes), PAGE):
            page = scopes[start : start + PAGE]
            for scope, head in zip(page, await self._host.store.heads(page), strict=True):
                mark = marks.get(scope, {})
                if not mark.get("complete") or mark["revision"] != head.revision:
                    self._changed.add(scope)
