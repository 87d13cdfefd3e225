import asyncio
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest
from pymongo import MongoClient

import dormio_mongodb
from dormio import Changes, Edge, Memory, PluginError, Record
from dormio.testing import assert_admitted

ANA, BO = "org:a/user:ana", "org:a/user:bo"


class Server:
    """A MongoDB of the tests' own, reached through a socket file in its folder."""

    def __init__(self, program, folder):
        self.program, self.folder, self.socket = program, folder, Path(folder, "mongo.sock")
        self.url = f"mongodb://{quote(str(self.socket), safe='')}"

    def start(self):
        command = [self.program, "--dbpath", self.folder, "--bind_ip", str(self.socket), "--nounixsocket"]
        self.process = subprocess.Popen([*command, "--wiredTigerCacheSizeGB", "0.25"], stdout=subprocess.DEVNULL)
        with MongoClient(self.url, serverSelectionTimeoutMS=120_000) as client:
            client.admin.command("ping")

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="module")
def server():
    if not (program := os.environ.get("DORMIO_TEST_MONGOD") or shutil.which("mongod")):
        (pytest.fail if os.environ.get("DORMIO_TEST_NO_SKIPS") else pytest.skip)("no mongod; see .ci/mongodb")
    with tempfile.TemporaryDirectory() as folder:
        server = Server(program, folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture
def database(server):
    with MongoClient(server.url) as client:
        yield client[uuid.uuid4().hex]


@pytest.fixture
def parts(tmp_path):
    return {"store": str(tmp_path / "memory.db"), "embedder": "off"}


@pytest.fixture
async def memory(parts):
    async with Memory.open(**parts) as memory:
        yield memory


@pytest.fixture
def mirrored(parts, server, database, monkeypatch):
    # A slow machine must not run out these limits; an outage is noticed by the driver's own.
    monkeypatch.setattr("dormio_graph_export.mirror.CLOSE_SECONDS", 240)
    monkeypatch.setattr("dormio.hosting.observers.OBSERVER_SECONDS", 240)
    config = {"plugins": {"mongodb": {"url": server.url, "database": database.name}}}
    return lambda: Memory.open(**parts, plugins=[dormio_mongodb], config=config)


def texts(database):
    return sorted(node["text"] for node in database.nodes.find())


async def eventually(holds):
    deadline = time.monotonic() + 240
    while not await asyncio.to_thread(holds):
        assert time.monotonic() < deadline
        await asyncio.sleep(0.1)


def test_it_needs_a_url():
    assert_admitted(dormio_mongodb, url="mongodb://mongo.invalid")
    with pytest.raises(PluginError, match="url"):
        assert_admitted(dormio_mongodb)


async def test_nodes_and_edges_follow_the_memory(mirrored, database):
    edge = Edge(source="me", relation="WORKS_AT", target="acme")
    async with mirrored() as memory:
        await memory.commit("org:a", Changes(add=[Record(id="acme", text="Acme", kind="entity")]))
        for scope in (ANA, BO):
            await memory.commit(scope, Changes(add=[Record(id="me", text=f"$ {scope[-2:]}\0")], link=[edge]))
        await eventually(lambda: database.edges.count_documents({}) == 2 and len(texts(database)) == 3)
        names = {node["_id"]: node["text"] for node in database.nodes.find()}
        assert {(names[e["source"]], names[e["target"]]) for e in database.edges.find()} == {
            ("$ na\0", "Acme"),
            ("$ bo\0", "Acme"),
        }
        await memory.update(ANA, "me", text="Ana")
        await memory.commit(ANA, Changes(unlink=[edge]))
        await memory.forget(BO, "me")
    assert (texts(database), database.edges.count_documents({})) == (["$ na\0", "Acme", "Ana"], 0)  # with its history


async def test_an_erasure_is_done_when_erase_returns_and_spares_the_others(mirrored, database):
    async with mirrored() as memory:
        await memory.commit(ANA, Changes(add=[Record(text=f"Fact {n}") for n in range(1001)]))
        await memory.remember("org:ab", "Stays")
        await eventually(lambda: len(texts(database)) == 1002)
        await memory.remember(BO, "Just written")
        await memory.erase("org:a")
        assert texts(database) == ["Stays"]
    assert (texts(database), database.scopes.distinct("_id")) == (["Stays"], ["org:ab"])


async def test_it_catches_up_after_an_outage_erasures_included(mirrored, database, server):
    async with mirrored() as memory:
        await memory.remember(ANA, "To be erased")
        old = await memory.remember(BO, "To be forgotten")
        await eventually(lambda: len(texts(database)) == 2)
        await asyncio.to_thread(server.stop)
        try:
            await memory.remember(BO, "Written in the dark")
            await memory.forget(BO, old.id)
            await memory.erase(ANA)
        finally:
            await asyncio.to_thread(server.start)
        await eventually(lambda: texts(database) == ["Written in the dark"])


async def test_it_catches_up_on_what_other_processes_did(mirrored, database, memory):
    await memory.remember(ANA, "Old")
    async with mirrored():
        await eventually(lambda: texts(database) == ["Old"])
    await memory.erase(ANA)
    await memory.remember(ANA, "New")
    async with mirrored():
        await eventually(lambda: texts(database) == ["New"])
