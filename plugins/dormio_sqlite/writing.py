"""Batches, vectors and erasures. Each function runs inside the write lock."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from sqlite3 import Connection

import numpy as np

from dormio import Batch, ConflictError, Edge, ErasedError, Fence, InputError, Passage, Record, Scope, Vectors
from dormio.text.analysis import analysis_of
from dormio_sqlite.reading import find
from dormio_sqlite.sql import LOW_BITS, LOW_MASK, SQL, listed, microseconds


def check_fence(db: Connection, fence: Fence | None) -> None:
    if fence and db.execute(SQL["erasures"], (listed(fence.scope.lineage),)).fetchone()[0] != fence.erasures:
        raise ErasedError(f"{fence.scope} was erased while this write was under way")


class Writer:
    """Applies one batch to one scope, and keeps count of what that does to the scope's counters."""

    def __init__(self, db: Connection, path: Scope) -> None:
        self._db = db
        self._path = path
        known: tuple[int, int] | None = db.execute(SQL["scope"], (path,)).fetchone()
        self._scope, self._revision = known or (db.execute(SQL["add_scope"], (path,)).lastrowid or 0, 0)
        self._passages = 0
        self._length = 0
        self._postings: dict[int, dict[str, int]] = {}  # by slot; they are written together, at the end

    def apply(self, batch: Batch) -> list[Record]:
        self._check(batch)
        start = self._revision
        for record in batch.delete:
            self._delete(record)
        written = [self._put(record, passages) for record, passages in batch.put]
        unlinked = sum(self._db.execute(SQL["unlink"], (self._scope, edge.id)).rowcount for edge in batch.unlink)
        for edge in batch.link:
            self._link(edge)
        if batch.purge:
            self._db.execute(SQL["purge_state"], {"path": self._path, "ids": listed(batch.purge)})
        if unlinked or batch.link or batch.purge:
            self._revision = max(self._revision, start + 1)
        self._advance(removes=bool(batch.delete or batch.purge))
        return written

    def replace_terms(self, number: int, passages: Sequence[Passage]) -> None:
        """Index the same passages by other terms. The record's vectors and the scope's head stay."""
        self._delete_postings(number, *self._db.execute(SQL["indexed"], (number,)).fetchone())
        self._db.execute(SQL["set_indexed"], (*self._add_postings(number, passages), number))
        self._advance(removes=False)

    def _write_postings(self) -> None:
        if self._postings:
            self._db.execute(SQL["add_postings"], (self._scope, json.dumps(self._postings, ensure_ascii=False)))
            self._postings = {}

    def _advance(self, *, removes: bool) -> None:
        self._write_postings()
        counters = {"revision": self._revision, "removals": removes, "passages": self._passages, "length": self._length}
        self._db.execute(SQL["advance"], {"scope": self._scope, **counters})

    def _check(self, batch: Batch) -> None:
        check_fence(self._db, batch.fence)
        if batch.require and self._db.execute(SQL["any_missing"], (listed(batch.require), self._scope)).fetchone():
            raise ConflictError(f"a record that this write depends on is no longer in {self._path}")
        if any(find(self._db, [self._path], query.replace(limit=1)) for query in batch.absent if query.limit != 0):
            raise ConflictError(f"another write to {self._path} came first")

    def _expect(self, record: Record) -> tuple[int | None, int | None]:
        """The record's number and position, if it is stored."""
        row = self._db.execute(SQL["stored"], (self._scope, record.id)).fetchone()
        number, position, version = row or (None, None, 0)
        if version != record.version:
            raise self._changed()
        return number, position

    def _changed(self) -> ConflictError:
        return ConflictError(f"a record in {self._path} was changed by another write; read it again")

    def _delete(self, record: Record) -> None:
        number, _ = self._expect(record)
        if number is None:
            raise self._changed()
        self._revision += 1
        self._unindex(number)
        self._db.execute(SQL["delete_record"], (number,))
        self._db.execute(SQL["unlink_record"], {"scope": self._scope, "id": record.id})

    def _put(self, record: Record, passages: Sequence[Passage] | None) -> Record:
        existing, position = self._expect(record)
        self._revision += 1
        place = {"scope": str(self._path), "position": position or self._revision, "version": self._revision}
        record = record.model_copy(update=place)
        times = {name: microseconds(getattr(record, name)) for name in ("at", "until", "expires_at")}
        row = vars(record) | times | {"number": existing, "scope": self._scope, "body": _body(record)}
        added = self._db.execute(SQL["update_record" if existing else "add_record"], row).lastrowid
        number = existing or added or 0
        self._db.execute(SQL["add_analysis"], (number, analysis_of(record)))
        if existing:
            self._db.execute(SQL["delete_origins"], (number,))
        if record.derived_from:
            origins = {"record": number, "scope": self._scope, "origins": listed(record.derived_from)}
            self._db.execute(SQL["add_origins"], origins)
        if existing and passages is not None:
            self._unindex(number)
        if passages:
            self._index(number, passages)
        return record

    def _index(self, number: int, passages: Sequence[Passage]) -> None:
        length, terms = self._add_postings(number, passages)
        self._db.execute(SQL["add_indexed"], (number, self._revision, len(passages), length, terms))
        self._passages += len(passages)

    def _add_postings(self, number: int, passages: Sequence[Passage]) -> tuple[int, str]:
        """Returns how many terms there are, and the list of them."""
        if max(len(passages), *(len(passage.terms) for passage in passages)) > LOW_MASK:
            raise InputError(f"a record may have at most {LOW_MASK:,} passages, and a passage as many terms")
        for slot, passage in enumerate(passages, number << LOW_BITS):
            counts = Counter(passage.terms)
            self._postings[slot] = {term: n << LOW_BITS | len(passage.terms) for term, n in counts.items()}
        terms = [term for passage in passages for term in passage.terms]
        self._length += len(terms)
        return len(terms), listed(set(terms))

    def _unindex(self, number: int) -> None:
        for passages, length, terms in self._db.execute(SQL["delete_indexed"], (number,)).fetchall():
            self._delete_postings(number, length, terms)
            self._passages -= passages

    def _delete_postings(self, number: int, length: int, terms: str) -> None:
        if number << LOW_BITS in self._postings:  # the batch writes this record twice
            self._write_postings()
        slots = {"first": number << LOW_BITS, "end": (number + 1) << LOW_BITS}
        self._db.execute(SQL["delete_postings"], {"scope": self._scope, "terms": terms, **slots})
        self._length -= length

    def _link(self, edge: Edge) -> None:
        body = _body(edge.model_copy(update={"scope": str(self._path)}))
        self._db.execute(SQL["link"], (self._scope, edge.id, edge.source, edge.target, edge.pending, body))


