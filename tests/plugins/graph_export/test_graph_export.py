import asyncio
import csv
import io

import networkx
import pytest
from tests.plugins.commands.running import dormio

from dormio import Changes, Edge, Record
from dormio_graph_export import write_graphml, write_neo4j

AWKWARD = '=1+1 <b>&"花生",\r\n]]> \\" \x00'


@pytest.fixture
async def graph(memory):
    acme = Record(id="acme", text="Acme", kind="entity", metadata={"types": ["company", "client"]})
    await memory.commit("org:a", Changes(add=[acme]))
    for user in ("ana", "bo"):
        links = [Edge(source="me", relation="works at", target="acme", weight=0.5)]
        await memory.commit(
            f"org:a/user:{user}", Changes(add=[Record(id="me", text=user, label="PROFILE")], link=links)
        )
    waiting = Edge(source="odd", relation=";", target="Nobody")
    await memory.commit("org:a/user:bo", Changes(add=[Record(id="odd", text=AWKWARD)], link=[waiting]))
    await memory.remember("org:ab", "Another tenant")
    return memory


async def graphml(memory, scope):
    await write_graphml(memory, scope, stream := io.StringIO())
    return networkx.parse_graphml(stream.getvalue())


async def test_graphml_holds_every_node_and_edge_with_its_text_intact(graph):
    read = await graphml(graph, "org:a")
    text = dict(read.nodes(data="text"))
    awkward = AWKWARD.replace("\0", "\ufffd")
    assert sorted(text.values()) == sorted(["Acme", "ana", "bo", awkward, "Nobody"])
    assert {(text[a], data["relation"], data["weight"], text[b]) for a, b, data in read.edges(data=True)} == {
        ("ana", "works at", 0.5, "Acme"),
        ("bo", "works at", 0.5, "Acme"),
        (awkward, ";", 1.0, "Nobody"),
    }
    ana = next(data for _, data in read.nodes(data=True) if data["text"] == "ana")
    assert (ana["label"], ana["record_label"], ana["importance"], ana["pinned"]) == ("ana", "PROFILE", 0.5, False)


async def test_an_end_outside_the_export_is_a_placeholder(graph):
    read = await graphml(graph, "org:a/user:ana")
    assert sorted((data["kind"], data["text"]) for _, data in read.nodes(data=True)) == [
        ("fact", "ana"),
        ("unresolved", "acme"),
    ]


async def test_an_empty_scope_is_an_empty_graph(memory):
    assert len(await graphml(memory, "user:new")) == 0


async def test_neo4j_files_have_unique_ids_closed_edges_and_no_formulas(graph, tmp_path):
    await write_neo4j(graph, "org:a", tmp_path / "out")
    nodes, edges = (
        list(csv.DictReader(io.StringIO((tmp_path / "out" / name).read_bytes().decode(), newline="")))
        for name in ("nodes.csv", "relationships.csv")
    )
    by_id = {node["id:ID"]: node for node in nodes}
    assert len(by_id) == len(nodes) == 5
    assert {(by_id[e[":START_ID"]]["text"], e[":TYPE"], by_id[e[":END_ID"]][":LABEL"]) for e in edges} == {
        ("ana", "WORKS_AT", "Memory;Entity"),
        ("bo", "WORKS_AT", "Memory;Entity"),
        ("'" + AWKWARD.replace("\0", "\ufffd"), "RELATED", "Memory;Unresolved"),
    }


async def test_the_export_command_writes_both_formats(graph, store, tmp_path):
    def export(*arguments):
        return asyncio.to_thread(dormio, "export", "--store", store, "--scope", "org:a", "--format", *arguments)

    assert len(networkx.parse_graphml((await export("graphml")).out)) == 5
    assert (await export("neo4j", "-o", "csv")).code == 0
    assert sorted(path.name for path in (tmp_path / "csv").iterdir()) == ["nodes.csv", "relationships.csv"]
    assert "--output" in (await export("neo4j")).err
