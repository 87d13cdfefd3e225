"""Applies `Query.where` above the store, so that it means the same on every store, and none has to know of it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from dormio.contracts.records import Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Match, Vectors
from dormio.contracts.where import Where
from dormio.hosting.standin import StandIn

T = TypeVar("T")

FIRST_READ = 200
GROWTH = 8
_EVERYTHING = Query(history=True, hidden=True)


class FilteredStore(StandIn):
    """It asks the store for more than is wanted, with no `where`, and keeps what passes."""

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]:
        if not query.where:
            return await self._store.find(scopes, query)
        where = Where.of(query.where)

        async def read(limit: int | None) -> list[Record]:
            return await self._store.find(scopes, query.replace(where=None, offset=0, limit=limit))

        if query.limit is None:
            return (await _passing(where, await read(None)))[query.offset :]
        found = await _first(query.offset + query.limit, read, lambda records: _passing(where, records))
        return found[query.offset :]

    async def matching(
        self, scopes: Sequence[Scope], terms: Mapping[str, float], query: Query, limit: int
    ) -> list[Match]:
        return await self._best(scopes, query, limit, lambda *rest: self._store.matching(scopes, terms, *rest))

    async def nearest(
        self, scopes: Sequence[Scope], vector: Vectors, model: str, query: Query, limit: int
    ) -> list[Match]:
        return await self._best(scopes, query, limit, lambda *rest: self._store.nearest(scopes, vector, model, *rest))

    async def _best(
        self, scopes: Sequence[Scope], query: Query, limit: int, search: Callable[[Query, int], Awaitable[list[Match]]]
    ) -> list[Match]:
        if not query.where:
            return await search(query, limit)
        where = Where.of(query.where)

        async def passing(matches: list[Match]) -> list[Match]:
            records = await self._store.find(scopes, _EVERYTHING.replace(ids=tuple({match.id for match in matches})))
            passed = {(record.scope, record.id) for record in await _passing(where, records)}
            return [match for match in matches if (match.scope, match.id) in passed]

        return await _first(limit, lambda size: search(query.replace(where=None), size), passing)


async def _passing(where: Where, records: list[Record]) -> list[Record]:
    return await asyncio.to_thread(lambda: [record for record in records if where.holds(record.metadata)])


async def _first(
    wanted: int, read: Callable[[int], Awaitable[list[T]]], passing: Callable[[list[T]], Awaitable[list[T]]]
) -> list[T]:
    """Each read starts from the top again, since pages would skip or repeat what is written between them."""
    size = max(FIRST_READ, 2 * wanted)
    while len(found := await passing(every := await read(size))) < wanted and len(every) >= size:
        size *= GROWTH
    return found[:wanted]
