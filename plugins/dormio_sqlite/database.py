"""The file and its connections. Each piece of work is a plain function, run whole, in one transaction, in a thread.
Only work on a few rows runs on the event loop, because handing it to a thread takes longer than doing it.

A task that is cancelled stops waiting, but its function still commits or rolls back, so no transaction is left open.
"""

from __future__ import annotations

import asyncio
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from typing import Any, TypeVar

from dormio import InputError, StoreError
from dormio_sqlite import Settings
from dormio_sqlite.analyses import analyse_all
from dormio_sqlite.filters import has_metadata
from dormio_sqlite.forking import between_forks, open_files
from dormio_sqlite.pages import PageFile
from dormio_sqlite.sql import SQL, script
from dormio_sqlite.sweeping import Sweeper, can_sweep

T = TypeVar("T")

APPLICATION_ID = 0x446F726D
MIGRATIONS = ("schema.sql", "format2.sql")
"""The schema's version is how many of these have run. It also covers the analyser that made the postings
and the analyses, and an older file gets the version only once all of those have been made again."""
OLDEST_SQLITE = (3, 35)
READERS = 4
_LOCK_POLL = 0.002
_BRIEF_BYTES = 20_000
_BRIEF_STEPS = 2500
"""Of SQLite's virtual machine: enough to read about two hundred rows."""

logger = logging.getLogger("dormio.sqlite")

_ADVICE = {
    sqlite3.SQLITE_BUSY: "another process has kept it locked for too long",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check the path and its permissions",
    sqlite3.SQLITE_CORRUPT: "the file is damaged; restore it from a backup",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "the disk is full or failing (I/O error); free some space and try again",
    sqlite3.SQLITE_NOTADB: "it is not a Dormio store; name another file",
    sqlite3.SQLITE_READONLY: "it is read-only; check the permissions of the file and its folder",
    sqlite3.SQLITE_TOOBIG: "a value is too large for SQLite",
}


