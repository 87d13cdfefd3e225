"""Write a sample of each stored format: python -m tests.formats.write FOLDER

A release that changes a format adds a folder. The older folders never change.
"""

import asyncio
import gzip
import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tests.postgres_server import Postgres, program

from dormio import Agent, Changes, Edge
from dormio.testing import ScriptedModel, calls
from dormio_active_memory import ActiveMemories
from dormio_agents import Agents
from dormio_budgets import Budgets, Limits
from dormio_reminders import Reminders
from dormio_skills import Skills

ORG, ANA = "org:acme", "org:acme/user:ana"
CENTURY = 100 * 365


class Letters:
    """An embedder that owes nothing to Dormio, so that stored vectors keep their meaning."""

    name = "letters"

    async def embed(self, texts, *, query=False):
        return [[text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts]


def refund(amount: int):
    """Refund a payment."""
    return f"refunded {amount}"


def agent_on(store, *script, embedder=None):
    """State expires by the real clock, so the sample's is made to last."""
    kept = {"audit": {"keep_days": CENTURY}, "traces": {"keep_days": CENTURY}, "deep_sleep": {"history_days": CENTURY}}
    config = {
        "enable": ["budgets", "traces"],
        "interrupt_before_tools": ["refund"],
        "pause_timeout": CENTURY * 86400,
        "plugins": kept | {"reminders": {"timezone": "UTC"}},
    }
    now = datetime(2026, 1, 15, 9, tzinfo=UTC)
    model = ScriptedModel(*script)
    return Agent(model, tools=[refund], store=store, embedder=embedder or Letters(), config=config, clock=lambda: now)


async def fill(store):
    async with agent_on(store, "Noted.", calls(("refund", {"amount": 20}))) as agent:
        memory = agent.memory
        policy = await memory.remember(ORG, "Returns take 30 days", label="POLICY")
        await memory.remember(ANA, "Lives in Oslo", key="home_city", at="2023-01-01")
        await memory.remember(ANA, "Lives in Rome", key="home_city", at="2024-01-01")
        order = await memory.remember(ANA, "Ordered a kettle \0 水壶", metadata={"order": [1, {"paid": True}]})
        await memory.commit(ANA, Changes(link=[Edge(source=order.id, relation="UNDER", target=policy.id)]))
        draft = {"status": "draft", "steps": ["refund"]}
        skill = await memory.remember(ANA, "Refund it", layer="procedural", searchable=False, metadata=draft)
        await Skills(memory).approve(ANA, skill.id)
        await Reminders(memory).create(ANA, "Descale the kettle", due="2026-06-01T09:00:00Z")
        await ActiveMemories(memory).create(ANA, "Kitchen", content={"plan": "Buy tiles"})
        await Agents(agent).register(ORG, "clerk", prompt="Be brief.")
        await Budgets(memory).set_limits(ORG, Limits(daily_tokens=1_000_000))
        await agent.run("I am allergic to peanuts.", scope=ANA)
        await memory.sleep(ANA)
        await agent.run("Refund me", scope=ANA)
        return "".join([json.dumps(row) + "\n" async for row in memory.export(ORG)])


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "memory.db")
        (folder / "sqlite.jsonl").write_text(asyncio.run(fill(path)))
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    with Postgres() as server:
        (folder / "postgres.jsonl").write_text(asyncio.run(fill(server.url)))
        command = [program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", server.url]
        dump = subprocess.run(command, capture_output=True, check=True).stdout
    statements = b"".join(line for line in dump.splitlines(True) if not line.startswith((b"\\", b"SET transaction_")))
    (folder / "postgres.sql.gz").write_bytes(gzip.compress(statements, mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
