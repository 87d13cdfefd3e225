import asyncio
import json

import pytest

import dormio_sre
from dormio import Agent
from dormio.testing import ScriptedModel, WordEmbedder, calls

asyncpg = pytest.importorskip("asyncpg")


async def test_a_blocked_query_is_shown_with_its_blocker_and_without_its_values(postgres_store, monkeypatch):
    monkeypatch.setattr("dormio_sre.postgres.SECONDS", 50)
    holder, waiter = await asyncpg.connect(postgres_store), await asyncpg.connect(postgres_store)
    await holder.execute("SELECT pg_advisory_lock(7)")
    waiting = asyncio.create_task(waiter.execute("SELECT 'ana@example.com', $$secret$$, pg_advisory_lock(7)"))
    while not await holder.fetchval("SELECT pg_blocking_pids($1)", waiter.get_server_pid()):
        await asyncio.sleep(0.01)
    pids = holder.get_server_pid(), waiter.get_server_pid()

    model = ScriptedModel(calls(("postgres_activity", {"slower_than_seconds": 0})), "OK")
    config = {"plugins": {"sre": {"postgres_url": postgres_store}}}
    async with Agent(model, plugins=[dormio_sre], config=config, embedder=WordEmbedder()) as agent:
        await agent.run("Why is the database slow?", scope="team:ops")
    await holder.close()
    await waiting
    await waiter.close()

    report = json.loads(model.requests[-1][-1].text)
    [slow] = [query for query in report["slow_queries"] if query["pid"] == pids[1]]
    assert (slow["blocked_by"], slow["query"]) == ([pids[0]], "SELECT '?', '?', pg_advisory_lock(7)")
    assert report["connections"]["idle"] >= 1
