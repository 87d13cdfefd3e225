"""Records as nodes, and the edges between them."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated

import networkx
from fastapi import APIRouter
from fastapi import Query as Parameter
from pydantic import BaseModel, Field

from dormio import Changes, Edge, Layer, NotFoundError, Query, Record, ScopeError
from dormio.text.telling import telling_start
from dormio_server.call import Admitted, Call
from dormio_server.paging import Body, Page, Paged

router = APIRouter(tags=["graph"])

MAX_EDGES = 20_000
MAX_PATHS = 100
MaxNodes = Annotated[int, Parameter(ge=1, le=5000)]


class Node(BaseModel):
    id: str
    scope: str
    layer: Layer
    kind: str
    label: str | None
    text: str
    """Its first 200 characters."""
    gist: str
    """The same, but a named speaker's message begins where they tell of themselves, past any greeting."""
    importance: float
    source: str
    speaker: str | None
    subject: str | None
    at: datetime


class Link(BaseModel):
    id: str
    scope: str
    source: str
    relation: str
    target: str
    weight: float
    pending: bool
    at: datetime


class NewEdge(Body):
    source: str
    relation: str = "RELATED_TO"
    target: str
    weight: float = Field(default=1, ge=0, le=1)


class Graph(BaseModel):
    nodes: list[Node]
    edges: list[Link]
    truncated: bool = False


class Cluster(BaseModel):
    hub: Node
    """Its best-connected node."""
    nodes: list[str]


@router.get("/graph")
async def get_graph(call: Admitted, max_nodes: MaxNodes = 2000) -> Graph:
    """The best-connected records, then the latest semantic ones, with the edges among them."""
    edges = await call.memory.edges(call.scope, limit=MAX_EDGES)
    linked = _network(edges)
    nodes = await _nodes(call, sorted(linked, key=lambda id: -linked.degree[id])[: max_nodes + 1])
    latest = await call.memory.find(call.scope, Query(layers=("semantic",), order="-at", limit=max_nodes + 1))
    nodes |= {record.id: _node(record) for record in latest}
    return _graph(list(nodes.values())[:max_nodes], edges, len(nodes) > max_nodes or len(edges) == MAX_EDGES)


@router.get("/graph/nodes/{id}/neighborhood")
async def get_neighborhood(
    call: Admitted, id: str, depth: Annotated[int, Parameter(ge=1, le=6)] = 1, max_nodes: MaxNodes = 500
) -> Graph:
    """The records within `depth` edges of this one, the nearest first."""
    centre = _node(await call.memory.get(call.scope, id))
    edges, truncated = await _around(call, id, depth)
    near = list(networkx.single_source_shortest_path_length(_network(edges, [id]), id))
    nodes = {id: centre} | await _nodes(call, near[:max_nodes])
    return _graph(list(nodes.values()), edges, truncated or len(near) > max_nodes)


@router.get("/graph/paths")
async def list_paths(
    call: Admitted, source: str, target: str, window: Paged, depth: Annotated[int, Parameter(ge=1, le=8)] = 6
) -> Page[Graph]:
    """The shortest paths between two records, along edges in either direction; each path's nodes are in order."""
    ends = {id: _node(await call.memory.get(call.scope, id)) for id in (source, target)}
    edges, _ = await _around(call, source, depth, until=target)
    nodes = await _nodes(call, _network(edges)) | ends
    network = _network(edges, ends).subgraph(nodes)
    if not networkx.has_path(network, source, target):
        return Page(items=[], next=None)
    page = window.of(list(islice(networkx.all_shortest_paths(network, source, target), MAX_PATHS)))
    return Page(items=[_graph([nodes[id] for id in path], edges) for path in page.items], next=page.next)


