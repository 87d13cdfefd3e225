"""A connection passed straight from one call to the next.

A turn makes its calls one after another, and a visit to the pool between them costs as much as a short statement does.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from dormio_postgres import faults

if TYPE_CHECKING:
    from asyncpg import Pool
    from asyncpg.pool import PoolConnectionProxy

T = TypeVar("T")

_KEPT_SECONDS = 1
_SURELY_ALIVE_SECONDS = 0.005


class _Kept(NamedTuple):
    connection: PoolConnectionProxy
    since: float
    expiry: asyncio.TimerHandle


class Relay:
    def __init__(self, pool: Pool, timeout: float, *, own: bool) -> None:
        """A pool that is not the store's `own` gets each connection back at once."""
        self.pool, self.own = pool, own
        self._timeout = timeout
        self._keeps = own
        self._kept: _Kept | None = None
        self._waiting = 0
        self._returning: set[asyncio.Task[None]] = set()

    async def take(self) -> tuple[PoolConnectionProxy, bool]:
        """A connection, and whether it answered only a moment ago."""
        if kept := self._kept:
            self._kept = None
            kept.expiry.cancel()
            if _is_open(kept.connection):
                return kept.connection, time.monotonic() - kept.since < _SURELY_ALIVE_SECONDS
            await self.give_back(kept.connection)
        self._waiting += 1
        try:
            async with asyncio.timeout(self._timeout):
                return await self.pool.acquire(), False
        finally:
            self._waiting -= 1

    async def pass_on(self, connection: PoolConnectionProxy) -> None:
        """Keep a connection whose work went well for the next call, unless one is waiting at the pool."""
        if not self._keeps or self._kept or self._waiting:
            await self.give_back(connection)
            return
        expiry = asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._let_go, context=Context())
        self._kept = _Kept(connection, time.monotonic(), expiry)

    async def give_back(self, connection: PoolConnectionProxy) -> None:
        await asyncio.shield(self._start_return(connection))

    async def stop(self) -> None:
        self._keeps = False
        self._let_go()
        await asyncio.gather(*self._returning)

    def _let_go(self) -> None:
        if kept := self._kept:
            self._kept = None
            kept.expiry.cancel()
            self._start_return(kept.connection)

    def _start_return(self, connection: PoolConnectionProxy) -> asyncio.Task[None]:
        async def release() -> None:
            # The work's outcome stands even if the connection dies as it is handed back.
            with suppress(*faults.FAULTS):
                await self.pool.release(connection, timeout=self._timeout)

        self._returning.add(task := apart(release()))
        task.add_done_callback(self._returning.discard)
        return task


def apart(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start work without the caller's context variables.

    A timer or a socket keeps the context that it began in, and a turn's context holds all that the turn recalled.
    """
    return asyncio.create_task(work, context=Context())


def _is_open(connection: PoolConnectionProxy) -> bool:
    try:
        return not connection.is_closed()
    except faults.FAULTS:  # the pool has taken it back, as it does when the server hangs up
        return False
