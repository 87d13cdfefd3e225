"""The `Store` protocol, on one SQLite file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from dormio import Batch, Edge, Head, Match, Query, Record, Scope, Vectors
from dormio.text.analysis import Analysed
from dormio_sqlite import Settings, analyses, reading, search, writing
from dormio_sqlite.database import Database
from dormio_sqlite.sql import SQL, listed
from dormio_sqlite.state import SQLiteState
from dormio_sqlite.vectors import VectorCache

_FEW = 8
_BRIEF_CHARACTERS = 4000


class SQLiteStore:
    def __init__(self, path: Path | None, settings: Settings) -> None:
        """With no path, the store is in memory and is lost when it is closed."""
        self.path = path
        self._database = Database(path, settings)
        self._cache = VectorCache(int(settings.cache_mb * 2**20))
        self.state = SQLiteState(self._database)

    async def __aenter__(self) -> Self:
        await self._database.open()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._database.close()
        self._cache.clear()

    async def schema(self) -> tuple[int, int]:
        return await self._database.schema()

    async def heads(self, scopes: Sequence[Scope]) -> list[Head]:
        def read(db: Connection) -> list[Any]:
            return db.execute(SQL["heads"], (listed(scopes),)).fetchall()

        rows = await self._database.read(read, brief=True)
        heads = {path: Head(*counters) for path, *counters in rows}
        return [heads.get(scope, Head()) for scope in scopes]

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]:
        return await self._database.read(lambda db: reading.find(db, scopes, query), brief=True)

    async def analysed(
        self, scope: Scope, query: Query, model: str | None, positions: Sequence[int] | None = None
    ) -> Analysed:
        return await self._database.read(lambda db: analyses.analysed(db, scope, query, model, positions))

    async def positions(self, scope: Scope, past: int) -> list[int]:
        [joined] = await self._database.read(lambda db: db.execute(SQL["positions"], (scope, past)).fetchone())
        return list(map(int, joined.split(","))) if joined else []

    async def matching(
        self, scopes: Sequence[Scope], terms: Mapping[str, float], query: Query, limit: int
    ) -> list[Match]:
        return await self._database.read(lambda db: search.matching(db, scopes, terms, query, limit))

    async def nearest(
        self, scopes: Sequence[Scope], vector: Vectors, model: str, query: Query, limit: int
    ) -> list[Match]:
        return await self._database.read(
            lambda db: search.nearest(db, self._cache, scopes, vector, model, query, limit)
        )

    async def vectors(self, scope: Scope, ids: Sequence[str], model: str) -> dict[str, Vectors]:
        return await self._database.read(lambda db: reading.vectors(db, scope, ids, model))

    async def edges(
        self,
        scopes: Sequence[Scope],
        *,
        touching: Sequence[str] | None = None,
        pending: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Edge]:
        return await self._database.read(
            lambda db: reading.edges(db, scopes, touching, pending, after, limit), brief=True
        )

    async def unindexed(self, scope: Scope, fragments: Sequence[str]) -> list[Record]:
        return await self._database.read(lambda db: reading.unindexed(db, scope, fragments))

    async def edges_from(self, scope: Scope, ids: Sequence[str]) -> list[Edge]:
        return await self._database.read(lambda db: reading.edges_from(db, scope, ids))

    async def apply(self, scope: Scope, batch: Batch) -> list[Record]:
        if not batch.purge:
            return await self._database.write(lambda db: writing.Writer(db, scope).apply(batch), brief=_is_small(batch))
        try:
            return await self._database.wipe(lambda db: writing.Writer(db, scope).apply(batch))
        finally:
            await self._database.read(self._cache.notice_wipes)

    async def unembedded(self, scope: Scope, model: str, since: int, limit: int) -> list[Record]:
        def read(db: Connection) -> list[Record]:
            rows = db.execute(SQL["unembedded"], {"path": scope, "model": model, "since": since, "limit": limit})
            return [Record.model_validate_json(body) for (body,) in rows.fetchall()]

        return await self._database.read(read, brief=True)

    async def attach(self, scope: Scope, model: str, vectors: Sequence[tuple[Record, Vectors]]) -> None:
        await self._database.write(lambda db: writing.attach(db, scope, model, vectors), brief=len(vectors) <= _FEW)

    async def scopes(self, under: Scope | None = None) -> list[Scope]:
        statement = SQL["all_scopes" if under is None else "scopes_under"]
        return await self._database.read(lambda db: [Scope(row[0]) for row in db.execute(statement, {"path": under})])

    async def erase(self, scope: Scope) -> dict[str, int]:
        try:
            return await self._database.wipe(lambda db: writing.erase(db, scope))
        finally:
            await self._database.read(self._cache.notice_wipes)


def _is_small(batch: Batch) -> bool:
    is_few = len(batch.put) + len(batch.link) + len(batch.unlink) <= _FEW and not batch.delete
    return is_few and sum(len(record.text) for record, _ in batch.put) <= _BRIEF_CHARACTERS
