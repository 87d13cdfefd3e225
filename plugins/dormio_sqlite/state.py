"""State: JSON values by scope, namespace and key."""

import json
import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from dormio import ConflictError, Entry, Fence, InputError, Scope
from dormio_sqlite.database import Database
from dormio_sqlite.sql import NO_LIMIT, SQL, listed
from dormio_sqlite.writing import check_fence

_SWEPT_PER_PUT = 16
"""Each put removes more expired entries than it can add, so they never pile up."""
_LONGEST_TTL = 1e11
_BRIEF_CHARACTERS = 20_000


class SQLiteState:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, scope: Scope, namespace: str, key: str) -> Entry | None:
        def get(db: Connection) -> Entry | None:
            row = db.execute(SQL["get_state"], _address(scope, namespace, key)).fetchone()
            return Entry(scope, key, json.loads(row[1]), row[0]) if row else None

        return await self._database.read(get, brief=True)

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

        def put(db: Connection) -> int:
            check_fence(db, fence)
            if expect is not None:
                found = db.execute(SQL["get_state"], _address(scope, namespace, key)).fetchone()
                if expect != (found[0] if found else 0):
                    raise ConflictError(f'state in "{namespace}" of {scope} was changed by another write')
            db.execute(SQL["sweep_state"], (_now(), _SWEPT_PER_PUT))
            expires_at = None if ttl is None else _now() + int(min(ttl, _LONGEST_TTL) * 1e6)
            row = (scope, namespace, key, expires_at, content, listed(about) if about else None, encoded)
            return db.execute(SQL["put_state"], row).lastrowid or 0

        return await self._database.write(put, brief=len(encoded) < _BRIEF_CHARACTERS)

    async def delete(self, scope: Scope, namespace: str, key: str, *, expect: int | None = None) -> bool:
        def delete(db: Connection) -> bool:
            return db.execute(SQL["delete_state"], _address(scope, namespace, key) | {"expect": expect}).rowcount > 0

        return await self._database.write(delete, brief=True)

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
        # Of two bounds on one side, SQLite seeks by the first, so the cursor leads.
        conditions = [] if after is None else ["key < :after" if reverse else "key > :after"]
        conditions.append("key >= :prefix AND key < :prefix || x'f5'")
        if scope is not None:
            conditions.append("scope = :scope")
        statement = SQL["scan_state"].format(conditions=" AND ".join(conditions), direction="DESC" if reverse else "")
        values = {"scope": scope, "namespace": namespace, "prefix": prefix, "after": after}

        def scan(db: Connection) -> list[Entry]:
            rows = db.execute(statement, values | {"now": _now(), "limit": NO_LIMIT if limit is None else limit})
            return [Entry(path, key, json.loads(value), version) for path, key, value, version in rows.fetchall()]

        return await self._database.read(scan)


def _address(scope: Scope, namespace: str, key: str) -> dict[str, Any]:
    return {"scope": scope, "namespace": namespace, "key": key, "now": _now()}


def _now() -> int:
    return time.time_ns() // 1000