def attach(db: Connection, scope: Scope, model: str, vectors: Sequence[tuple[Record, Vectors]]) -> None:
    for record, rows in vectors:
        if found := db.execute(SQL["embeddable"], (scope, record.id, record.version)).fetchone():
            number, scope_number, passages = found
            if rows.ndim != 2 or len(rows) != passages:
                raise InputError(f"a record of {passages} passages needs as many vectors, not shape {rows.shape}")
            db.execute(SQL["delete_vectors"], (number,))
            db.execute(SQL["add_vectors"], (number, scope_number, model, passages, np.asarray(rows, "<f4").tobytes()))


def erase(db: Connection, scope: Scope) -> dict[str, int]:
    counts = {"scopes": 0, "records": 0, "edges": 0}
    for _, number in db.execute(SQL["scopes_under"], {"path": scope}).fetchall():
        counts["scopes"] += 1
        counts["records"] += db.execute(SQL["erase_records"], (number,)).rowcount
        counts["edges"] += db.execute(SQL["erase_edges"], (number,)).rowcount
        db.execute(SQL["erase_postings"], (number,))
        db.execute(SQL["erase_statistics"], (number,))
    db.execute(SQL["erase_state"], {"path": scope})
    db.execute(SQL["add_scope"], (scope,))
    db.execute(SQL["count_erasure"], (scope,))
    return counts


def _body(value: Record | Edge) -> str:
    try:
        return value.model_dump_json(exclude_none=True)
    except ValueError:
        raise InputError("metadata must be made of JSON values, and text must hold no lone surrogate") from None
