"""The `Store` protocol, on Postgres."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Self, TypeVar

import numpy as np
from asyncpg import Pool

from dormio import Batch, ConflictError, Edge, Head, InputError, Match, Query, Record, Scope, Vectors
from dormio.text.analysis import Analysed
from dormio_postgres import Settings, migrations
from dormio_postgres.database import Database, Rows, Session
from dormio_postgres.filters import check_of, lookup_of
from dormio_postgres.rows import analysed_of, batch_json, edge_of, record_of, vectors_of
from dormio_postgres.sql import Arguments, address, by_tenant, fence_json, hashes, quoted
from dormio_postgres.state import PostgresState

T = TypeVar("T")

MAX_GRAPH_DIMENSIONS = 4000
"""pgvector indexes nothing wider, so wider vectors are always searched exactly."""
PAGE_PASSAGES = 8000
"""A bulk read stops once its records have this many passages."""
_FEW = 200
"""Up to this many items are converted on the event loop, which is quicker than handing them to a thread."""
_ORDERS = {
    "position": "position",
    "-position": "position DESC",
    "at": "at, position",
    "-at": "at DESC, position DESC",
    "version": "version",
}


class PostgresStore:
    def __init__(self, target: str | Pool, settings: Settings) -> None:
        self._settings = settings
        self._database = Database(target, settings)
        self.state = PostgresState(self._database)

    async def __aenter__(self) -> Self:
        await self._database.open()
        try:
            await migrations.prepare(self._database)
        except BaseException:
            await self._database.close()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._database.close()

    async def schema(self) -> tuple[int, int]:
        await self._database.open()
        try:
            return await migrations.versions(self._database)
        finally:
            await self._database.close()

    @property
    def _sql(self) -> dict[str, str]:
        return self._database.sql

    async def heads(self, scopes: Sequence[Scope]) -> list[Head]:
        heads = {
            path: Head(*counters)
            for tenant, own in by_tenant(scopes)
            for path, *counters in await self._database.read(self._sql["heads"], tenant, hashes(own))
        }
        return [heads.get(scope, Head()) for scope in scopes]

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]:
        # With several scopes, the offset can only be taken once their records are merged.
        skip = query.offset if len(set(scopes)) > 1 else 0
        page = (None if query.limit is None else query.limit + skip, query.offset - skip)
        rows = [
            (own[nth - 1], *row)
            for tenant, own in by_tenant(scopes)
            for nth, *row in await self._database.read(*self._finding(tenant, own, query, *page))
        ]

        def merge() -> list[Record]:
            records = sorted((record_of(*row) for row in rows), key=attrgetter("scope"))
            records.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
            return records[skip:][: query.limit]

        return await _convert(len(rows), merge)

    def _finding(self, tenant: int, scopes: list[Scope], query: Query, limit: int | None, offset: int) -> Arguments:
        """The statement, followed by its arguments."""
        arguments = Arguments([tenant, hashes(scopes), limit, offset])
        conditions = lookup_of(query, arguments, quoted(self._settings.schema_name))
        return Arguments([self._sql["find"].format(conditions=conditions, order=_ORDERS[query.order]), *arguments])

    async def analysed(
        self, scope: Scope, query: Query, model: str | None, positions: Sequence[int] | None = None
    ) -> Analysed:
        arguments = Arguments([*address(scope), query.limit, query.offset, model, PAGE_PASSAGES])
        if positions is None:
            conditions = lookup_of(query, arguments, quoted(self._settings.schema_name))
        else:
            conditions = f"position = ANY ({arguments.mark(positions)}) AND {check_of(query, arguments)}"
        sql = self._sql["analysed"].format(conditions=conditions, order=_ORDERS[query.order])
        rows = await self._database.read(sql, *arguments)
        return await _convert(len(rows), lambda: analysed_of(scope, rows, PAGE_PASSAGES))

    async def positions(self, scope: Scope, past: int) -> list[int]:
        [(positions,)] = await self._database.read(self._sql["positions"], *address(scope), past)
        return list(positions)

    async def matching(
        self, scopes: Sequence[Scope], terms: Mapping[str, float], query: Query, limit: int
    ) -> list[Match]:
        if not (scopes and terms and limit > 0):
            return []
        ordered = sorted(set(scopes))
        tenants = [tenant for tenant, _ in by_tenant(ordered)]
        arguments = Arguments([tenants, hashes(ordered), list(terms), list(terms.values()), limit])
        rows = await self._database.read(
            self._sql["matching"].format(conditions=check_of(query, arguments)), *arguments
        )
        return [Match(ordered[nth - 1], id, passage, score) for nth, id, passage, score in rows]

    async def nearest(
        self, scopes: Sequence[Scope], vector: Vectors, model: str, query: Query, limit: int
    ) -> list[Match]:
        if limit <= 0:
            return []
        numbers = np.ravel(vector).tolist()

        async def search(tenant: int, own: list[Scope], breadth: int | None) -> list[Match]:
            arguments = Arguments([tenant, hashes(own), model, numbers, breadth, limit])
            sql = self._sql["nearest"].format(conditions=check_of(query, arguments))
            matches: list[Match] = []
            for nth, size, has_graph, ids, passages, scores in await self._database.read(sql, *arguments):
                scope, passed = own[nth - 1], len(ids or ())
                if not has_graph:
                    self._consider_graph(scope, model, size, len(numbers))
                if breadth and passed < min(limit, size) and (has_graph or size > breadth):
                    matches += await search(tenant, [scope], None)
                elif passed:
                    matches += (Match(scope, *each) for each in zip(ids, passages, scores, strict=True))
            return matches

        # Most queries pass nearly every record, so a few more candidates than the limit are usually enough.
        breadth = min(limit + limit // 4 + 50, 2**31 - 1)
        found = [match for tenant, own in by_tenant(scopes) for match in await search(tenant, own, breadth)]
        return sorted(found, key=attrgetter("score", "scope"), reverse=True)[:limit]

    async def vectors(self, scope: Scope, ids: Sequence[str], model: str) -> dict[str, Vectors]:
        rows = await self._database.read(self._sql["vectors"], *address(scope), ids, model)
        return await _convert(len(rows), lambda: {id: vectors_of(passages) for id, passages in rows})

    async def edges(
        self,
        scopes: Sequence[Scope],
        *,
        touching: Sequence[str] | None = None,
        pending: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Edge]:
        conditions = {None: "true", True: "pending", False: "NOT pending"}[pending]
        sql = self._sql["edges" if touching is None else "edges_touching"].format(conditions=conditions)
        arguments = (after or "", limit) if touching is None else (after or "", limit, touching)
        rows = [
            (id, own[nth - 1], body)
            for tenant, own in by_tenant(scopes)
            for id, nth, body in await self._database.read(sql, tenant, hashes(own), *arguments)
        ]
        return await _convert(len(rows), lambda: [edge_of(scope, body) for _, scope, body in sorted(rows)[:limit]])

    async def unindexed(self, scope: Scope, fragments: Sequence[str]) -> list[Record]:
        patterns = [f"%{fragment}%" for fragment in fragments]
        rows = await self._database.read(self._sql["unindexed"], *address(scope), patterns)
        return await _convert(len(rows), lambda: [record_of(scope, *row) for row in rows])

    async def edges_from(self, scope: Scope, ids: Sequence[str]) -> list[Edge]:
        rows = await self._database.read(self._sql["edges_from"], *address(scope), ids)
        return await _convert(len(rows), lambda: [edge_of(scope, body) for (body,) in rows])

    async def apply(self, scope: Scope, batch: Batch) -> list[Record]:
        place = (*address(scope), scope, fence_json(batch.fence))
        size = len(batch.link) + sum(4 + len(record.text) // 200 for record, _ in batch.put)
        encoded = await _convert(size, lambda: batch_json(batch))

        async def check_and_apply(session: Session) -> Rows:
            await session.fetch(self._sql["lock_scope"], *place)
            for query in batch.absent:
                if query.limit != 0 and await session.fetch(*self._finding(place[0], [scope], query, 1, query.offset)):
                    raise ConflictError(f"another write to {scope} came first")
            return await session.fetch(self._sql["apply"], *place, encoded)

        if batch.absent:
            [row] = await self._database.run(lambda session: session.transact(lambda: check_and_apply(session)))
        else:
            [row] = await self._database.write(self._sql["apply"], *place, encoded)
        return [
            record.model_copy(update={"scope": str(scope), "position": position, "version": version})
            for (record, _), position, version in zip(batch.put, row[0][::2], row[0][1::2], strict=True)
        ]

    async def unembedded(self, scope: Scope, model: str, since: int, limit: int) -> list[Record]:
        rows = await self._database.read(self._sql["unembedded"], *address(scope), model, since, limit)
        return await _convert(len(rows), lambda: [record_of(scope, *row) for row in rows])

    async def attach(self, scope: Scope, model: str, vectors: Sequence[tuple[Record, Vectors]]) -> None:
        latest = list({record.id: (record, rows) for record, rows in vectors}.values())
        for start in range(0, len(latest), _FEW):
            records, blocks = zip(*latest[start : start + _FEW], strict=True)
            if any(block.ndim != 2 or block.shape[1] != blocks[0].shape[-1] for block in blocks):
                raise InputError("each record needs one row for each passage, and all rows the same length")
            matrix = np.concatenate(blocks)
            owners = [record.id for record in records], [record.version for record in records], [*map(len, blocks)]
            arguments = (*address(scope), model, *owners, matrix.shape[1], matrix.ravel().tolist())
            await self._database.write(self._sql["attach"], *arguments)

    def _consider_graph(self, scope: Scope, model: str, size: int, dimensions: int) -> None:
        """A search starts the build, and not a write, so that an import into a new scope never pays for the index."""

        async def build() -> None:
            await self._database.write(self._sql["build_graph"], *address(scope), model, dimensions, slow=True)

        if size > self._settings.exact_up_to and dimensions <= MAX_GRAPH_DIMENSIONS:
            # One at a time, so that builds never take the whole pool.
            self._database.in_background("graph", build, "index a large scope's vectors, so it is searched exactly")

    async def scopes(self, under: Scope | None = None) -> list[Scope]:
        if under is None:
            rows = await self._database.read(self._sql["all_scopes"])
        else:
            rows = await self._database.read(self._sql["scopes_under"], address(under).tenant, under)
        return [Scope(path) for (path,) in rows]

    async def erase(self, scope: Scope) -> dict[str, int]:
        [row] = await self._database.write(self._sql["erase"], *address(scope), scope, slow=True)
        return dict(zip(("scopes", "records", "edges"), row, strict=True))


async def _convert(items: int, work: Callable[[], T]) -> T:
    return work() if items <= _FEW else await asyncio.to_thread(work)
