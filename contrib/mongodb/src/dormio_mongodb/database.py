"""The mirror as three collections: `nodes`, `edges`, and the marks in `scopes`."""

from __future__ import annotations

from typing import Any, Self

from pymongo import AsyncMongoClient, ReplaceOne
from pymongo.errors import PyMongoError

from dormio import ConfigError, Scope
from dormio_mongodb.settings import Settings

Document = dict[str, Any]


class Collections:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def __aenter__(self) -> Self:
        try:
            self._client = AsyncMongoClient[Document](
                self._settings.url.get_secret_value(), serverSelectionTimeoutMS=2000, socketTimeoutMS=30_000
            )
        except (PyMongoError, ValueError):
            raise ConfigError('plugin "mongodb": "url" is not a valid MongoDB connection string') from None
        self._database = self._client[self._settings.database]
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._client.close()

    async def prepare(self) -> None:
        for collection, field in (("nodes", "scope"), ("edges", "scope"), ("edges", "source"), ("scopes", "lineage")):
            await self._database[collection].create_index(field)

    async def marks(self, under: Scope | None = None) -> dict[str, Document]:
        return {mark["_id"]: mark async for mark in self._database.scopes.find({"lineage": under} if under else {})}

    async def mark(self, scope: Scope, fields: Document) -> Document:
        return await self._database.scopes.find_one_and_update({"_id": scope}, {"$set": fields}, upsert=True) or {}

    async def unmark(self, scope: Scope) -> None:
        await self._database.scopes.delete_one({"_id": scope})

    async def node_ids(self, scope: Scope, limit: int | None = None) -> set[str]:
        return {node["_id"] async for node in self._database.nodes.find({"scope": scope}, {"_id": 1}, limit=limit or 0)}

    async def write_nodes(self, nodes: list[Document]) -> None:
        await self._database.nodes.bulk_write(list(map(_upsert, nodes)))

    async def delete_nodes(self, ids: list[str]) -> None:
        await self._database.nodes.delete_many({"_id": {"$in": ids}})

    async def edge_digests(self, scope: Scope) -> dict[str, str]:
        edges = self._database.edges.find({"scope": scope}, {"digest": 1})
        return {edge["_id"]: edge.get("digest", "") async for edge in edges}

    async def write_edges(self, scope: Scope, edges: list[Document]) -> bool:
        await self._database.edges.bulk_write(list(map(_upsert, edges)))
        return True

    async def delete_edges(self, scope: Scope, ids: list[str]) -> None:
        await self._database.edges.delete_many({"_id": {"$in": ids}})


def _upsert(fields: Document) -> ReplaceOne[Document]:
    document = {"_id" if name == "id" else name: value for name, value in fields.items()}
    return ReplaceOne({"_id": document["_id"]}, document, upsert=True)
