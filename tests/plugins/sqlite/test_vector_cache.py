import sqlite3
from contextlib import closing

from dormio.testing.stores_base import ANA, MODEL, put, put_embedded
from dormio_sqlite import Settings, SQLite
from dormio_sqlite.reading import known_scopes
from dormio_sqlite.vectors import VectorCache


async def test_a_slow_read_does_not_leave_a_dropped_vector_in_the_cache(tmp_path):
    path, cache = tmp_path / "memory.db", VectorCache(2**20)

    def vectors(db):
        [scope] = known_scopes(db, [ANA])
        return sum(len(block.slots) for blocks in cache.blocks(db, scope, MODEL, 3) for block in blocks)

    async with SQLite(Settings()).open(path) as store:
        [record] = await put_embedded(store, ANA, a=0)
        with closing(sqlite3.connect(path)) as slow, closing(sqlite3.connect(path)) as fresh:
            slow.execute("BEGIN")
            known_scopes(slow, [ANA])
            await put(store, ANA, record.replace(text="edited"))
            assert [vectors(fresh), vectors(slow), vectors(fresh)] == [0, 1, 0]
