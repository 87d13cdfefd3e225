"""Records in bulk with their analyses, and the migration that gives analyses to the records of an older file."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from dormio import Passage, Query, Record, Scope
from dormio.text import passages_of
from dormio.text.analysis import Analysed, analysis_of
from dormio_sqlite.filters import filter_of, index_for
from dormio_sqlite.reading import ORDERS, known_scopes
from dormio_sqlite.sql import NO_LIMIT, SQL, listed
from dormio_sqlite.writing import Writer

Transact = Callable[[Callable[[Connection], Any]], Any]

PAGE_BYTES = 4_000_000
"""Reading stops once the records' JSON comes to this much."""
MIGRATED_AT_ONCE = 500
_FETCHED_AT_ONCE = 20
_AT_POSITIONS = "position IN (SELECT value FROM json_each(:positions))"
_NO_ANALYSES = "(SELECT NULL AS record, NULL AS analysis)"


def analysed(db: Connection, path: Scope, query: Query, model: str | None, positions: Sequence[int] | None) -> Analysed:
    conditions, values = filter_of(query)
    (version,) = db.execute("PRAGMA user_version").fetchone()
    statement = SQL["analysed"].format(
        analyses="analyses" if version > 1 else _NO_ANALYSES,  # a read-only file is not migrated
        index=index_for(query),
        conditions=conditions if positions is None else f"{conditions} AND {_AT_POSITIONS}",
        order=ORDERS[query.order],
    )
    values |= {"model": model, "positions": listed(positions or ()), "offset": query.offset}
    values["limit"] = NO_LIMIT if query.limit is None else query.limit
    rows, size = list[Any](), 0
    for scope in known_scopes(db, [path]):
        with _small_cache(db), closing(db.execute(statement, values | {"scope": scope.number})) as cursor:
            while size < PAGE_BYTES and (more := cursor.fetchmany(_FETCHED_AT_ONCE)):
                rows += more
                size += sum([len(row[2]) for row in more])
    ids, places, bodies, kept, counts, blobs = zip(*rows, strict=True) if rows else [()] * 6
    analyses = [each or analysis_of(Record.model_validate_json(body)) for each, body in zip(kept, bodies, strict=True)]
    vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(sum(counts), -1 if any(counts) else 0)
    return Analysed(ids, places, bodies, analyses, counts, vectors, size >= PAGE_BYTES)


@contextmanager
def _small_cache(db: Connection) -> Iterator[None]:
    """Each page is read once, and fresh memory to keep it in costs more than the reading."""
    (size,) = db.execute("PRAGMA cache_size").fetchone()
    db.execute("PRAGMA cache_size = 100")
    try:
        yield
    finally:
        db.execute(f"PRAGMA cache_size = {size}")


class _Reading(NamedTuple):
    number: int
    record: Record
    analysis: bytes
    passages: list[Passage] | None
    """If their terms are not those in the index."""


def analyse_all(read: Transact, write: Transact) -> None:
    """In short transactions, so that a crash loses little, and another process can do the same meanwhile."""
    past = 0
    while rows := read(partial(_unanalysed, past=past)):
        write(partial(_keep, readings=[_read(*row) for row in rows]))
        past = rows[-1][0]


def _unanalysed(db: Connection, past: int) -> list[Any]:
    return db.execute(SQL["unanalysed"], (past, MIGRATED_AT_ONCE)).fetchall()


def _read(number: int, body: str, count: int | None, length: int, terms: str) -> _Reading:
    record = Record.model_validate_json(body)
    passages = passages_of(record)
    own = [term for passage in passages for term in passage.terms]
    is_stale = count == len(passages) and (len(own), set(own)) != (length, set(json.loads(terms)))
    return _Reading(number, record, analysis_of(record), passages if is_stale else None)


def _keep(db: Connection, readings: Sequence[_Reading]) -> None:
    for number, record, analysis, passages in readings:
        if db.execute(SQL["add_late_analysis"], (analysis, number, record.version)).rowcount and passages:
            Writer(db, Scope(record.scope)).replace_terms(number, passages)
