"""A lock between processes: a state entry that expires unless its holder renews it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dormio.contracts.scope import Scope
from dormio.contracts.store import StateStore
from dormio.errors import ConflictError, StoreError

LEASE_SECONDS = 15

OnLapse = Callable[[bool], Awaitable[None]]
"""Told that the lease ran out, as when the store stalls, and whether it could be taken again."""


class Lease:
    """Each write is shielded: one that was abandoned halfway would leave a lock that no one holds."""

    def __init__(self, store: StateStore, scope: Scope, namespace: str, key: str, on_lapse: OnLapse | None) -> None:
        self._store = store
        self._address = scope, namespace, key
        self._on_lapse = on_lapse
        self._version = 0
        self._written_at = 0.0
        self._writing = asyncio.Lock()

    async def take(self) -> bool:
        await asyncio.shield(self._take())
        return bool(self._version)

    async def keep(self) -> None:
        """Renew it until cancelled."""
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            with suppress(StoreError):
                await asyncio.shield(self._renew())

    async def confirm(self) -> None:
        """Renew it now if the renewals have fallen behind, so that a lapse is known before the holder acts."""
        if time.monotonic() - self._written_at > LEASE_SECONDS * 2 / 3:
            await asyncio.shield(self._renew())

    async def release(self) -> None:
        await asyncio.shield(self._release())

    async def _take(self) -> None:
        async with self._writing:
            await self._write()

    async def _renew(self) -> None:
        async with self._writing:
            if self._version and not await self._write():
                regained = False
                try:
                    regained = await self._write()
                finally:
                    if self._on_lapse:
                        await self._on_lapse(regained)

    async def _release(self) -> None:
        async with self._writing:
            version, self._version = self._version, 0
            if version:
                with suppress(StoreError):  # then it expires
                    await self._store.delete(*self._address, expect=version)

    async def _write(self) -> bool:
        began = time.monotonic()
        try:
            self._version = await self._store.put(
                *self._address, None, expect=self._version, ttl=LEASE_SECONDS, content=False
            )
        except ConflictError:
            self._version = 0
            return False
        self._written_at = began
        return True
