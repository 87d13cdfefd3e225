"""Stopping a turn: at once, unless that would lose what a tool did."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dormio.errors import DormioError
from dormio.hosting.leases import Lease


class Cancellation:
    def __init__(self) -> None:
        self.task: asyncio.Task[Any] | None = None
        """The turn's task, while there is anything in it to interrupt."""
        self.lease: Lease | None = None
        self.reason: DormioError | None = None
        self.overtaken = False
        """Whether another turn has had the conversation meanwhile."""
        self._deferring = 0

    def request(self, reason: DormioError) -> None:
        if self.reason is None:
            self.reason = reason
            if self.task and not self._deferring:
                self.task.cancel()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """What runs in here finishes. A request meanwhile takes effect at the next `check`."""
        self._raise_if_requested()
        self._deferring += 1
        try:
            yield
        finally:
            self._deferring -= 1

    async def check(self) -> None:
        """Raise if the turn must not go on."""
        if self.lease and not self.reason:
            await self.lease.confirm()
        self._raise_if_requested()

    def _raise_if_requested(self) -> None:
        if self.reason:
            raise self.reason
