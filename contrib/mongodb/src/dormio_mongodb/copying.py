"""Brings one scope's mirror up to date. It compares states and replays no events, so nothing can be missed."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from pymongo import ReplaceOne
from pymongo.asynchronous.collection import AsyncCollection
from pymongo.asynchronous.database import AsyncDatabase

from dormio import Edge, Host, Query, Record, Scope, stable_id

Document = dict[str, Any]

PAGE = 500
_EVERYTHING = Query(history=True, hidden=True)
_NODE_FIELDS = {"text", "scope", "layer", "kind", "label", "key", "subject", "source", "speaker", "conversation"}
_NODE_FIELDS |= {"at", "until", "importance", "confidence", "pinned", "archived"}


async def copy_scope(host: Host[Any], database: AsyncDatabase[Document], scope: Scope) -> None:
    """`scopes` lists every scope that may have documents, with the revision that they are known to have reached."""
    async with host.state.lock(scope, "copy"):
        # Listed before anything is read, so that an erasure either finds this scope or has happened already.
        listed = {"$set": {"lineage": list(scope.lineage), "complete": False}}
        mark = await database.scopes.find_one_and_update({"_id": scope}, listed, upsert=True) or {}
        [head] = await host.store.heads([scope])
        since = mark.get("revision", 0) if mark.get("revision", 0) <= head.revision else 0

        async for records in _pages(host, scope, since):
            await _write(database.nodes, list(map(_node, records)))
        if not (since and mark.get("complete") and mark.get("removals") == head.removals):
            kept = {stable_id(scope, record.id) async for records in _pages(host, scope, 0) for record in records}
            held = {node["_id"] async for node in database.nodes.find({"scope": scope}, {"_id": 1})}
            await _delete(database.nodes, list(held - kept))
        has_edges = await _copy_edges(host, database, scope)

        if has_edges or await database.nodes.find_one({"scope": scope}, {"_id": 1}):
            reached = {"revision": head.revision, "removals": head.removals, "complete": True}
            await database.scopes.update_one({"_id": scope}, {"$set": reached})
        else:
            await database.scopes.delete_one({"_id": scope})


async def _pages(host: Host[Any], scope: Scope, since: int) -> AsyncIterator[list[Record]]:
    query = _EVERYTHING.replace(order="version", limit=PAGE)
    while records := await host.memory.find(scope, query.replace(since=since), inherited=False):
        since = records[-1].version
        yield records


async def _copy_edges(host: Host[Any], database: AsyncDatabase[Document], scope: Scope) -> bool:
    edges = {stable_id(scope, edge.id): edge for edge in await host.memory.edges(scope, inherited=False)}
    held = {edge["_id"]: edge.get("digest") async for edge in database.edges.find({"scope": scope}, {"digest": 1})}
    await _delete(database.edges, list(held.keys() - edges.keys()))
    changed = [edge for id, edge in edges.items() if held.get(id) != _digest(edge)]
    for start in range(0, len(changed), PAGE):
        page = changed[start : start + PAGE]
        ends = await host.memory.find(
            scope, _EVERYTHING.replace(ids=tuple({i for e in page for i in (e.source, e.target)}))
        )
        # An end may be an ancestor's record; of two with one id, the nearer counts.
        nodes = {end.id: stable_id(end.scope, end.id) for end in sorted(ends, key=lambda end: len(end.scope))}
        await _write(database.edges, [_edge(edge, nodes) for edge in page])
    return bool(edges)


def _node(record: Record) -> Document:
    types = record.metadata.get("types")
    return record.model_dump(include=_NODE_FIELDS) | {
        "_id": stable_id(record.scope, record.id),
        "record_id": record.id,
        "types": list(map(str, types)) if isinstance(types, list) else [],
    }


def _edge(edge: Edge, nodes: dict[str, str]) -> Document:
    return edge.model_dump(include={"scope", "relation", "weight", "pending", "at"}) | {
        "_id": stable_id(edge.scope, edge.id),
        "source": nodes.get(edge.source),
        "target": nodes.get(edge.target),
        "digest": _digest(edge),
    }


def _digest(edge: Edge) -> str:
    return stable_id(edge.weight, edge.pending, edge.at)


async def _write(collection: AsyncCollection[Document], documents: list[Document]) -> None:
    await collection.bulk_write([ReplaceOne({"_id": each["_id"]}, each, upsert=True) for each in documents])


async def _delete(collection: AsyncCollection[Document], ids: list[str]) -> None:
    for start in range(0, len(ids), PAGE):
        await collection.delete_many({"_id": {"$in": ids[start : start + PAGE]}})
