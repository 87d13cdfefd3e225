"""Reads that are over sooner than a thread could be woken for them."""

import sqlite3
import threading
import time
from collections.abc import Callable
from sqlite3 import Connection
from typing import TypeVar

T = TypeVar("T")

_SECONDS = 0.001
_STEPS_BETWEEN_CHECKS = 200
_MOST_CHECKS = 15
"""In so many steps SQLite finds a few hundred rows at most, and those still have to be parsed."""
_LONGEST_VALUE = 32_000


class GlanceError(Exception):
    """The read is not a short one after all."""


class Glance:
    """A connection for the event loop's own thread. It waits for no lock, and gives up on anything long or large."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._in_use = threading.Lock()
        self._deadline, self._checks = 0.0, 0
        db.execute("SELECT 1 FROM scopes LIMIT 0")  # reads the schema, which takes too long for a glance
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        db.set_progress_handler(self._overdue, _STEPS_BETWEEN_CHECKS)

    def read(self, work: Callable[[Connection], T]) -> T:
        """`work` must fetch each statement's rows whole: an open cursor would pin later reads to its moment."""
        if not self._in_use.acquire(blocking=False):  # by an event loop in another thread
            raise GlanceError
        try:
            self._deadline, self._checks = time.perf_counter() + _SECONDS, 0
            return work(self._db)
        except (
            sqlite3.Error,
            UnicodeEncodeError,
            OverflowError,
        ):  # a real fault is met again, and reported, in a thread
            raise GlanceError from None
        finally:
            self._in_use.release()

    def _overdue(self) -> bool:
        self._checks += 1
        return self._checks > _MOST_CHECKS or time.perf_counter() > self._deadline
