"""Keeps connections from crossing a fork.

A child would inherit SQLite's record of the locks that they hold, and not the locks. Its own connections would then
take none, and the parent could remove the log that the child still writes to.
"""

import os
import threading
from collections.abc import Callable
from typing import Protocol, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class Connected(Protocol):
    def disconnect(self) -> None: ...


open_files: WeakSet[Connected] = WeakSet()
_starting = threading.Lock()
_idle = threading.Condition()
_working = 0


def between_forks(work: Callable[[], T]) -> T:
    """Run work that uses a connection. A fork waits for it."""
    global _working
    with _starting, _idle:
        _working += 1
    try:
        return work()
    finally:
        with _idle:
            _working -= 1
            _idle.notify_all()


def _before_fork() -> None:
    _starting.acquire()
    with _idle:
        _idle.wait_for(lambda: not _working)
    for file in list(open_files):
        file.disconnect()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_starting.release, after_in_child=_starting.release)
