import asyncio
import random
import sqlite3
import stat
import tracemalloc
from contextlib import closing
from pathlib import Path
from threading import current_thread

import numpy as np
import pytest

from dormio import Batch, ConfigError, Edge, Memory, Query, Record, Scope, StoreError
from dormio.text import passages_of
from dormio_sqlite import Settings, SQLite

ANA, BEN = Scope("user:ana"), Scope("user:ben")


def open_store(path="memory.db", **settings):
    return SQLite(Settings(**settings)).open(path)


def on_disk():
    """Read with no connection in use: closing a descriptor drops this process's locks on the file."""
    return b"".join(path.read_bytes() for path in Path().glob("memory.db*"))


def sql(statement, path="memory.db"):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def put(store, scope, records, vectors=None):
    stored = await store.apply(scope, Batch(put=[(record, passages_of(record)) for record in records]))
    if vectors is not None:
        await store.attach(scope, "model", list(zip(stored, vectors[:, None], strict=True)))
    return stored


async def test_the_default_store_is_private_to_its_user(tmp_path, monkeypatch):
    monkeypatch.delenv("DORMIO_STORE")
    async with Memory.open(embedder="off") as memory:
        await memory.remember(ANA, "Keeps bees")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "data").rglob("*")}
    assert modes == {"dormio": 0o700, "memory.db": 0o600, "memory.db-wal": 0o600, "memory.db-shm": 0o600}


