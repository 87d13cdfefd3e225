"""No byte of what was wiped stays, though the file is not rewritten."""

import asyncio
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tests.plugins.sqlite.test_file import ANA, BEN, on_disk, open_store, put, sql

from dormio import Batch, Query, Record
from dormio_sqlite.pages import PageFile
from dormio_sqlite.sweeping import Sweeper


async def shuffle(store, scope, rounds=40):
    """Store records with a word of their own each, in a way that makes SQLite move them about."""
    chance, kept = random.Random(scope), []
    for turn in range(rounds):
        words = (f"q{chance.randrange(10**9):09}x{turn:02}" for _ in range(30))
        kept += await put(store, scope, [Record(text=f"{word} " + "pad " * chance.randrange(20)) for word in words])
        await store.apply(scope, Batch(delete=[kept.pop(chance.randrange(len(kept))) for _ in range(6)]))
    return kept


async def left_after_purging(store, records):
    await store.apply(ANA, Batch(delete=records, purge=[record.id for record in records]))
    data = on_disk()
    return [word for record in records if (word := record.text.split()[0].encode()) in data]


@pytest.fixture
def whole_reads(monkeypatch):
    reads, littered = [], PageFile.littered
    monkeypatch.setattr(PageFile, "littered", lambda file, size: reads.append(size) or littered(file, size))
    monkeypatch.setattr("dormio_sqlite.sweeping.LOG_BYTES", 100_000)
    return reads


async def test_deleting_securely_is_not_enough(monkeypatch):
    monkeypatch.setattr(PageFile, "clear_gaps", lambda *args: None)
    async with open_store() as store:
        records = await shuffle(store, ANA)
        assert await left_after_purging(store, records[::3])
        assert await left_after_purging(store, records[1::3])


async def test_no_copy_stays_and_the_file_is_never_read_whole(whole_reads):
    async with open_store() as store:
        records = await shuffle(store, ANA)
    async with open_store() as store, open_store() as other:
        await put(other, BEN, [Record(text="note")])
        assert await left_after_purging(store, records[::3]) == []
        assert await left_after_purging(other, records[1::3]) == []
        assert await store.find([ANA], Query()) == records[2::3]
    assert whole_reads == []
    assert sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("history", ["an earlier version", "another program", "shrinking by itself"])
async def test_a_file_that_was_written_without_sweeping_is_cleared_whole_once(history, whole_reads, monkeypatch):
    with monkeypatch.context() as unswept:
        unswept.setattr(PageFile, "clear_gaps", lambda *args: None)
        async with open_store() as store:
            records = await shuffle(store, ANA)
    with closing(sqlite3.connect("memory.db")) as db:
        db.executescript(
            {
                "an earlier version": "DROP TABLE swept; DROP INDEX unindexed; DROP INDEX derived_edges",
                "another program": "UPDATE scopes SET revision = revision + 1",
                "shrinking by itself": "PRAGMA auto_vacuum = FULL; VACUUM",
            }[history]
        )
    async with open_store() as store:
        assert await left_after_purging(store, records[::3]) == []
        assert await left_after_purging(store, records[1::3]) == []
    assert len(whole_reads) == (history != "shrinking by itself")
    assert sql("PRAGMA integrity_check") == [("ok",)]


async def test_another_writers_cached_pages_bring_nothing_back(monkeypatch):
    loop = asyncio.get_running_loop()

    def touch_every_page(db):
        db.execute("UPDATE postings SET counts = counts + 1")

    def let_the_other_write_before(name):
        def step(*args):
            monkeypatch.setattr(Sweeper, name, real)
            asyncio.run_coroutine_threadsafe(other._database.write(touch_every_page), loop).result()
            return real(*args)

        real = getattr(Sweeper, name)
        monkeypatch.setattr(Sweeper, name, step)

    monkeypatch.setattr("dormio_sqlite.sweeping.LOG_BYTES", 10**9)
    async with open_store() as store, open_store() as other:
        records = await shuffle(store, ANA)
        await put(other, BEN, [Record(text="note")])
        let_the_other_write_before("scrub")
        let_the_other_write_before("_mark")
        assert await left_after_purging(store, records[::3]) == []


async def test_wiping_beside_other_writers_and_readers_harms_nothing(whole_reads):
    async def read(store, done):
        while not done.done():
            await store.find([BEN], Query())

    async def wipe(store, records):
        for record in records:
            await store.apply(ANA, Batch(delete=[record], purge=[record.id]))

    async with open_store() as store, open_store() as other:
        *records, last = (await shuffle(store, ANA, 5))[:31]
        work = asyncio.gather(shuffle(other, BEN), wipe(store, records))
        (theirs, _), *_ = await asyncio.gather(work, read(store, work), read(other, work))
        assert await store.find([BEN], Query()) == theirs
        assert not [record for record in records if record.text.split()[0].encode() in on_disk()]
        await wipe(store, [last])  # how far the log grew until now depends on how long the readers held it
        assert Path("memory.db-wal").stat().st_size < 1_000_000
    assert sql("PRAGMA integrity_check") == [("ok",)]
