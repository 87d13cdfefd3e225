"""The pool, and how statements run on it.

The store needs nothing of a session past one transaction, so it can sit behind a transaction pooler, or share a pool
with the rest of a program. Only on its own direct connections does it keep statements and their plans, for speed.
"""

from __future__ import annotations

import asyncio
import logging
import math
import random
import ssl
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeVar

import asyncpg

from dormio import DormioError, StoreError
from dormio_postgres import Settings, faults
from dormio_postgres.sql import statements
from dormio_postgres.urls import clean_url

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

T = TypeVar("T")
Rows = list[asyncpg.Record]

_CONNECT_SECONDS = 10
_ALIVE_SECONDS = 0.005
"""A connection that answered this long before it was asked for, or since, is written to without being tried first."""
_CHORE_GRACE = 5
"""Seconds that closing waits for upkeep."""
_CHORE_PAUSE = 600
"""Seconds before upkeep that failed is tried again."""

logger = logging.getLogger("dormio.postgres")


class Session:
    """One attempt at a piece of work, on one connection."""

    def __init__(self, connection: PoolConnectionProxy, *, own: bool, is_alive: bool) -> None:
        """`is_alive` says that the connection has only just answered."""
        self.connection = connection
        self.fetch = connection.fetch
        self.in_doubt = False
        """Whether the server may have committed something, so that the work must not be run again."""
        self._own = own
        self._is_alive = is_alive

    async def commit(self, sql: str, *arguments: Any) -> Rows:
        """Run a statement that is its own transaction."""
        if self._is_alive:
            self.in_doubt = True
            return await self.fetch(sql, *arguments)
        # Preparing first finds out a connection that has died, while the work can still safely be done again.
        statement = await self.connection.prepare(sql, name="" if self._own else None)
        self.in_doubt = True
        return await statement.fetch(*arguments)

    async def transact(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self.connection.transaction(isolation="read_committed"):
            result = await work()
            self.in_doubt = True
        return result


class Database:
    def __init__(self, target: str | asyncpg.Pool, settings: Settings) -> None:
        self.settings = settings
        self.sql = statements(settings.schema_name)
        self._target: str | asyncpg.Pool
        self._target, self.name = clean_url(target) if isinstance(target, str) else (target, "Postgres")
        self._own = isinstance(target, str)
        self._pool: asyncpg.Pool | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._chores: dict[Hashable, asyncio.Task[None]] = {}
        self._behind_pooler = False
        self._answered: dict[int, float] = {}  # when each connection last did, by its server process; oldest first
        self._failed: dict[Hashable, float] = {}

    async def open(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._chores = {}
        if isinstance(pool := self._target, str):
            size = self.settings.pool_size
            pool = await asyncpg.create_pool(
                pool, min_size=0, max_size=size, connect=self._connect, reset=_leave_as_it_is
            )
        self._pool = pool

    async def close(self) -> None:
        if self._loop is not asyncio.get_running_loop():
            self._pool = None
            return
        try:
            if self._chores:
                await asyncio.wait(self._chores.values(), timeout=min(self.settings.timeout, _CHORE_GRACE))
        finally:
            own = self._pool if self._own else None
            self._pool = None
            if own and self._chores:
                # Hanging up, unlike cancelling, lets the server finish a long build by itself.
                own.terminate()
            for chore in self._chores.values():
                chore.cancel()
            if own:
                with suppress(*faults.FAULTS):
                    await asyncio.wait_for(own.close(), self.settings.timeout)

    async def read(self, sql: str, *arguments: Any) -> Rows:
        return await self.run(lambda session: session.fetch(sql, *arguments))

    async def write(self, sql: str, *arguments: Any, slow: bool = False) -> Rows:
        return await self.run(lambda session: session.commit(sql, *arguments), slow=slow)

    async def run(self, work: Callable[[Session], Awaitable[T]], *, slow: bool = False, patient: bool = True) -> T:
        """Do the work, again if it surely did not happen. `slow` work has no time limit; `patient` work waits for a
        server that is away.
        """
        deadline = time.monotonic() + self.settings.timeout
        pause = 0.005
        while True:
            session = None
            try:
                pool = await self._current_pool()
                lately = time.monotonic() - _ALIVE_SECONDS
                connection = await self._acquire(pool)
                try:
                    process = connection.get_server_pid()
                    is_alive = self._own and self._answered.pop(process, -math.inf) > lately
                    session = Session(connection, own=self._own, is_alive=is_alive)
                    async with asyncio.timeout(None if slow else self.settings.timeout):
                        result = await work(session)
                    self._note_answer(process)
                    return result
                finally:
                    await asyncio.shield(_detached(self._release(pool, connection)))
            except faults.FAULTS as error:
                lost = faults.is_disconnection(error)
                if lost and session and session.in_doubt:
                    raise StoreError(
                        f"{self.name}: the connection was lost or timed out during a write, "
                        "which may or may not have been made"
                    ) from None
                again = faults.was_rolled_back(error) or (lost and patient)
                if not again or time.monotonic() + pause > deadline:
                    raise faults.plain(error, self.name) from None
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 0.5)

    def in_background(self, key: Hashable, chore: Callable[[], Coroutine[Any, Any, object]], what: str) -> None:
        """Start upkeep that no caller waits for, unless the same is under way or has lately failed."""

        async def attempt() -> None:
            try:
                await chore()
            except DormioError as error:
                logger.warning("could not %s: %s", what, error)
                self._failed[key] = time.monotonic()
            finally:
                self._chores.pop(key, None)

        if key not in self._chores and time.monotonic() - self._failed.get(key, -math.inf) > _CHORE_PAUSE:
            self._failed.pop(key, None)
            self._chores[key] = _detached(attempt())

    def _note_answer(self, process: int) -> None:
        self._answered[process] = time.monotonic()
        if len(self._answered) > self.settings.pool_size:
            del self._answered[next(iter(self._answered))]

    async def _connect(self, *url: Any, **options: Any) -> asyncpg.Connection:
        # A statement with a lifetime would have a timer, which keeps its caller's context.
        options |= {"timeout": min(self.settings.timeout, _CONNECT_SECONDS), "max_cached_statement_lifetime": 0}
        return await _detached(self._connect_with(url, options))

    async def _connect_with(self, url: tuple[Any, ...], options: dict[str, Any]) -> asyncpg.Connection:
        if not self._behind_pooler:
            connection: asyncpg.Connection = await asyncpg.connect(*url, statement_cache_size=256, **options)
            try:
                if await connection.execute(self.sql["keep_plans"].format(connection.get_server_pid())) == "SELECT 1":
                    return connection
                self._behind_pooler = True
                await connection.close()
            except BaseException:
                connection.terminate()
                raise
        pooled: asyncpg.Connection = await asyncpg.connect(*url, statement_cache_size=0, **options)
        return pooled

    async def _acquire(self, pool: asyncpg.Pool) -> PoolConnectionProxy:
        if pool.is_closing():
            raise StoreError(f"{self.name}: the pool has been closed")
        try:
            async with asyncio.timeout(self.settings.timeout):
                return await pool.acquire()
        except ssl.SSLError:  # a bad certificate is a ValueError too
            raise
        except (ValueError, OverflowError):
            raise StoreError(f"{self.name}: the URL's port or one of its options is not valid") from None

    async def _release(self, pool: asyncpg.Pool, connection: PoolConnectionProxy) -> None:
        # The work's outcome stands even if the connection dies as it is handed back.
        with suppress(*faults.FAULTS):
            await pool.release(connection, timeout=self.settings.timeout)

    async def _current_pool(self) -> asyncpg.Pool:
        # Connections belong to one event loop, and a program may call asyncio.run more than once.
        if self._pool is not None and self._loop is not asyncio.get_running_loop():
            await self.open()
        if self._pool is None:
            raise StoreError("the store is not open; use it inside its `async with` block")
        return self._pool


def _detached(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start work without the caller's context variables.

    A timer or a socket keeps the context that it began in, and a turn's context holds all that the turn recalled.
    """
    return asyncio.create_task(work, context=Context())


async def _leave_as_it_is(connection: object) -> None:
    """asyncpg's own reset would cost one more exchange with the server for every statement."""
