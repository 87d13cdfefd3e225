"""When a blocking object's async twin is made, opened and closed: across threads, forks and the program's end."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401 (its exit hook must be registered first, so that it runs after ours)
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

from dormio.blocking.loop import process_loop
from dormio.blocking.opening import CLOSED, Opening
from dormio.errors import DormioError, describe
from dormio.hosting.failures import log


class Lifetime:
    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._target = make()
        self._opening: Opening | None = None
        self._lock = threading.RLock()
        self._blocks = 0
        self._closed = False
        _lifetimes.add(self)

    @property
    def target(self) -> Any:
        """This process's own async object."""
        if self._target is None:
            with self._lock:
                self._target = self._target or self._make()
        return self._target

    def opening(self) -> Opening:
        """The first use opens it."""
        process_loop().require_outside()
        # No lock at first: its holder may be closing, and so waiting for the tool that makes this call.
        if opening := self._opening:
            return opening
        if not self._closed:
            with self._lock:
                if not self._closed:
                    return self._opening or self._open()
        raise DormioError(CLOSED)

    def enter(self) -> None:
        process_loop().require_outside()
        with self._lock:
            if self._opening is None:
                self._open()
            self._blocks, self._closed = self._blocks + 1, False

    def leave(self) -> None:
        """Blocks may nest or overlap; the last to end closes it."""
        with self._lock:
            self._blocks -= 1
            if not self._blocks:
                self.close()

    def close(self) -> None:
        if self._opening:
            process_loop().require_outside()
        with self._lock:
            self._closed, opening, self._opening = True, self._opening, None
            if opening:
                self._stop()
                opening.join()

    def forked(self) -> None:
        """The parent's connections and threads are not the child's, which makes its own when it needs them."""
        self._lock, self._target, self._opening = threading.RLock(), None, None

    def _open(self) -> Opening:
        self._opening = Opening(process_loop(), self.target)
        self._stop = weakref.finalize(self, self._opening.stop)
        return self._opening


_lifetimes: weakref.WeakSet[Lifetime] = weakref.WeakSet()


def _after_fork() -> None:
    for lifetime in _lifetimes:
        lifetime.forked()


def _at_exit() -> None:
    for lifetime in list(_lifetimes):
        try:
            lifetime.close()
        except Exception as error:
            log.error("closing at exit failed: %s", describe(error))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# By the time of `atexit`, thread pools refuse work, so what is learned behind a reply could not be stored.
threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