class Database:
    def __init__(self, path: Path | None, settings: Settings) -> None:
        self._path = path
        self._settings = settings
        self._local = threading.local()
        self._connections: list[Connection] = []
        self._shares: list[PageFile] = []
        self._writer: ThreadPoolExecutor | None = None
        self._readers: ThreadPoolExecutor | None = None
        self._sweeper: Sweeper | None = None
        self._home: int | None = None  # the thread that opened the file; no other event loop gets a connection
        self._writes: set[Future[Any]] = set()  # those that the writer's thread has yet to finish

    async def open(self) -> None:
        self._writer = ThreadPoolExecutor(1, "dormio-sqlite-writer")
        # A database in memory belongs to one connection.
        self._readers = ThreadPoolExecutor(READERS, "dormio-sqlite-reader") if self._path else self._writer
        if self._path:
            open_files.add(self)
            self._home = threading.get_ident()
        try:
            await self._run(self._writer, self._prepare)
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        readers, writer, self._readers, self._writer = self._readers, self._writer, None, None

        def finish() -> None:
            if readers and readers is not writer:
                readers.shutdown()
            if writer:
                writer.submit(between_forks, self.disconnect)
                writer.shutdown()

        await asyncio.shield(asyncio.to_thread(finish))

    def disconnect(self) -> None:
        """Let go of the file while no work is under way. The next piece of work connects again."""
        try:
            if self._sweeper and self._sweeper.has_written:
                self._checkpoint(closing=True)
        finally:
            self._local, self._sweeper = threading.local(), None
            while self._connections:
                self._connections.pop().close()
            while self._shares:
                self._shares.pop().release()

    async def schema(self) -> tuple[int, int]:
        with self._plain_errors():
            return await asyncio.to_thread(between_forks, self._stored_version), len(MIGRATIONS)

    async def read(self, work: Callable[[Connection], T], *, brief: bool = False) -> T:
        """Work that is usually `brief` is tried on the event loop first."""
        if brief and threading.get_ident() == self._home:
            await asyncio.sleep(0)  # so that a run of calls lets other tasks go on
            with self._plain_errors(), _unless_slow():
                if self._readers:
                    return between_forks(lambda: self._attempt("BEGIN", partial(_briefly, work)))
        return await self._run(self._readers, lambda: self._transact("BEGIN", work))

    async def write(self, work: Callable[[Connection], T], *, brief: bool = False) -> T:
        """`brief` work is done on the event loop, unless it would wait for a lock, the disk or an earlier write."""
        if brief and threading.get_ident() == self._home:
            await asyncio.sleep(0)
            with self._plain_errors(), _unless_slow():
                if self._can_write_at_once():
                    return between_forks(lambda: self._attempt("BEGIN IMMEDIATE", partial(_afresh, work)))
        return await self._run(self._writer, lambda: self._write(work))

    async def wipe(self, work: Callable[[Connection], T]) -> T:
        """Write, and then leave no copy of what was deleted in the file or its log."""

        def counted(db: Connection) -> T:
            db.execute(SQL["count_wipe"])
            return work(db)

        def write_and_scrub() -> T:
            result = self._write(counted)
            self._scrub()
            return result

        return await self._run(self._writer, write_and_scrub)

    async def _run(self, threads: ThreadPoolExecutor | None, work: Callable[[], T]) -> T:
        if threads is None:
            raise StoreError("the store is not open; use it inside its `async with` block")
        with self._plain_errors():
            job = threads.submit(between_forks, work)
            if threads is self._writer:
                self._writes.add(job)
                job.add_done_callback(self._writes.discard)
            return await asyncio.wrap_future(job)

    def _can_write_at_once(self) -> bool:
        sweeper = self._sweeper
        is_idle = self._writer is not None and not self._writes
        return is_idle and not self._settings.fsync and bool(sweeper and sweeper.has_written and not sweeper.is_due())

    def _write(self, work: Callable[[Connection], T]) -> T:
        if sweeper := self._connect_sweeper():
            sweeper.start()
        result = self._transact("BEGIN IMMEDIATE", partial(_afresh, work))
        if sweeper and sweeper.is_due():
            self._checkpoint()
        return result

    def _connect_sweeper(self) -> Sweeper | None:
        if self._path and not self._sweeper and not self._is_read_only():
            checkpointer, write = self._connect(), partial(self._transact, "BEGIN IMMEDIATE")
            self._sweeper = Sweeper(self._path, self._shares[0], write, checkpointer)
        return self._sweeper

    def _is_read_only(self) -> bool:
        return self._path is not None and self._path.exists() and not os.access(self._path, os.W_OK)

    def _checkpoint(self, *, closing: bool = False) -> None:
        """The writes are safe in the log, so a failure here is left for a later try."""
        with suppress(sqlite3.OperationalError, OSError):
            if self._sweeper:
                self._sweeper.checkpoint(closing=closing)

    def _transact(self, begin: str, work: Callable[[Connection], T]) -> T:
        return self._patiently(lambda: self._attempt(begin, work))

    def _attempt(self, begin: str, work: Callable[[Connection], T]) -> T:
        db = self._connection()
        db.execute(begin)
        with db:
            return work(db)

    def _patiently(self, attempt: Callable[[], T]) -> T:
        """Wait for a lock by asking often. SQLite's own waits keep growing, so one busy writer starves the rest."""
        deadline = time.monotonic() + self._settings.timeout
        while True:
            try:
                return attempt()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(_LOCK_POLL)

    def _connection(self) -> Connection:
        """This thread's own."""
        if not hasattr(self._local, "db"):
            self._local.db = self._connect()
        connection: Connection = self._local.db
        return connection

    def _connect(self) -> Connection:
        if self._path:
            self._shares.append(PageFile.share(self._path))
        location = self._path or ":memory:"
        db = sqlite3.connect(location, timeout=self._settings.timeout, isolation_level=None, check_same_thread=False)
        self._connections.append(db)
        db.execute(f"PRAGMA synchronous = {'FULL' if self._settings.fsync else 'NORMAL'}")
        db.executescript(script("connection.sql"))
        db.create_function("has_metadata", 2, has_metadata, deterministic=True)
        return db

    def _prepare(self) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise self._error(f"this Python has SQLite {sqlite3.sqlite_version}, and Dormio needs 3.35 or later")
        if self._path:
            self._create(self._path)
        version = self._transact("BEGIN", self._version)
        self._patiently(lambda: self._connection().execute("PRAGMA journal_mode = WAL").fetchall())
        if version and self._is_read_only():
            return  # it can be read as it is
        is_whole = self._transact("BEGIN", lambda db: db.execute(SQL["has_additions"]).fetchone())
        is_new = (version < len(MIGRATIONS) or not is_whole) and self._transact("BEGIN IMMEDIATE", self._migrate)
        if (sweeper := self._connect_sweeper()) and is_new:
            sweeper.start(is_new=True)
        if version < len(MIGRATIONS) and not is_new:
            self._analyse_all()
        try:
            self._scrub()
        except StoreError as error:
            logger.warning("%s", error)

    def _create(self, path: Path) -> None:
        if path.is_dir():
            raise self._error("that is a folder; name a file, such as memory.db")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a descriptor drops the process's locks on that file, so an existing one is never opened here.
        with suppress(FileExistsError):
            os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))

    def _stored_version(self) -> int:
        if self._path is None:
            return 0
        nearest = next(path for path in (self._path, *self._path.parents) if path.exists())
        if nearest.is_dir() == (nearest == self._path) or not os.access(nearest, os.W_OK):
            raise self._error(_ADVICE[sqlite3.SQLITE_CANTOPEN])
        if nearest != self._path:
            return 0
        share = PageFile.share(self._path)
        try:
            with closing(sqlite3.connect(self._path)) as db:
                return self._version(db)
        finally:
            share.release()

    def _version(self, db: Connection) -> int:
        (owner,) = db.execute("PRAGMA application_id").fetchone()
        if owner != APPLICATION_ID and (owner or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise self._error("it is another program's database, not a Dormio store; name another file")
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise self._error(
                f"a newer Dormio wrote it (schema {version}, and this one reads {len(MIGRATIONS)}); upgrade Dormio"
            )
        return version

    def _migrate(self, db: Connection) -> bool:
        """Bring the tables up to date, and tell whether there was none."""
        version = self._version(db)
        for name in (*MIGRATIONS[version:], "additions.sql"):
            # executescript would commit first, and so give up the lock.
            for statement in _statements(script(name)):
                db.execute(statement)
        if not version:
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        return not version

    def _analyse_all(self) -> None:
        def finish(db: Connection) -> None:
            self._version(db)
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

        logger.info("store %s: migrating to schema %d", self._path, len(MIGRATIONS))
        analyse_all(partial(self._transact, "BEGIN"), self._write)
        self._write(finish)

    def _scrub(self) -> None:
        """Clear the file of whatever has been wiped since this was last done."""
        wipes, scrubbed = self._transact("BEGIN", lambda db: db.execute(SQL["upkeep"]).fetchone())
        if wipes == scrubbed or self._sweeper is None:
            return
        fault = "the data is deleted, but traces may stay in the file until it is next opened"
        try:
            if not self._transact("BEGIN", can_sweep):
                self._patiently(lambda: self._connection().execute("VACUUM"))
            if not self._sweeper.scrub(time.monotonic() + self._settings.timeout):
                raise self._error(f"{fault}: {_ADVICE[sqlite3.SQLITE_BUSY]}")
        except sqlite3.OperationalError as error:
            raise self._error(f"{fault}: {_advice(error)}") from error
        self._write(lambda db: db.execute(SQL["mark_scrubbed"], (wipes,)))

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._error(_advice(error)) from error
        except OSError as error:
            raise self._error(f"it cannot be opened: {error.strerror}") from error
        except (UnicodeEncodeError, OverflowError):
            raise InputError("the store cannot hold a lone surrogate, or an integer past 64 bits") from None

    def _error(self, fault: str) -> StoreError:
        return StoreError(f"store {self._path or ':memory:'}: {fault}")


def _afresh(work: Callable[[Connection], T], db: Connection) -> T:
    # SQLite does not notice another handle's sweep, and would write a cached page back with what was wiped.
    wipes, scrubbed = db.execute(SQL["upkeep"]).fetchone()
    if wipes != scrubbed:
        db.execute("PRAGMA shrink_memory")
    return work(db)


def _briefly(work: Callable[[Connection], T], db: Connection) -> T:
    """Stop the work if it goes on for long, or meets a large value."""
    tenths = count(1)  # SQLite counts steps across a statement's runs, so the first call may come at once
    longest = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _BRIEF_BYTES)
    db.set_progress_handler(lambda: next(tenths) >= 10, _BRIEF_STEPS // 10)
    try:
        return work(db)
    finally:
        db.set_progress_handler(None, 0)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)


@contextmanager
def _unless_slow() -> Iterator[None]:
    """Leave the block, with nothing done, if its work would have to wait or was stopped."""
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_TOOBIG):
            raise


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _advice(error: sqlite3.Error) -> str:
    return _ADVICE.get(_code(error), str(error))


def _statements(text: str) -> Iterator[str]:
    statement = ""
    for line in text.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
