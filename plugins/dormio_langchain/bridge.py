"""One memory, reached from any thread or event loop."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from dormio import ConfigError, DormioError, Memory

T = TypeVar("T")

CLOSE_SECONDS = 30


class Bridge:
    """Borrows a memory that is open in the current event loop, or opens its own in a thread, when first used."""

    def __init__(self, memory: Memory | str | None, options: Mapping[str, Any]) -> None:
        self._borrowed = _running_loop() if isinstance(memory, Memory) else None
        if isinstance(memory, Memory) and (options or self._borrowed is None):
            raise ConfigError("pass a Memory inside its `async with` block and with no options; or else pass a store")
        self.memory = memory if isinstance(memory, Memory) else Memory.open(memory, **options)
        self._lock = threading.Lock()
        self._own: _Thread | None = None

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._borrowed and self._borrowed is _running_loop():
            work.close()
            raise DormioError("a blocking call would stop the memory's own event loop; use its async twin")
        return self._submit(work).result()

    async def arun(self, work: Coroutine[Any, Any, T]) -> T:
        if self._borrowed is asyncio.get_running_loop():
            return await work
        return await asyncio.wrap_future(self._submit(work))

    def close(self) -> None:
        with self._lock:
            if self._own:
                self._finalise()
                self._own = None

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._borrowed:
            if self._borrowed.is_closed():
                work.close()
                raise DormioError("the memory's event loop has ended; pass a store in place of a Memory")
            return asyncio.run_coroutine_threadsafe(work, self._borrowed)
        with self._lock:
            if self._own is None:
                self._own = _Thread(self.memory)
                self._finalise = weakref.finalize(self, self._own.stop)
            return self._own.submit(work)


class _Thread:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._loop, self._opening, self._open = memory, asyncio.new_event_loop(), asyncio.Lock(), False
        self._thread = threading.Thread(target=self._serve, name="dormio", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(self._once_open(work), self._loop)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:
            self._thread.join(CLOSE_SECONDS)

    def _serve(self) -> None:
        self._loop.run_forever()
        try:
            if self._open:
                self._loop.run_until_complete(self._memory.__aexit__())
        except RuntimeError:
            # At exit Python refuses new work for threads. Every write was stored before it was acknowledged.
            if threading.main_thread().is_alive():
                raise
        finally:
            self._loop.close()

    async def _once_open(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            async with self._opening:
                if not self._open:
                    await self._memory.__aenter__()
                    self._open = True
            result = await work
            # The program may end without closing, and by then no thread could finish what was left behind.
            await self._memory.flush()
            return result
        finally:
            work.close()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
