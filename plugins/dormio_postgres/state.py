"""State: JSON values by scope, namespace and key. Expiry goes by the server's clock, which all replicas share."""

import json
import time
from collections.abc import Sequence
from typing import Any

from dormio import Entry, Fence, InputError, Scope
from dormio_postgres.database import Database
from dormio_postgres.sql import Arguments, address, fence_json

_SWEEP_EVERY = 600
_LONGEST_TTL = 1e11


class PostgresState:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_sweep = 0.0

    async def get(self, scope: Scope, namespace: str, key: str) -> Entry | None:
        rows = await self._database.read(self._database.sql["get_state"], *address(scope), namespace, key)
        return Entry(scope, key, json.loads(rows[0]["value"]), rows[0]["version"]) if rows else None

    async def put(
        self,
        scope: Scope,
        namespace: str,
        key: str,
        value: Any,
        *,
        expect: int | None = None,
        ttl: float | None = None,
        content: bool = True,
        about: Sequence[str] = (),
        fence: Fence | None = None,
    ) -> int:
        try:
            encoded = json.dumps(value, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError):
            raise InputError(f'state in "{namespace}" must be made of JSON values') from None
        seconds = None if ttl is None else min(ttl, _LONGEST_TTL)
        entry = (namespace, key, encoded, expect, seconds, content, list(about) or None)
        sql = self._database.sql["put_state"]
        [row] = await self._database.write(sql, *address(scope), scope, fence_json(fence), *entry)
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY
            self._database.in_background("sweep", self._sweep, "remove expired state")
        return int(row[0])

    async def delete(self, scope: Scope, namespace: str, key: str, *, expect: int | None = None) -> bool:
        sql = self._database.sql["delete_state"]
        return bool(await self._database.write(sql, *address(scope), namespace, key, expect))

    async def scan(
        self,
        scope: Scope | None,
        namespace: str,
        *,
        prefix: str = "",
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Entry]:
        arguments = Arguments([limit])
        conditions = [f"namespace = {arguments.mark(namespace)}"]
        order = "key DESC" if reverse else "key"
        if scope is None:
            order += ", path"
        else:
            conditions.append("tenant = {} AND scope = {}".format(*map(arguments.mark, address(scope))))
        if prefix:
            conditions.append(arguments.starts_with("key", prefix))
        if after is not None:
            conditions.append(f"key {'<' if reverse else '>'} {arguments.mark(after)}")
        sql = self._database.sql["scan_state"].format(conditions=" AND ".join(conditions), order=order)
        rows = await self._database.read(sql, *arguments)
        return [Entry(path, key, json.loads(value), version) for path, key, value, version in rows]

    async def _sweep(self) -> None:
        for (tenant,) in await self._database.read(self._database.sql["tenants_to_sweep"]):
            await self._database.write(self._database.sql["sweep_state"], tenant)
