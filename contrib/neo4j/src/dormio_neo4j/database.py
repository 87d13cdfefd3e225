"""The mirror as `Memory` nodes and their relationships, with the marks in `MirroredScope` nodes.

Labels and types cannot be parameters, so they are cut down to letters and digits. Every other value is a parameter.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Self

from neo4j import AsyncGraphDatabase
from neo4j.exceptions import DriverError

from dormio import ConfigError, Scope
from dormio_graph_export import neo4j_label, neo4j_type
from dormio_neo4j.settings import Settings

Fields = dict[str, Any]

CONNECT_SECONDS = 2
QUERY_SECONDS = 30

_SCHEMA = (
    "CREATE CONSTRAINT dormio_id IF NOT EXISTS FOR (n:Memory) REQUIRE n.id IS UNIQUE",
    "CREATE INDEX dormio_scope IF NOT EXISTS FOR (n:Memory) ON (n.scope)",
    "CREATE CONSTRAINT dormio_mark IF NOT EXISTS FOR (m:MirroredScope) REQUIRE m.scope IS UNIQUE",
)
# An index of relationships covers one type, so a scope's are reached from the nodes that they can start at.
_EDGES = "MATCH (n:Memory)-[r]->() WHERE n.scope IN $lineage AND r.scope = $scope"


class Graph:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def __aenter__(self) -> Self:
        url, user, password = self._settings.url, self._settings.user, self._settings.password
        try:
            self._driver = AsyncGraphDatabase.driver(
                url,
                auth=(user, password.get_secret_value()) if password else None,
                connection_timeout=CONNECT_SECONDS,
                notifications_min_severity="OFF",
            )
        except (DriverError, ValueError):
            raise ConfigError('plugin "neo4j": "url" is not an address such as neo4j://localhost:7687') from None
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._driver.close()

    async def prepare(self) -> None:
        for statement in _SCHEMA:
            await self._run(statement)

    async def marks(self, under: Scope | None = None) -> dict[str, Fields]:
        query = "MATCH (m:MirroredScope) WHERE $under IS NULL OR $under IN m.lineage RETURN properties(m)"
        return {mark["scope"]: mark for [mark] in await self._run(query, under=under)}

    async def mark(self, scope: Scope, fields: Fields) -> Fields:
        before = await self._run("MATCH (m:MirroredScope {scope: $scope}) RETURN properties(m)", scope=scope)
        await self._run("MERGE (m:MirroredScope {scope: $scope}) SET m += $fields", scope=scope, fields=fields)
        return dict(before[0][0]) if before else {}

    async def unmark(self, scope: Scope) -> None:
        await self._run("MATCH (m:MirroredScope {scope: $scope}) DETACH DELETE m", scope=scope)

    async def node_ids(self, scope: Scope, limit: int | None = None) -> set[str]:
        query = "MATCH (n:Memory {scope: $scope}) RETURN n.id" + (" LIMIT $limit" if limit else "")
        return {id for [id] in await self._run(query, scope=scope, limit=limit)}

    async def write_nodes(self, nodes: list[Fields]) -> None:
        """A record whose kind has changed becomes a new node, with the new label. Its edges are written next."""
        changed = "UNWIND $rows AS row MATCH (n:Memory {id: row.id}) WHERE n.kind <> row.kind DETACH DELETE n"
        await self._run(changed, rows=[{"id": node["id"], "kind": node["kind"]} for node in nodes])
        for label, rows in _grouped(nodes, lambda node: neo4j_label(node["kind"])).items():
            await self._run(f"UNWIND $rows AS row MERGE (n:Memory:`{label}` {{id: row.id}}) SET n = row", rows=rows)

    async def delete_nodes(self, ids: list[str]) -> None:
        await self._run("UNWIND $ids AS id MATCH (n:Memory {id: id}) DETACH DELETE n", ids=ids)

    async def edge_digests(self, scope: Scope) -> dict[str, str]:
        rows = await self._run(f"{_EDGES} RETURN r.id, r.digest", scope=scope, lineage=list(scope.lineage))
        return {row[0]: row[1] for row in rows}

    async def write_edges(self, scope: Scope, edges: list[Fields]) -> bool:
        """A relationship needs both its nodes, so an edge that is pending is left out."""
        whole, written = [edge for edge in edges if edge["source"] and edge["target"]], 0
        for type, group in _grouped(whole, lambda edge: neo4j_type(edge["relation"])).items():
            rows = [{"source": edge.pop("source"), "target": edge.pop("target"), "fields": edge} for edge in group]
            ends = "UNWIND $rows AS row MATCH (a:Memory {id: row.source}) MATCH (b:Memory {id: row.target})"
            query = f"{ends} MERGE (a)-[r:`{type}` {{id: row.fields.id}}]->(b) SET r = row.fields RETURN count(r)"
            written += (await self._run(query, rows=rows))[0][0]
        return written == len(whole)

    async def delete_edges(self, scope: Scope, ids: list[str]) -> None:
        await self._run(f"{_EDGES} AND r.id IN $ids DELETE r", scope=scope, lineage=list(scope.lineage), ids=ids)

    async def _run(self, query: str, **parameters: Any) -> list[list[Any]]:
        """One try: the mirror itself tries again, and an erasure should not wait for a server that is down."""
        async with (
            asyncio.timeout(QUERY_SECONDS),
            self._driver.session(database=self._settings.database) as session,
            await session.begin_transaction() as transaction,
        ):
            return await (await transaction.run(query, parameters)).values()


def _grouped(rows: Iterable[Fields], key: Callable[[Fields], str]) -> dict[str, list[Fields]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(dict(row))
    return groups
