"""A plugin's own corner of the store, for what is not memory."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from dormio.contracts.limits import clean_json, clean_name
from dormio.contracts.scope import Scope
from dormio.contracts.store import Entry
from dormio.errors import ConflictError
from dormio.hosting import snapshots
from dormio.hosting.leases import Lease, OnLapse
from dormio.hosting.retrying import back_off, retry_conflicts
from dormio.hosting.runtime import Runtime

# Where state that belongs to no tenant lives.
SYSTEM = Scope("dormio:system")


class State:
    """JSON values by scope and key. The arguments are those of `StateStore`."""

    def __init__(self, runtime: Runtime, namespace: str) -> None:
        self._runtime = runtime
        self._namespace = namespace
        self._queues: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def get(self, scope: Scope, key: str) -> Entry | None:
        return await self._runtime.store.state.get(scope, self._namespace, clean_name(key, "a state key"))

    async def put(
        self,
        scope: Scope,
        key: str,
        value: Any,
        *,
        expect: int | None = None,
        ttl: float | None = None,
        content: bool = True,
        about: Sequence[str] = (),
    ) -> int:
        return await self._runtime.store.state.put(
            scope,
            self._namespace,
            clean_name(key, "a state key"),
            clean_json(value, "a state value", max_chars=None),
            expect=expect,
            ttl=ttl,
            content=content,
            about=about,
            fence=self._runtime.fences.current(scope) if content else None,
        )

    async def delete(self, scope: Scope, key: str, *, expect: int | None = None) -> bool:
        key = clean_name(key, "a state key")
        return await self._runtime.store.state.delete(scope, self._namespace, key, expect=expect)

    async def scan(
        self,
        scope: Scope | None,
        *,
        prefix: str = "",
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Entry]:
        store = self._runtime.store.state
        return await store.scan(scope, self._namespace, prefix=prefix, after=after, reverse=reverse, limit=limit)

    async def update(
        self, scope: Scope, key: str, change: Callable[[Any], Any], *, ttl: float | None = None, content: bool = True
    ) -> Any:
        """Atomically replace a value by `change(value)`, which gets None if there is none and may run again."""

        async def attempt() -> Any:
            entry = await self.get(scope, key)
            value = change(entry.value if entry else None)
            await self.put(scope, key, value, expect=entry.version if entry else 0, ttl=ttl, content=content)
            return value

        async with self._queue(scope, key):
            return await retry_conflicts(attempt, f"one value of {self._namespace}")

    @asynccontextmanager
    async def lock(
        self, scope: Scope, key: str, *, wait: float = 600, on_lapse: OnLapse | None = None
    ) -> AsyncIterator[Lease]:
        """Exclude every other process, waiting up to `wait` seconds. A holder that dies lets go in 15 seconds."""
        deadline, queue = time.monotonic() + wait, self._queue(scope, key)
        lease = Lease(self._runtime.store.state, scope, self._namespace, clean_name(key, "a state key"), on_lapse)
        busy = ConflictError(f"{self._namespace}: earlier work in this scope is still under way; try again later")
        try:
            async with asyncio.timeout(wait if queue.locked() else None):
                await queue.acquire()
        except TimeoutError:
            raise busy from None
        async with AsyncExitStack() as held:
            held.callback(queue.release)
            held.push_async_callback(lease.release)
            attempt = 0
            while not await lease.take():
                if time.monotonic() >= deadline:
                    raise busy
                await back_off(attempt := attempt + 1)
            held.callback(asyncio.create_task(lease.keep()).cancel)
            snapshots.renew()
            yield lease

    def _queue(self, scope: Scope, key: str) -> asyncio.Lock:
        return self._queues.setdefault((scope, key), asyncio.Lock())
