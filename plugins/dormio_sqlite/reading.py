"""Records and edges, looked up by their fields."""

from collections.abc import Sequence
from operator import attrgetter
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from dormio import Edge, Query, Record, Vectors
from dormio_sqlite.filters import filter_of, index_for
from dormio_sqlite.sql import NO_LIMIT, SQL, listed

ORDERS = {
    "position": "position",
    "-position": "position DESC",
    "at": "at, position",
    "-at": "at DESC, position DESC",
    "version": "version",
}


class KnownScope(NamedTuple):
    number: int
    path: str
    passages: int
    length: int
    dropped_vectors: int


def known_scopes(db: Connection, scopes: Sequence[str]) -> list[KnownScope]:
    """Those of the scopes that were ever written to, sorted."""
    return [KnownScope(*row) for row in db.execute(SQL["known_scopes"], (listed(scopes),))]


def find(db: Connection, scopes: Sequence[str], query: Query) -> list[Record]:
    known = known_scopes(db, scopes)
    conditions, values = filter_of(query)
    statement = SQL["find"].format(index=index_for(query), conditions=conditions, order=ORDERS[query.order])
    # With several scopes, the offset can only be taken once their records are merged.
    skip = query.offset if len(known) > 1 else 0
    values |= {"offset": query.offset - skip, "limit": NO_LIMIT if query.limit is None else query.limit + skip}
    records = [
        Record.model_validate_json(body)
        for scope in known
        for (body,) in db.execute(statement, values | {"scope": scope.number}).fetchall()
    ]
    if len(known) > 1:
        records.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
    return records[skip:][: query.limit]


def vectors(db: Connection, scope: str, ids: Sequence[str], model: str) -> dict[str, Vectors]:
    rows = db.execute(SQL["vectors_of"], (scope, listed(ids), model)).fetchall()
    return {id: np.frombuffer(data, "<f4").reshape(passages, -1).copy() for id, passages, data in rows}


def edges(
    db: Connection,
    scopes: Sequence[str],
    touching: Sequence[str] | None,
    pending: bool | None,
    after: str | None,
    limit: int | None,
) -> list[Edge]:
    conditions = "" if pending is None else f"AND pending = {pending:d}"
    statement = SQL["edges" if touching is None else "edges_touching"].format(conditions=conditions)
    values = {"ids": listed(touching or ()), "after": after or "", "limit": NO_LIMIT if limit is None else limit}
    rows = [
        (id, path, body)
        for path in set(scopes)
        for id, body in db.execute(statement, values | {"path": path}).fetchall()
    ]
    return [Edge.model_validate_json(body) for _, _, body in sorted(rows)[:limit]]


def unindexed(db: Connection, scope: str, fragments: Sequence[str]) -> list[Record]:
    statement = SQL["unindexed"].format(conditions=" OR ".join(["body LIKE ?"] * len(fragments)))
    rows = db.execute(statement, (scope, *(f"%{fragment}%" for fragment in fragments))).fetchall()
    return [Record.model_validate_json(body) for (body,) in rows]


def edges_from(db: Connection, scope: str, ids: Sequence[str]) -> list[Edge]:
    return [
        Edge.model_validate_json(body) for (body,) in db.execute(SQL["edges_from"], (scope, listed(ids))).fetchall()
    ]
