"""A scope's first recall reads what the store keeps of each record, and answers as a later one does."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

import dormio_postgres.store
import dormio_sqlite.analyses
import dormio_sqlite.store
from dormio import Changes, Memory, Record
from dormio.text import analysis
from dormio_hybrid import loading

ANA = "user:ana"
NOW = datetime(2026, 3, 1, tzinfo=UTC)
LINES = (
    "I live in Oslo.",
    "I moved to Rome last week.",
    "My name is Anita.",
    "Where did you paddle the kayak?",
    "Down the Douro with Bo, in June 2024.",
    "Which ferry is late?",
    "The otter took my paddle, can you believe it?",
    "Thanks!",
    "A storm kept the ferry in port. " * 40,
)
QUERIES = ("Where do I live?", "When did Anita paddle?", "ferry in a storm", "What happened in June 2024?", "otter")


async def answers(memory):
    return [
        (
            json.dumps([hit.model_dump(mode="json") for hit in await memory.recall(ANA, query)]),
            await memory.context(ANA, query),
        )
        for query in QUERIES
    ]


async def live_through(memory, steps):
    """Add, edit and delete, with a recall after each step so that the index follows them one by one."""
    chance = random.Random(0)
    for step in range(steps):
        role, name = chance.choice([("user", "Ana"), ("user", "Bo"), ("assistant", None)])
        message = {"role": role, "name": name, "content": f"{chance.choice(LINES)} No. {step}"}
        place = {"conversation": chance.choice("ab"), "timestamp": (NOW - timedelta(hours=steps - step)).isoformat()}
        await memory.add_messages(ANA, [message | place])
        record = chance.choice(await memory.find(ANA))
        if step % 7 == 3:
            await memory.commit(ANA, Changes(update=[record.replace(text=chance.choice(LINES))]))
        elif step % 7 == 5:
            await memory.commit(ANA, Changes(update=[record.replace(importance=0.9)]))
        elif step % 14 == 6:
            await memory.commit(ANA, Changes(delete=[record]))
        await memory.flush()
        await memory.recall(ANA, "kayak")


async def test_a_cold_answer_is_the_warm_one_however_it_is_loaded(parts, monkeypatch):
    parts = parts | {"clock": lambda: NOW}
    async with Memory.open(**parts) as memory:
        await live_through(memory, 40)
        warm = await answers(memory)
    assert all(json.loads(hits) for hits, _ in warm)

    async def cold():
        async with Memory.open(**parts) as memory:
            return await answers(memory)

    assert await cold() == warm
    with monkeypatch.context() as another_store:
        another_store.delattr(dormio_sqlite.store.SQLiteStore, "analysed")
        another_store.delattr(dormio_postgres.store.PostgresStore, "analysed")
        assert await cold() == warm
    monkeypatch.setattr(dormio_sqlite.analyses, "PAGE_BYTES", 1)
    monkeypatch.setattr(dormio_postgres.store, "PAGE_PASSAGES", 5)
    assert await cold() == warm
    monkeypatch.setattr(loading, "PAGE", 3)
    assert await cold() == warm


async def test_a_first_recall_analyses_no_record_and_builds_only_the_likely_ones(memory, parts, monkeypatch):
    await memory.commit(ANA, Changes(add=[Record(text=f"Parcel {n} went astray", kind="note") for n in range(300)]))
    await memory.flush()
    built, build = [], Record.model_validate_json
    monkeypatch.setattr(analysis.Analyser, "analyse", lambda *_: pytest.fail("a record was analysed again"))
    monkeypatch.setattr(Record, "model_validate_json", lambda body: built.append(body) or build(body))
    async with Memory.open(**parts) as cold:
        assert (await cold.recall(ANA, "parcel 17"))[0].record.text == "Parcel 17 went astray"
    assert 0 < len(built) < 50


async def test_a_store_that_wraps_a_built_in_one_is_read_through_its_own_find(tmp_path):
    class Capitals:
        def __init__(self, store):
            self._store = store

        def __getattr__(self, name):
            return getattr(self._store, name)

        async def find(self, scopes, query):
            return [record.replace(text=record.text.upper()) for record in await self._store.find(scopes, query)]

    async with Memory.open(tmp_path / "memory.db", embedder="off") as memory:
        await memory.remember(ANA, "The otter took my paddle")
    async with (
        dormio_sqlite.store.SQLiteStore(tmp_path / "memory.db", dormio_sqlite.Settings()) as inner,
        Memory.open(Capitals(inner), embedder="off") as memory,
    ):
        assert [hit.record.text for hit in await memory.recall(ANA, "otter")] == ["THE OTTER TOOK MY PADDLE"]