@router.get("/graph/clusters")
async def list_clusters(call: Admitted, window: Paged) -> Page[Cluster]:
    """Groups of closely linked records, by the Louvain method, the largest first."""
    network = _network(await call.memory.edges(call.scope, limit=MAX_EDGES))
    nodes = await _nodes(call, network)
    network.remove_nodes_from([id for id in network if id not in nodes])
    groups = await asyncio.to_thread(networkx.community.louvain_communities, network, weight=None, seed=0)
    members = sorted((sorted(group) for group in groups if len(group) > 1), key=lambda ids: (-len(ids), ids))
    return window.of([Cluster(hub=nodes[max(ids, key=lambda id: network.degree[id])], nodes=ids) for ids in members])


@router.get("/edges")
async def list_edges(call: Admitted, window: Paged, node: str | None = None) -> Page[Link]:
    """All edges, or those that touch one record."""
    edges = await call.memory.edges(call.scope, [node] if node else None, after=window.cursor, limit=window.limit + 1)
    return window.fetched([_link(edge) for edge in edges], lambda link: link.id)


@router.post("/edges", status_code=201)
async def add_edge(call: Admitted, body: NewEdge) -> Link:
    for end in (body.source, body.target):
        await call.memory.get(call.scope, end)
    edge = Edge(**body.model_dump(), scope=call.scope)
    committed = await call.memory.commit(call.scope, Changes(link=[edge], reason="link"))
    return _link(next(iter(committed.linked), edge))


@router.delete("/edges/{id}", status_code=204)
async def delete_edge(call: Admitted, id: str) -> None:
    # Edges are listed by id, so this one comes first after its own prefix.
    following = await call.memory.edges(call.scope, after=id[:-1], limit=len(call.scope.lineage) + 16)
    if not (edges := [edge for edge in following if edge.id == id]):
        raise NotFoundError("no edge has that id")
    if not (own := [edge for edge in edges if edge.scope == call.scope]):
        raise ScopeError(f'that edge belongs to "{edges[0].scope}", and only that scope can change it')
    await call.memory.commit(call.scope, Changes(unlink=own, reason="unlink"))


async def _around(call: Call, start: str, depth: int, until: str | None = None) -> tuple[list[Edge], bool]:
    """The edges within `depth` steps, and whether there were too many to read."""
    edges: dict[str, Edge] = {}
    seen, frontier = {start}, [start]
    for _ in range(depth):
        found = [edge for edge in await call.memory.edges(call.scope, frontier, limit=MAX_EDGES) if not edge.pending]
        edges |= {edge.id: edge for edge in found}
        frontier = list({end for edge in found for end in (edge.source, edge.target)} - seen)
        seen.update(frontier)
        if not frontier or until in seen or len(edges) >= MAX_EDGES:
            break
    return list(edges.values()), len(edges) >= MAX_EDGES


def _network(edges: Iterable[Edge], nodes: Iterable[str] = ()) -> "networkx.Graph[str]":
    network: networkx.Graph[str] = networkx.Graph()
    network.add_nodes_from(nodes)
    network.add_edges_from((edge.source, edge.target) for edge in edges if not edge.pending)
    return network


async def _nodes(call: Call, ids: Iterable[str]) -> dict[str, Node]:
    """Those of the records that are current and visible, in the order given."""
    ids = tuple(ids)
    found = {record.id: record for record in await call.memory.find(call.scope, Query(ids=ids))}
    return {id: _node(found[id]) for id in ids if id in found}


def _graph(nodes: list[Node], edges: Sequence[Edge], truncated: bool = False) -> Graph:
    ids = {node.id for node in nodes}
    links = [_link(edge) for edge in edges if edge.source in ids and edge.target in ids]
    return Graph(nodes=nodes, edges=links, truncated=truncated)


def _node(record: Record) -> Node:
    start = telling_start(record.text) if record.speaker and record.kind == "message" else None
    gist = f"…{record.text[start : start + 199]}" if start else record.text[:200]
    return Node.model_validate(record.__dict__ | {"text": record.text[:200], "gist": gist})


def _link(edge: Edge) -> Link:
    return Link.model_validate(edge, from_attributes=True)
