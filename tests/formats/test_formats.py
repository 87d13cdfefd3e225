"""What each earlier version stored still opens, whole."""

import gzip
import json
from pathlib import Path

import asyncpg
import pytest
from tests.formats.write import ANA, ORG, agent_on

from dormio_active_memory import ActiveMemories
from dormio_agents import Agents
from dormio_audit import Audit
from dormio_budgets import Budgets
from dormio_deep_sleep import Runs
from dormio_importers import import_file
from dormio_reminders import Reminders
from dormio_skills import Skills
from dormio_traces import Traces

VERSIONS = ["1", "2"]


@pytest.fixture(params=VERSIONS)
def folder(request):
    return Path(__file__).parent / request.param


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def blank(kind, request, tmp_path):
    return tmp_path / "old.db" if kind == "sqlite" else request.getfixturevalue("empty_database")


@pytest.fixture
async def old(folder, kind, blank):
    if kind == "sqlite":
        blank.write_bytes(gzip.decompress((folder / "sqlite.db.gz").read_bytes()))
    else:
        connection = await asyncpg.connect(blank)
        await connection.execute(gzip.decompress((folder / "postgres.sql.gz").read_bytes()).decode())
        await connection.close()
    return blank


async def assert_holds(memory, export):
    """Every row of the export, with every field that it had then."""
    then = [json.loads(line) for line in export.read_text().splitlines()][1:]
    now = [row async for row in memory.export(ORG)][1:]
    assert [{name: row[name] for name in old} for row, old in zip(now, then, strict=True)] == then


async def test_an_old_store_keeps_its_memory_and_its_indexes(old, folder, kind):
    async with agent_on(old) as agent:
        await assert_holds(agent.memory, folder / f"{kind}.jsonl")
        assert await agent.memory.embed_missing(ANA) == 0
    async with agent_on(old, embedder="off") as agent:
        for query, found in (("living", "Lives in Rome"), ("水壶", "kettle"), ("returning", "30 days")):
            assert found in (await agent.memory.recall(ANA, query))[0].record.text


async def test_an_old_store_keeps_its_plugins_state_and_its_paused_turn(old):
    async with agent_on(old, "Done.") as agent:
        memory = agent.memory
        assert [skill.status for skill in await Skills(memory).list(ANA)] == ["approved"]
        assert [reminder.due.month for reminder in await Reminders(memory).list(ANA)] == [6]
        assert [notes.sections["plan"].content for notes in await ActiveMemories(memory).list(ANA)] == ["Buy tiles"]
        assert (await Agents(agent).get(ANA, "clerk")).prompt == "Be brief."
        assert (await Budgets(memory).limits(ORG)).daily_tokens == 1_000_000
        assert (await Budgets(memory).usage(ORG)).today.calls == 2
        assert [trace.status for trace in await Traces(memory).recent(ANA)] == ["paused", "done"]
        assert (await Audit(memory).entries(ORG))[-1].action == "remember"
        [run] = await Runs(memory).list(ANA)
        assert (await Runs(memory).undo(ANA, run.run)).reverted
        [pause] = await agent.pauses(ANA)
        assert (await agent.resume(pause.token, "approve", scope=ANA)).text == "Done."
        assert "refunded 20" in [record.text for record in await memory.find(ANA)]


async def test_an_old_export_imports_whole(folder, store):
    async with agent_on(store) as agent:
        await import_file(agent.memory, ORG, folder / "sqlite.jsonl")
        await assert_holds(agent.memory, folder / "sqlite.jsonl")
