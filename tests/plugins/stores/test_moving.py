"""Moving to another store or another embedder, and what replicas of one store share."""

import asyncio
import json
import subprocess
import sys

import pytest

from dormio import Agent, Changes, Edge, Memory, Query
from dormio.testing import ScriptedModel, WordEmbedder

ORG, ANA = "org:acme", "org:acme/user:ana"
EMBEDDER_PLUGIN = """
import os
from dormio import hookimpl
from dormio.testing import WordEmbedder

class Failing(WordEmbedder):
    left = int(os.environ.get("BATCHES", 100))

    async def embed(self, texts, *, query=False):
        self.left -= 1
        if self.left < 0:
            raise ConnectionError
        return await super().embed(texts)

class Opener:
    name = "narrow"
    def accepts(self, setting): return setting == "narrow"
    def open(self, setting): return Failing(16)

@hookimpl
def dormio_embedders():
    return [Opener()]
"""


def dormio(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "dormio", *arguments], capture_output=True, text=True, **options)


async def contents(store):
    async with Memory.open(store, embedder="off") as memory:
        hits = await memory.recall(ANA, "where does she live? Oslo or Rome", as_of="2023-06-01")
        return [line async for line in memory.export(ORG)], [hit.record.text for hit in hits]


async def test_a_tenant_moves_whole_from_sqlite_to_postgres_and_back(postgres_store, monkeypatch):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    async with Memory.open("first.db") as memory:
        await memory.remember(ORG, "Refund in three steps", layer="procedural", metadata={"steps": ["a\0", "😀"]})
        oslo = await memory.remember(ANA, "Lives in Oslo", key="home_city", at="2023-01-01")
        rome = await memory.remember(ANA, "Lives in Rome", key="home_city", at="2024-01-01")
        await memory.commit(ANA, Changes(link=[Edge(source=oslo.id, relation="before", target=rome.id)]))
        await memory.add_messages(f"{ANA}/device:1", [{"role": "user", "content": "I love jazz"}], conversation="c")
        await memory.remember("org:other", "Stays behind")
    for source, target in (("first.db", postgres_store), (postgres_store, "second.db")):
        exported = dormio("export", "--scope", ORG, "--store", source, check=True)
        dormio("import", "-", "--store", target, input=exported.stdout, check=True)
    lines, recalled = await contents("first.db")
    assert [line["type"] for line in lines].count("record") >= 4
    assert recalled == ["Lives in Oslo"]
    assert await contents(postgres_store) == await contents("second.db") == (lines, recalled)


@pytest.fixture
def narrow_embedder(tmp_path, monkeypatch):
    """An installed plugin with the embedder "narrow", which fails after BATCHES calls."""
    (tmp_path / "narrow.py").write_text(EMBEDDER_PLUGIN)
    (info := tmp_path / "narrow-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: narrow\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[dormio]\nnarrow = narrow\n")
    (tmp_path / "dormio.toml").write_text('enable = ["narrow"]')
    monkeypatch.syspath_prepend(tmp_path)


async def test_reembed_goes_on_from_where_it_failed(store, narrow_embedder, monkeypatch):
    async with Memory.open(store, embedder=WordEmbedder()) as memory:
        await memory.add_messages(ORG, [{"role": "assistant", "content": f"parcel {n}"} for n in range(300)])
        await memory.remember(ANA, "Keeps bees")
    command = ("reembed", "--embedder", "narrow", "--store", store, "--json")
    monkeypatch.setenv("BATCHES", "1")
    failed = dormio(*command)
    assert (failed.returncode, "the embedder failed" in failed.stderr) == (2, True)
    monkeypatch.delenv("BATCHES")
    resumed = dormio(*command, check=True)
    assert json.loads(resumed.stdout) == {"embedder": "words-16", "scopes": 2, "embedded": 301 - 256}
    assert '"embedder" setting' in resumed.stderr
    async with Memory.open(store, embedder=WordEmbedder(16)) as memory:
        assert [await memory.embed_missing(scope) for scope in (ORG, ANA)] == [0, 0]


async def test_turns_sent_to_two_replicas_at_once_are_all_kept_in_order(parts):
    def echo(request):
        return f"heard {request[-1].text.split()[-1]}"

    async with Agent(ScriptedModel(echo), **parts) as one, Agent(ScriptedModel(echo), **parts) as two:
        turns = (agent.run(f"word{n}", scope=ANA, conversation="c") for n, agent in enumerate([one, two] * 3))
        await asyncio.gather(*turns)
        said = [r.text for r in await one.memory.find(ANA, Query(kinds=("message",), conversation="c"))]
    assert sorted(said[::2]) == [f"word{n}" for n in range(6)]
    assert said[1::2] == [f"heard {word}" for word in said[::2]]
