"""Calls any memory, async or blocking, from either kind of code.

The adapters' logic is written once, as coroutines. Over a blocking link they never suspend, so `run_blocking` can run
them with no event loop.
"""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from dormio import ConfigError

T = TypeVar("T")

_ADVICE = "give it dormio.blocking.Memory, or the blocking RemoteMemory"


@dataclass(frozen=True)
class Link:
    memory: Any
    home: asyncio.AbstractEventLoop | None
    """The event loop that an async memory is taken to belong to."""
    blocking: bool
    """Whether the caller is blocking code."""

    def __post_init__(self) -> None:
        """Refuse what can never work, so that it does not pass for a memory that is down."""
        if self.blocking and self._is_async and not self._is_elsewhere:
            if self.home and self.home is running_loop():
                raise ConfigError(f"a blocking call would stop the memory's own event loop; go async, or {_ADVICE}")
            raise ConfigError(f"blocking code cannot call an async memory outside its `async with` block; {_ADVICE}")

    async def call(self, name: str, *arguments: Any, **options: Any) -> Any:
        return await self.run(partial(getattr(self.memory, name), *arguments, **options))

    async def run(self, start: Callable[[], Any]) -> Any:
        """`start` is async if the memory is."""
        if not self._is_async:
            return start() if self.blocking else await asyncio.to_thread(start)
        if not (self.home and self._is_elsewhere):
            return await start()
        future = asyncio.run_coroutine_threadsafe(start(), self.home)
        return future.result() if self.blocking else await asyncio.wrap_future(future)

    @property
    def _is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.memory.briefing)

    @property
    def _is_elsewhere(self) -> bool:
        return self.home is not None and self.home.is_running() and self.home is not running_loop()


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise AssertionError("blocking work must not suspend")


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
