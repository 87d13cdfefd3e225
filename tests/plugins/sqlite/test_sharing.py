"""The store writes into the file beside SQLite, so real processes check that its locks and its data hold."""

import asyncio
import itertools
import multiprocessing
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from tests.plugins.sqlite.test_file import ANA, on_disk, open_store, put, sql
from tests.plugins.sqlite.test_sweeping import shuffle

from dormio import Batch, Query, Record, Scope, StoreError
from dormio_sqlite import sweeping

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="POSIX locks and fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def log_outlives_a_visitor():
    """A process that finds no lock on the file takes itself for the last, and removes the log as it leaves."""
    visit = "import sqlite3; db = sqlite3.connect('memory.db'); db.execute('SELECT * FROM scopes'); db.close()"
    subprocess.run([sys.executable, "-c", visit], check=True)
    return Path("memory.db-wal").exists()


async def write_and_wipe(store):
    records = await shuffle(store, ANA, 3)
    await store.apply(ANA, Batch(delete=records[:1], purge=[records[0].id]))


async def test_closing_a_store_keeps_the_locks_of_the_programs_own_connection():
    with closing(sqlite3.connect("memory.db")) as own:
        async with open_store() as store:
            await write_and_wipe(store)
            own.execute("SELECT * FROM scopes").fetchall()
        assert log_outlives_a_visitor()


async def test_closing_a_store_keeps_the_locks_of_one_that_has_only_read_since_a_fork():
    async with open_store() as reader:
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        await reader.find([ANA], Query())
        async with open_store() as store:
            await write_and_wipe(store)
        assert log_outlives_a_visitor()


async def test_no_descriptor_outlives_the_last_connection():
    async def use(name):
        async with open_store(name) as store:
            await write_and_wipe(store)
        return len(os.listdir("/dev/fd"))

    assert await use("first.db") >= await use("second.db")


@pytest.mark.parametrize("change", ["SELECT 1", "DROP TABLE swept"], ids=["this version's", "an earlier one's"])
async def test_a_read_only_file_can_be_read(change):
    async with open_store() as store:
        records = await put(store, ANA, [Record(text="note")])
    sql(change)
    Path("memory.db").chmod(0o400)
    if os.access("memory.db", os.W_OK):
        pytest.skip("this user may write to any file")
    async with open_store() as store:
        assert await store.find([ANA], Query()) == records
        with pytest.raises(StoreError, match="read-only"):
            await store.erase(ANA)


async def churn(name, rounds):
    """Write, read and forget. A file notes each word once the store has acknowledged what became of it."""
    scope = Scope(f"user:{name}")
    with open(f"{name}.log", "w", buffering=1) as log:
        async with open_store() as store:
            for turn in rounds:
                texts = (f"q{name}{turn:04}x{n:02} " + "pad " * (n * turn * 7 % 60) for n in range(18))
                records = await put(store, scope, [Record(text=text) for text in texts])
                going, staying = records[::3], records[1::3] + records[2::3]
                log.writelines(f"kept {record.text.split()[0]}\n" for record in staying)
                assert await store.find([scope], Query(ids=tuple(record.id for record in records))) == records
                await store.apply(scope, Batch(delete=going, purge=[record.id for record in going]))
                log.writelines(f"gone {record.text.split()[0]}\n" for record in going)


def work(name, dies_at):
    """With `dies_at`, it is killed in that sweep, with the write lock held and half of the gaps zeroed."""
    sweeps, clear = itertools.count(1), sweeping.pages.PageFile.clear_gaps

    def clear_or_die(file, pages, size):
        pages = list(pages)
        if next(sweeps) == dies_at:
            clear(file, pages[::2], size)
            os.kill(os.getpid(), 9)
        clear(file, pages, size)

    sweeping.pages.PageFile.clear_gaps, sweeping.LOG_BYTES = clear_or_die, 100_000
    asyncio.run(churn(name, itertools.count() if dies_at else range(15)))


async def test_processes_write_read_and_forget_at_once_and_one_is_killed():
    fates, fork = {"a": None, "b": None, "c": 8}, multiprocessing.get_context("fork")
    async with open_store() as store:
        await write_and_wipe(store)
        workers = [fork.Process(target=work, args=fate, daemon=True) for fate in fates.items()]
        for worker in workers:
            worker.start()
        while any(worker.is_alive() for worker in workers):
            await store.find([ANA], Query(limit=5))
            await asyncio.sleep(0.01)
        assert [worker.exitcode for worker in workers] == [0, 0, -9]
        stored = {record.text.split()[0] for record in await store.find([Scope(f"user:{n}") for n in fates], Query())}
        data = on_disk()
    noted = [line.split() for name in fates for line in Path(f"{name}.log").read_text().splitlines()]
    kept, gone = ({word for fate, word in noted if fate == wanted} for wanted in ("kept", "gone"))
    assert len(gone) >= 180
    assert kept <= stored
    assert not [word for word in gone if word.encode() in data]
    assert sql("PRAGMA integrity_check") == [("ok",)]
