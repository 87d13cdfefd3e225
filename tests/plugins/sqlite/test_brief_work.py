"""Work on a few rows runs on the event loop, and must never hold it up."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from tests.plugins.sqlite.test_file import ANA, open_store


async def test_a_small_write_that_meets_a_lock_lets_the_loop_go_on_and_is_not_overtaken():
    async with open_store() as store:
        await store.state.put(ANA, "n", "k", "first")
        with closing(sqlite3.connect("memory.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            waiting = asyncio.create_task(store.state.put(ANA, "n", "k", "second"))
            await asyncio.sleep(0.01)
            assert (await store.state.get(ANA, "n", "k")).value == "first"
            assert not waiting.done()
            other.execute("COMMIT")
            await store.state.put(ANA, "n", "k", "third")
        await waiting
        assert (await store.state.get(ANA, "n", "k")).value == "third"


@pytest.mark.parametrize("call", ["get", "delete"])
async def test_a_run_of_small_calls_lets_other_tasks_go_on(call):
    async with open_store() as store:
        await store.state.put(ANA, "n", "k", 0)
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(5):
            await getattr(store.state, call)(ANA, "n", "k")
        assert other.done()
