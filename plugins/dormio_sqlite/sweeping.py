"""Leaves no copy of deleted text in the file, at a cost that follows what was written and not the file's size.

Every changed page passes through the log. So the store makes its own checkpoints, and at each one clears the gaps (see
`pages`) of the pages that came through. A mark in the file says that no page has got past this. When it cannot be shown
to hold, as after another program's writes, the next erasure reads the whole file once.

`VACUUM` would also reach those gaps, but at a cost that grows with every tenant's data.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from dormio_sqlite import pages
from dormio_sqlite.sql import SQL

# As with SQLite's own checkpoints: about 1,000 pages.
LOG_BYTES = 4_000_000
_LONGEST_WAIT = 0.5

Write = Callable[[Callable[[Connection], Any]], Any]


class Sweeper:
    """Runs in the writer's thread. `write` runs a function in a write transaction of the writer's connection."""

    def __init__(self, path: Path, file: pages.PageFile, write: Write, checkpointer: Connection) -> None:
        self._log = Path(f"{path.resolve()}-wal")
        self._file = file
        self._write, self._checkpointer = write, checkpointer
        self._swept: tuple[int | None, int] = None, 0  # the log's salt, and how many of its frames
        self.has_written = False

    def start(self, *, is_new: bool = False) -> None:
        """Before the first write, take the mark over into the new log, if the file is as it was left."""
        if not self.has_written:
            if is_new or self._write(lambda db: not self._is_marked(db) and _left_as(db) == _totals(db)):
                self._mark()
            self.has_written = True

    def is_due(self) -> bool:
        return self._log.stat().st_size > LOG_BYTES

    def checkpoint(self, *, closing: bool = False) -> None:
        """Do what can be done without waiting for readers."""

        def sweep(db: Connection) -> tuple[bool, str | None]:
            return self._sweep(db, whole=False) and self._is_marked(db), _totals(db) if closing else None

        is_clean, totals = self._write(sweep)
        if is_clean:
            self._mark(totals)

    def scrub(self, deadline: float) -> bool:
        """Clear every gap and empty the log. False if a reader stood in the way until the deadline."""
        wait = 0.0

        def sweep(db: Connection) -> tuple[bool, int | None]:
            done = self._sweep(db, whole=not self._is_marked(db))
            time.sleep(wait)  # with the write lock held, the log's last readers finish and no new ones come
            return done, pages.log_salt(self._log)

        while True:
            done, salt = self._write(sweep)
            if done:
                self._mark()
                if pages.log_salt(self._log) != salt:
                    return True
            if time.monotonic() > deadline:
                return False
            wait = min(_LONGEST_WAIT, 2 * wait + 0.001)

    def _sweep(self, db: Connection, *, whole: bool) -> bool:
        """Checkpoint the log and clear the gaps; False if a reader still needs the file as it was."""
        busy, frames, copied = self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if busy or copied != frames:
            return False
        (size,), salt = db.execute("PRAGMA page_size").fetchone(), pages.log_salt(self._log)
        new = range(self._swept[1] if self._swept[0] == salt else 0, frames)
        if can_sweep(db):
            littered = self._file.littered(size) if whole else pages.littered_in_log(self._log, size, new)
            self._file.clear_gaps(littered, size)
        self._swept = salt, frames
        db.execute("PRAGMA shrink_memory")  # or a cached page would bring its litter back
        return True

    def _is_marked(self, db: Connection) -> bool:
        (salt,) = db.execute(SQL["swept_log"]).fetchone()
        return salt is not None and salt == pages.log_salt(self._log)

    def _mark(self, totals: str | None = None) -> None:
        # The first write after a whole checkpoint starts the log over, and cuts off its old frames.
        self._write(lambda db: db.execute(SQL["count_sweep"]))
        self._write(lambda db: db.execute(SQL["mark_swept"], (pages.log_salt(self._log), totals)))


def can_sweep(db: Connection) -> bool:
    """Whether a page's first byte tells its type. In a file that someone has set to shrink by itself, it does not."""
    return not db.execute("PRAGMA auto_vacuum").fetchone()[0] and (
        db.execute("PRAGMA page_count").fetchone()[0] < pages.MAX_PAGES
    )


def _totals(db: Connection) -> str:
    """Counters of which any write moves one."""
    return str(db.execute(SQL["totals"]).fetchone())


def _left_as(db: Connection) -> str | None:
    totals: str | None = db.execute(SQL["swept_totals"]).fetchone()[0]
    return totals
