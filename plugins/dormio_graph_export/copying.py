"""Brings one scope's mirror up to date. It compares states and replays no events, so nothing can be missed."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

from dormio import Edge, Host, Query, Record, Scope, stable_id
from dormio_graph_export.graph import NODE_FIELDS

Fields = dict[str, Any]
T = TypeVar("T")

PAGE = 500
_EVERYTHING = Query(history=True, hidden=True)


class MirrorDatabase(AbstractAsyncContextManager[Any], Protocol):
    """Where a mirror is kept. It is entered when memory opens, and must not need the server to be up then.

    Nodes and edges are dicts with an `id` that is unique across scopes. Every scope that may have any has a mark, with
    its `lineage`, whether its last copy was `complete`, and the `revision` and `removals` that it reached.
    """

    async def prepare(self) -> None:
        """Make the indexes, unless they exist."""

    async def marks(self, under: Scope | None = None) -> Mapping[str, Fields]:
        """Each scope's mark: all, or those whose lineage holds `under`."""

    async def mark(self, scope: Scope, fields: Fields) -> Fields:
        """Set these fields of a scope's mark, making it if need be, and return what it held before."""

    async def unmark(self, scope: Scope) -> None: ...

    async def node_ids(self, scope: Scope, limit: int | None = None) -> set[str]: ...

    async def write_nodes(self, nodes: list[Fields]) -> None: ...

    async def delete_nodes(self, ids: list[str]) -> None: ...

    async def edge_digests(self, scope: Scope) -> Mapping[str, str]: ...

    async def write_edges(self, scope: Scope, edges: list[Fields]) -> bool:
        """False if some must be written again later, since an ancestor's node at their end is not there yet."""

    async def delete_edges(self, scope: Scope, ids: list[str]) -> None: ...


async def copy_scope(host: Host[Any], database: MirrorDatabase, scope: Scope) -> None:
    async with host.state.lock(scope, "copy"):
        # Marked before anything is read, so that an erasure either finds this scope or has happened already.
        mark = await database.mark(scope, {"lineage": list(map(str, scope.lineage)), "complete": False})
        [head] = await host.store.heads([scope])
        since = mark.get("revision", 0) if mark.get("revision", 0) <= head.revision else 0

        async for records in _pages(host, scope, since):
            await database.write_nodes(list(map(_node, records)))
        if not (since and mark.get("complete") and mark.get("removals") == head.removals):
            kept = {stable_id(scope, record.id) async for records in _pages(host, scope, 0) for record in records}
            for ids in paged(list(await database.node_ids(scope) - kept)):
                await database.delete_nodes(ids)
        edges = {stable_id(scope, edge.id): edge for edge in await host.memory.edges(scope, inherited=False)}
        complete = await _copy_edges(host, database, scope, edges)

        if edges or await database.node_ids(scope, limit=1):
            await database.mark(scope, {"revision": head.revision, "removals": head.removals, "complete": complete})
        else:
            await database.unmark(scope)


def paged(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + PAGE] for start in range(0, len(items), PAGE))


async def _pages(host: Host[Any], scope: Scope, since: int) -> AsyncIterator[list[Record]]:
    query = _EVERYTHING.replace(order="version", limit=PAGE)
    while records := await host.memory.find(scope, query.replace(since=since), inherited=False):
        since = records[-1].version
        yield records


async def _copy_edges(host: Host[Any], database: MirrorDatabase, scope: Scope, edges: dict[str, Edge]) -> bool:
    held, complete = await database.edge_digests(scope), True
    for ids in paged(list(held.keys() - edges.keys())):
        await database.delete_edges(scope, ids)
    for page in paged([edge for id, edge in edges.items() if held.get(id) != _digest(edge)]):
        named = tuple({id for edge in page for id in (edge.source, edge.target)})
        ends = await host.memory.find(scope, _EVERYTHING.replace(ids=named))
        # An end may be an ancestor's record; of two with one id, the nearer counts.
        nodes = {end.id: stable_id(end.scope, end.id) for end in sorted(ends, key=lambda end: len(end.scope))}
        complete &= await database.write_edges(scope, [_edge(edge, nodes) for edge in page])
    return complete


def _node(record: Record) -> Fields:
    types = record.metadata.get("types")
    return record.model_dump(include=set(NODE_FIELDS)) | {
        "id": stable_id(record.scope, record.id),
        "record_id": record.id,
        "types": list(map(str, types)) if isinstance(types, list) else [],
    }


def _edge(edge: Edge, nodes: dict[str, str]) -> Fields:
    return edge.model_dump(include={"scope", "relation", "weight", "pending", "at"}) | {
        "id": stable_id(edge.scope, edge.id),
        "source": nodes.get(edge.source),
        "target": nodes.get(edge.target),
        "digest": _digest(edge),
    }


def _digest(edge: Edge) -> str:
    return stable_id(edge.weight, edge.pending, edge.at)
