"""Format 2 keeps an analysis of each record, and indexes some words by other terms than format 1 did."""

import asyncio
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from tests.postgres_server import ask

import dormio_postgres
import dormio_postgres.migrations
import dormio_postgres.rows
import dormio_sqlite
import dormio_sqlite.analyses
from dormio import Batch, Memory, Query, Record, Scope
from dormio.text import passages_of, query_terms, terms
from dormio.text.analysis import analysis_of, code

ANA = Scope("user:ana")
TEXTS = ["Hates C#", "Loves C", "Renamed parseInvoiceDate", "Ankara'da yaşıyorum", "נסעתי לחיפה", "Keeps bees", "Plain"]
FOUND = {"C#": 0, "C": 1, "invoice": 2, "Ankara": 3, "חיפה": 4, "bee": 5}


def opened(location):
    if isinstance(location, str):
        return dormio_postgres.Postgres(dormio_postgres.Settings()).open(location)
    return dormio_sqlite.SQLite(dormio_sqlite.Settings()).open(location)


async def run(location, on_sqlite, on_postgres):
    if isinstance(location, str):
        return [tuple(row) for row in await ask(location, on_postgres)]
    with closing(sqlite3.connect(location, isolation_level=None)) as db:
        return db.execute(on_sqlite).fetchall()


async def kept(location):
    rows = await run(location, "SELECT analysis FROM analyses", "SELECT analysis FROM dormio.records")
    return sorted(analysis for (analysis,) in rows if analysis)


async def fill(store, scope, passages_of):
    records = [Record(id=str(number), text=text, at="2020-01-01") for number, text in enumerate(TEXTS)]
    stored = await store.apply(scope, Batch(put=[(record, passages_of(record)) for record in records]))
    await store.attach(scope, "model", [(record, np.ones((1, 1), np.float32)) for record in stored])
    return stored


def as_format_1_indexed(record):
    return [each._replace(terms=terms(each.text.replace("#", " "))) for each in passages_of(record)]


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return tmp_path / "memory.db" if request.param == "sqlite" else request.getfixturevalue("empty_database")


@pytest.fixture
async def old(location, monkeypatch):
    async with opened(location) as store:
        await fill(store, ANA, as_format_1_indexed)
    await run(location, "DROP TRIGGER drop_analysis", "DROP FUNCTION dormio.reanalyse")
    await run(location, "DROP TABLE analyses", "ALTER TABLE dormio.records DROP COLUMN analysis")
    await run(location, "PRAGMA user_version = 1", "UPDATE dormio.dormio_version SET version = 1")
    for module in (dormio_sqlite.analyses, dormio_postgres.migrations):
        monkeypatch.setattr(module, "MIGRATED_AT_ONCE", 2)
    return location


async def assert_migrated(location):
    assert await opened(location).schema() == (2, 2)
    async with opened(location) as store:
        records = await store.find([ANA], Query())
        assert [(record.text, record.version) for record in records] == [(t, n) for n, t in enumerate(TEXTS, 1)]
        assert await kept(location) == sorted(map(analysis_of, records))
        assert await store.unembedded(ANA, "model", 0, 10) == []
        await fill(store, fresh := Scope("user:new"), passages_of)
        for query, number in FOUND.items():
            wanted = dict.fromkeys(query_terms(query), 1.0)
            [migrated], [new] = [await store.matching([scope], wanted, Query(), 5) for scope in (ANA, fresh)]
            assert (migrated.id, migrated.score) == (str(number), new.score)
        await store.apply(ANA, Batch(delete=records))
        await store.erase(fresh)
    assert await run(location, "SELECT * FROM postings", "SELECT * FROM dormio.postings") == []


async def test_an_old_index_is_made_again_and_keeps_its_vectors(old):
    assert await opened(old).schema() == (1, 2)
    async with opened(old):
        pass
    await assert_migrated(old)


async def test_several_processes_can_migrate_at_once(old):
    async def start():
        async with opened(old) as store:
            return len(await store.matching([ANA], {"c#": 1}, Query(), 5))

    assert await asyncio.gather(*(start() for _ in range(4))) == [1] * 4
    await assert_migrated(old)


async def test_a_migration_that_is_cut_short_goes_on_at_the_next_opening(old, monkeypatch):
    def failing(record):
        return analysis_of(record) if record.id < "3" else 1 / 0

    with monkeypatch.context() as crash:
        for module in (dormio_sqlite.analyses, dormio_postgres.rows):
            crash.setattr(module, "analysis_of", failing)
        with pytest.raises(ZeroDivisionError):
            await opened(old).__aenter__()
    assert (await opened(old).schema(), len(await kept(old))) == ((1, 2), 2)
    async with opened(old):
        pass
    await assert_migrated(old)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_a_read_only_file_is_searched_as_it_is(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # no file is read-only to root
    async with Memory.open(old, embedder="off") as memory:
        assert [hit.record.text for hit in await memory.recall(ANA, "C#")] == ["Hates C#"]
    assert await run(old, "PRAGMA user_version", None) == [(1,)]


async def test_a_record_that_an_earlier_release_writes_afterwards_is_recalled(location):
    async with Memory.open(location, embedder="off") as memory:
        await memory.remember(ANA, "Keeps bees")
    await run(location, "UPDATE records SET importance = 1", "UPDATE dormio.records SET analysis = NULL")
    assert await kept(location) == []
    async with Memory.open(location, embedder="off") as memory:
        assert [hit.record.text for hit in await memory.recall(ANA, "bees")] == ["Keeps bees"]


@pytest.mark.parametrize("how", ["forget", "cut", "erase"])
async def test_the_analysis_goes_with_its_words(location, how):
    async def is_stored():
        if isinstance(location, str):
            return any(code("zebrafish") in analysis for analysis in await kept(location))
        return any(code("zebrafish") in file.read_bytes() for file in location.parent.glob("memory.db*"))

    async with Memory.open(location, embedder="off") as memory:
        said = await memory.add_messages(ANA, [{"role": "user", "content": "Nice day. I keep a zebrafish."}])
    assert await is_stored()
    async with Memory.open(location, embedder="off") as memory:
        if how == "forget":
            await memory.forget(ANA, said.added[0].id)
        else:
            await (memory.erase(ANA) if how == "erase" else memory.forget_about(ANA, "zebrafish"))
    assert not await is_stored()
