"""The event loop behind every blocking object: one for each process, in a thread of its own.

There is only one because providers' clients share connections, which belong to the loop that made them.
"""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from dormio.errors import DormioError

T = TypeVar("T")

# A plain tool holds a thread while it calls the memory, which needs another; asyncio's few would all be taken.
MAX_THREADS = 1024


class Loop:
    def __init__(self) -> None:
        self.kept: set[object] = set()
        """What is open. The thread holds it, so a forked child never finalises its parent's connections."""
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS, "dormio"))
        self._thread = threading.Thread(target=self._serve, name="dormio-loop", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        """Its thread neither follows a fork nor runs while Python finalises."""
        return self._pid == os.getpid() and not sys.is_finalizing()

    @property
    def is_calling(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def require_outside(self) -> None:
        if not self.is_alive:
            raise DormioError("this was begun before the process forked, or the process is ending")
        if self.is_calling:
            raise DormioError(
                "a blocking call from an async tool or plugin would stop its own event loop; "
                "await the async memory that it is given, such as `call.memory`"
            )

    def _serve(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # the task that raised it hands it to its caller
                self._loop.run_forever()


_loops: dict[int, Loop] = {}
_starting = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)


def process_loop() -> Loop:
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = Loop()
        return _loops[os.getpid()]
