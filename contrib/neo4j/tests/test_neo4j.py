"""Runs on ArcadeDB, or on the Neo4j at DORMIO_TEST_NEO4J (with DORMIO_TEST_NEO4J_PASSWORD), which must be empty."""

import asyncio
import importlib.util
import os
import socket
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from neo4j import GraphDatabase
from neo4j.exceptions import DriverError, Neo4jError

import dormio_neo4j
from dormio import Changes, Edge, Memory, PluginError, Record
from dormio.testing import assert_admitted

ANA, BO = "org:a/user:ana", "org:a/user:bo"
PASSWORD = "only-for-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ask(settings, query):
    driver = GraphDatabase.driver(settings["url"], auth=(settings["user"], settings["password"]))
    with driver, driver.session(database="neo4j") as session:
        return session.run(query).values()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The settings that reach it."""
    if url := os.environ.get("DORMIO_TEST_NEO4J"):
        settings = {"url": url, "user": "neo4j", "password": os.environ["DORMIO_TEST_NEO4J_PASSWORD"]}
        assert ask(settings, "MATCH (n) RETURN count(n)") == [[0]], "these tests delete what the database holds"
        yield settings
        return
    if not (package := importlib.util.find_spec("arcadedb_embedded")):
        (pytest.fail if os.environ.get("DORMIO_TEST_NO_SKIPS") else pytest.skip)("no Bolt server; see .ci/neo4j")
    home, port = Path(package.origin).parent, free_port()
    options = {
        "server.rootPath": ".",
        "server.rootPassword": PASSWORD,
        "server.defaultDatabases": "neo4j[]",
        "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "server.httpIncomingHost": "127.0.0.1",
        "server.httpIncomingPort": free_port(),
        "bolt.host": "127.0.0.1",
        "bolt.port": port,
    }
    command = [
        home / "jre/bin/java",
        "-Xmx512m",
        "-Duser.timezone=UTC",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        home / "jars/*",
    ]
    command += [
        *(f"-Darcadedb.{name}={value}" for name, value in options.items()),
        "com.arcadedb.server.ArcadeDBServer",
    ]
    process = subprocess.Popen(
        command, cwd=tmp_path_factory.mktemp("bolt"), stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    settings = {"url": f"bolt://127.0.0.1:{port}", "user": "root", "password": PASSWORD}
    try:
        while True:
            assert process.poll() is None
            with suppress(DriverError, Neo4jError):
                ask(settings, "MATCH (n) RETURN count(n)")
                break
            time.sleep(0.3)
        yield settings
    finally:
        process.kill()
        process.wait()


class Line:
    """Carries connections to the server, and can be cut."""

    def __init__(self, url):
        self.to, self.port, self.open = urlsplit(url), free_port(), set()

    async def connect(self):
        self.listener = await asyncio.start_server(self.carry, "127.0.0.1", self.port)

    def cut(self):
        self.listener.close()
        for writer in self.open:
            writer.close()

    async def carry(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection(self.to.hostname, self.to.port or 7687)
        self.open |= {writer, far_writer}

        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))


@pytest.fixture
async def line(server):
    await (line := Line(server["url"])).connect()
    yield line
    line.cut()
    ask(server, "MATCH (n) DETACH DELETE n")


@pytest.fixture
def mirrored(server, line, monkeypatch):
    # A slow machine must not run out these limits.
    monkeypatch.setattr("dormio_graph_export.mirror.CLOSE_SECONDS", 240)
    monkeypatch.setattr("dormio.hosting.observers.OBSERVER_SECONDS", 240)
    config = {"plugins": {"neo4j": server | {"url": f"bolt://127.0.0.1:{line.port}"}}}
    return lambda: Memory.open("memory.db", embedder="off", plugins=[dormio_neo4j], config=config)


def texts(server):
    return sorted(text for [text] in ask(server, "MATCH (n:Memory) RETURN n.text"))


def links(server):
    return sorted(ask(server, "MATCH (a)-[r]->(b) RETURN a.text, type(r), b.text, r.weight"))


async def eventually(read, expected):
    deadline = time.monotonic() + 120
    while (found := await asyncio.to_thread(read)) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    assert found == expected


@pytest.mark.parametrize("settings", [{}, {"url": "http://graph.invalid"}, {"url": "neo4j://me:hunter2@graph.invalid"}])
def test_it_needs_a_bolt_url_with_no_password_in_it(settings):
    assert_admitted(dormio_neo4j, url="neo4j+s://graph.invalid")
    with pytest.raises(PluginError, match="url") as refused:
        assert_admitted(dormio_neo4j, **settings)
    assert "hunter2" not in str(refused.value)


async def test_nodes_and_relationships_follow_the_memory(mirrored, server):
    edge, when = Edge(source="me", relation="works at", target="acme"), datetime(2024, 3, 1, 9, tzinfo=UTC)
    pending = Edge(source="me", relation="knows", target="nobody")
    async with mirrored() as memory:
        await memory.commit("org:a", Changes(add=[Record(id="acme", text="Acme", kind="entity", at=when)]))
        for scope, name in ((ANA, "Ana"), (BO, "Bo")):
            await memory.commit(scope, Changes(add=[Record(id="me", text=name)], link=[edge, pending]))
        await eventually(lambda: links(server), [[name, "WORKS_AT", "Acme", edge.weight] for name in ("Ana", "Bo")])
        [[scope, at]] = ask(server, "MATCH (n:Entity) RETURN n.scope, n.at")
        assert (scope, at.to_native().replace(tzinfo=UTC)) == ("org:a", when)  # ArcadeDB keeps no zone
        await memory.update(ANA, "me", text="Ana Lind")
        await memory.commit(ANA, Changes(unlink=[edge]))
        await memory.forget(BO, "me")
    assert (texts(server), links(server)) == (["Acme", "Ana", "Ana Lind"], [])  # with its history


async def test_a_record_that_changes_its_kind_changes_its_label_and_keeps_its_edges(mirrored, server):
    edge = Edge(source="a", relation="is", target="a")
    async with mirrored() as memory:
        [record] = (await memory.commit(ANA, Changes(add=[Record(id="a", text="Acme")], link=[edge]))).added
        await eventually(lambda: len(links(server)), 1)
        await memory.commit(ANA, Changes(update=[record.replace(kind="entity")]))
    assert [sorted(labels) for [labels] in ask(server, "MATCH (n)-[:IS]->(n) RETURN labels(n)")] == [
        ["Entity", "Memory"]
    ]


async def test_text_and_relations_stay_text(mirrored, server):
    text = '\'}) DETACH DELETE n // "$rows" \\ Zoë 😀'
    edge = Edge(source="a", relation="x`]->(b) DELETE b //", target="a")
    async with mirrored() as memory:
        await memory.commit(ANA, Changes(add=[Record(id="a", text=text)], link=[edge]))
    assert links(server) == [[text, "X_B_DELETE_B", text, edge.weight]]


async def test_an_erasure_is_done_when_erase_returns_and_spares_the_others(mirrored, server):
    async with mirrored() as memory:
        await memory.commit("org:a", Changes(add=[Record(id=name, text=name) for name in "xy"]))
        facts = [Record(text=f"Fact {n}") for n in range(501)]
        await memory.commit(ANA, Changes(add=facts, link=[Edge(source="x", relation="owes", target="y")]))
        await eventually(lambda: (len(texts(server)), len(links(server))), (503, 1))
        await memory.erase(ANA)
        assert (texts(server), links(server)) == (["x", "y"], [])
    assert ask(server, "MATCH (m:MirroredScope) RETURN m.scope") == [["org:a"]]


async def test_it_catches_up_after_an_outage_erasures_included(mirrored, server, line, caplog):
    async with mirrored() as memory:
        await memory.remember(ANA, "To be erased")
        old = await memory.remember(BO, "To be forgotten")
        await eventually(lambda: len(texts(server)), 2)
        line.cut()
        await memory.remember(BO, "Written in the dark")
        await memory.forget(BO, old.id)
        await memory.erase(ANA)
        assert len(texts(server)) == 2 and "has not reached the neo4j mirror" in caplog.text
        await line.connect()
        await eventually(lambda: texts(server), ["Written in the dark"])
    assert server["password"] not in caplog.text


async def test_it_catches_up_on_what_a_process_without_it_did(mirrored, server):
    async with Memory.open("memory.db", embedder="off") as plain:
        await plain.remember(ANA, "Old")
        async with mirrored():
            await eventually(lambda: texts(server), ["Old"])
        await plain.erase(ANA)
        await plain.remember(ANA, "New")
    async with mirrored():
        await eventually(lambda: texts(server), ["New"])