@pytest.mark.parametrize(
    ("setting", "file"),
    [("new/a b?#%é.db", "new/a b?#%é.db"), ("~/m.db", "m.db"), ("sqlite:///m.db", "m.db"), (":memory:", None)],
)
async def test_a_store_is_where_its_setting_says(setting, file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    async with Memory.open(setting, embedder="off") as memory:
        await memory.remember(ANA, "Keeps bees")
        assert [hit.record.text for hit in await memory.recall(ANA, "bees")] == ["Keeps bees"]
        await memory.erase(ANA)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == ([tmp_path / file] if file else [])


@pytest.mark.parametrize("setting", ["mysql://ana:hunter2@127.0.0.1/x", "host=127.0.0.1 password=hunter2"])
async def test_a_connection_string_is_not_taken_for_a_file_name(setting, tmp_path):
    with pytest.raises(ConfigError) as refusal:
        await Memory.open(setting).__aenter__()
    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


async def test_what_is_not_this_versions_store_is_refused_untouched():
    Path("notes.txt").write_text("Not a database. " * 50)
    sql("CREATE TABLE orders (id)", "shop.db")
    async with open_store("newer.db"):
        pass
    sql("PRAGMA user_version = 99", "newer.db")
    for name, cause in (("notes.txt", "not a Dormio store"), ("shop.db", "another program's"), ("newer.db", "newer")):
        before = Path(name).read_bytes()
        with pytest.raises(StoreError, match=f"{name}.*{cause}"):
            await open_store(name).__aenter__()
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize(("path", "cause"), [(".", "is a folder"), ("file/memory.db", "cannot be opened")])
async def test_a_path_that_cannot_be_a_file_is_named(path, cause):
    Path("file").touch()
    with pytest.raises(StoreError, match=cause):
        await open_store(path).__aenter__()


async def test_asking_for_the_schemas_version_creates_nothing(tmp_path):
    assert await open_store("new/memory.db").schema() == (0, 2)
    assert list(tmp_path.iterdir()) == []
    async with open_store():
        assert await open_store().schema() == (2, 2)


async def test_many_handles_can_create_one_store_at_once():
    async def create(number):
        async with open_store() as store:
            await put(store, ANA, [Record(text=f"note {number}")])

    await asyncio.gather(*map(create, range(8)))
    assert sql("SELECT count(*) FROM records") == [(8,)]


async def test_a_write_that_waits_for_a_lock_holds_up_neither_reads_nor_the_event_loop():
    async with open_store() as store:
        with closing(sqlite3.connect("memory.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            write = asyncio.create_task(put(store, ANA, [Record(text="Waits")]))
            await asyncio.sleep(0.01)
            assert await store.find([ANA], Query()) == []
            assert not write.done()
        assert await write == await store.find([ANA], Query())


async def test_a_write_gives_up_on_a_lock_that_is_kept_too_long():
    async with open_store(timeout=0.05) as store:
        with closing(sqlite3.connect("memory.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreError, match="locked for too long"):
                await put(store, ANA, [Record(text="Waits")])


@pytest.mark.parametrize(("count", "text"), [(1, "note " * 20_000), (3000, "note")], ids=["large", "many"])
async def test_a_long_read_is_left_to_a_thread(count, text, monkeypatch):
    threads, parse = set(), Record.model_validate_json
    async with open_store() as store:
        await store.apply(ANA, Batch(put=[(Record(text=text), None) for _ in range(count)]))
        monkeypatch.setattr(Record, "model_validate_json", lambda body: threads.add(current_thread()) or parse(body))
        assert len(await store.find([ANA], Query())) == count
    assert current_thread() not in threads


@pytest.mark.parametrize("how", ["erase", "purge"])
async def test_wiped_text_is_in_no_byte_even_after_pages_were_shuffled(how):
    chance, vector = random.Random(0), np.full((1, 8), 0.123456, np.float32)

    def draft(word):
        return Record(text=f"{word}{chance.randrange(999)} " + "pad " * chance.randrange(60), label=word)

    async with open_store() as store, open_store() as other:
        secret, others = [], []
        for _ in range(30):
            secret += await put(store, ANA, [draft("zebrafish") for _ in range(10)], vector.repeat(10, 0))
            others += await put(store, BEN, [draft("zebra") for _ in range(10)])
            await store.apply(BEN, Batch(delete=[others.pop(chance.randrange(len(others))) for _ in range(5)]))
        await store.apply(ANA, Batch(link=[Edge(source=secret[0].id, relation="is", target="zebrafish")]))
        await store.state.put(ANA, "notes", "key", "zebrafish", about=[secret[0].id])
        assert await other.matching([BEN], {"pad": 1}, Query(), 1)
        assert b"zebrafish" in on_disk()
        assert vector.tobytes() in on_disk()
        if how == "erase":
            await store.erase(ANA)
        else:
            await store.apply(ANA, Batch(delete=secret, purge=[record.id for record in secret]))
        assert b"zebrafish" not in on_disk()
        assert vector.tobytes() not in on_disk()
        assert await other.find([BEN], Query()) == others


async def test_an_erasure_that_a_reader_holds_up_says_so_and_is_finished_at_the_next_opening():
    with closing(sqlite3.connect("memory.db", isolation_level=None)) as reader:
        async with open_store(timeout=0.1) as store:
            await put(store, ANA, [Record(text="zebrafish")])
            reader.executescript("BEGIN; SELECT * FROM records")
            with pytest.raises(StoreError, match="deleted, but traces may stay"):
                await store.erase(ANA)
            assert await store.find([ANA], Query()) == []
        reader.rollback()
        async with open_store():
            assert b"zebrafish" not in on_disk()


@pytest.mark.parametrize("cache_mb", [0, 0.5, 100])
async def test_search_is_exact_within_any_cache_budget(cache_mb, monkeypatch):
    monkeypatch.setattr("dormio_sqlite.vectors.BLOCK_ROWS", 32)
    monkeypatch.setattr("dormio_sqlite.search._GROUP", 2)
    chance = np.random.default_rng(0)
    held = {Scope.of(user=number): {} for number in range(3)}
    async with open_store(cache_mb=cache_mb) as store:
        for size in (300, 1, 1, 5, 70):
            for scope, own in held.items():
                vectors = chance.standard_normal((size, 512), np.float32)
                records = await put(store, scope, [Record(text="note") for _ in vectors], vectors)
                own.update((record.id, (record, vector)) for record, vector in zip(records, vectors, strict=True))
                await store.apply(scope, Batch(delete=[own.pop(id)[0] for id in list(own)[:: 10 * size]]))
                exact = sorted(own, key=lambda id, own=own: -own[id][1] @ vectors[0])
                found = await store.nearest([scope], vectors[0], "model", Query(), 9)
                assert [match.id for match in found] == exact[:9]
    async with open_store(cache_mb=cache_mb) as store:
        tracemalloc.start()
        for scope in held:
            await store.nearest([scope], vectors[0], "model", Query(), 9)
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert kept / 2**20 < cache_mb + 0.2


async def test_vectors_too_many_for_the_cache_are_held_coarsely_and_still_scored_exactly(monkeypatch):
    vectors = np.random.default_rng(0).standard_normal((400, 512), np.float32)
    async with open_store(cache_mb=0.3) as store:
        await put(store, ANA, [Record(text="note") for _ in vectors], vectors)
        await store.nearest([ANA], vectors[0], "model", Query(), 9)
        monkeypatch.setattr("dormio_sqlite.vectors.Block", None)  # so none can be read again
        found = await store.nearest([ANA], vectors[1], "model", Query(), 9)
    assert [match.score for match in found] == pytest.approx(sorted(vectors @ vectors[1])[::-1][:9], rel=1e-5)


async def test_vectors_of_another_length_under_the_same_name_are_refused():
    async with open_store() as store:
        await put(store, ANA, [Record(text="note")], np.ones((1, 4)))
        assert await store.nearest([ANA], np.ones(4), "model", Query(), 1)
        with pytest.raises(StoreError, match="8 dimensions"):
            await store.nearest([ANA], np.ones(8), "model", Query(), 1)


async def test_expired_state_is_swept_by_later_writes():
    async with open_store() as store:
        for key in "abc":
            await store.state.put(ANA, "notes", key, 1, ttl=0.01)
        await asyncio.sleep(0.05)
        await store.state.put(BEN, "notes", "d", 1)
    assert sql("SELECT key FROM state") == [("d",)]


@pytest.mark.parametrize(
    "setting",
    [
        '"postgresql://ana:hunter2@db/app"',
        "jdbc:postgresql://db/app?password=hunter2",
        "DATABASE_URL=postgresql://ana:hunter2@db/app",
        "port=5432 password=hunter2",
        "Server=db;Password=hunter2",
    ],
)
async def test_a_mistyped_connection_string_does_not_become_a_file(setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(ConfigError) as refusal:
        async with Memory.open(store=setting, embedder="off"):
            pass
    assert "hunter2" not in str(refusal.value)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("setting", ["data/user=ana/memory.db", "C://data/memory.db", "my memory.db"])
def test_an_unusual_path_is_still_a_file(setting):
    assert SQLite(Settings()).accepts(setting)
