"""Spares a turn from asking the store what it asked the last time.

Within a snapshot the heads are read once, and they show whether each scope's `Mirror` still holds. So a snapshot sees
all that any process wrote before it began, and all that this one writes meanwhile. Outside one, every read is the
store's own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from operator import attrgetter

from dormio.contracts.records import Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Head, Store, Vectors
from dormio.hosting.mirror import MOST_RECENT, Mirror
from dormio.hosting.standin import StandIn

MAX_BYTES = 32_000_000
MAX_SCOPES = 10_000
_WRITTEN = Query(history=True, hidden=True, order="version", limit=MOST_RECENT)


@dataclass
class Snapshot:
    """One stretch of reading in a scope and its ancestors, to search or to build a prompt. Plugins share it."""

    scope: Scope
    checked: dict[Scope, Mirror] = field(default_factory=dict)
    """For each scope whose head was read, the mirror that was brought up to it."""
    queries: dict[tuple[object, str], Vectors] = field(default_factory=dict)
    """The vectors of the queries that were embedded, by embedder and text."""
    is_open: bool = False


_current: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


@contextmanager
def within(snapshot: Snapshot | None) -> Iterator[None]:
    """Read within this snapshot, or with None within none. A task that outlives the block reads within none."""
    token = _current.set(snapshot)
    if snapshot:
        snapshot.is_open = True
    try:
        yield
    finally:
        _current.reset(token)
        if snapshot:
            snapshot.is_open = False


def current() -> Snapshot | None:
    snapshot = _current.get()
    return snapshot if snapshot and snapshot.is_open else None


def renew() -> None:
    """Have the current snapshot read the heads again, as whoever commits or takes a lock must see every write."""
    if snapshot := current():
        snapshot.checked.clear()


class MirroredStore(StandIn):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._mirrors: dict[Scope, Mirror] = {}  # the least recently used first
        self._bytes = 0

    async def heads(self, scopes: Sequence[Scope]) -> list[Head]:
        mirrors = await self._current_mirrors(scopes)
        return [mirror.head for mirror in mirrors] if mirrors else await self._store.heads(scopes)

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]:
        own, found = sorted(set(scopes)), list[Record]()
        if not (mirrors := await self._current_mirrors(own)):
            return await self._store.find(scopes, query)
        for scope, mirror in zip(own, mirrors, strict=True):
            if (answer := await self._answer(scope, mirror, query)) is None:
                return await self._store.find(scopes, query)
            found += answer
        found.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
        return list(map(_unshared, found[query.offset :][: query.limit]))

    async def vectors(self, scope: Scope, ids: Sequence[str], model: str) -> dict[str, Vectors]:
        held = mirrors[0].vectors(ids, model) if (mirrors := await self._current_mirrors([scope])) else {}
        missing = [id for id in ids if id not in held]
        return held | await self._store.vectors(scope, missing, model) if missing else held

    async def apply(self, scope: Scope, batch: Batch) -> list[Record]:
        try:
            written = await self._store.apply(scope, batch)
        except BaseException:  # it may have been made, or have met another's write
            self._drop(scope)
            raise
        if (mirror := self._mirrors.get(scope)) and _is_all_that_changed(mirror.head, batch, written):
            # Copies as the store would give them back, which the caller cannot change.
            copies = [Record.model_validate_json(record.model_dump_json(exclude_none=True)) for record in written]
            with self._growing(scope, mirror):
                mirror.advance(mirror.head._replace(revision=written[-1].version), copies)
        else:
            self._drop(scope)
        return written

    async def attach(self, scope: Scope, model: str, vectors: Sequence[tuple[Record, Vectors]]) -> None:
        await self._store.attach(scope, model, vectors)
        if mirror := self._mirrors.get(scope):
            with self._growing(scope, mirror):
                for record, rows in vectors:
                    mirror.add_vectors(record, model, rows)

    async def erase(self, scope: Scope) -> dict[str, int]:
        try:
            return await self._store.erase(scope)
        finally:
            for erased in [each for each in self._mirrors if scope.covers(each)]:
                self._drop(erased)

    async def _current_mirrors(self, scopes: Sequence[Scope]) -> list[Mirror]:
        """One for each scope, as new as the snapshot; or none, if it does not cover them or a write came between."""
        if not (snapshot := current()):
            return []
        if not self._are_checked(snapshot, scopes) and set(scopes) <= set(lineage := snapshot.scope.lineage):
            await self._check(snapshot, lineage)
        return [self._mirrors[scope] for scope in scopes] if self._are_checked(snapshot, scopes) else []

    def _are_checked(self, snapshot: Snapshot, scopes: Sequence[Scope]) -> bool:
        return all(scope in self._mirrors and snapshot.checked.get(scope) is self._mirrors[scope] for scope in scopes)

    async def _check(self, snapshot: Snapshot, scopes: Sequence[Scope]) -> None:
        # They are in place before the read, so that a write meanwhile can advance or drop them.
        for scope in scopes:
            self._mirrors[scope] = self._mirrors.pop(scope) if scope in self._mirrors else Mirror()
        known = [(scope, self._mirrors[scope], self._mirrors[scope].head) for scope in scopes]
        for (scope, mirror, old), head in zip(known, await self._store.heads(scopes), strict=True):
            is_near = old.revision and 0 < head.revision - old.revision < MOST_RECENT and head.removals == old.removals
            written = await self._store.find([scope], _WRITTEN.replace(since=old.revision)) if is_near else []
            is_overtaken = mirror.head is not old and mirror.head.revision > head.revision
            with self._growing(scope, mirror):
                if is_near and mirror.head is old:
                    mirror.advance(head, written)
                elif head != mirror.head and not is_overtaken:
                    mirror.restart(head)
            snapshot.checked[scope] = mirror

    async def _answer(self, scope: Scope, mirror: Mirror, query: Query) -> list[Record] | None:
        if self._mirrors.get(scope) is not mirror:  # it was dropped while another scope was read
            return None
        answer = mirror.answer(query)
        if answer is None and (selection := mirror.selection_for(query)):
            head, found = mirror.head, await self._store.find([scope], selection)
            if mirror.head is head:
                with self._growing(scope, mirror):
                    mirror.add_view(selection, found)
                    return mirror.answer(query)
        return answer

    @contextmanager
    def _growing(self, scope: Scope, mirror: Mirror) -> Iterator[None]:
        size = mirror.size
        yield
        self._bytes += mirror.size - size if self._mirrors.get(scope) is mirror else 0
        while self._bytes > MAX_BYTES or len(self._mirrors) > MAX_SCOPES:
            self._drop(next(iter(self._mirrors)))

    def _drop(self, scope: Scope) -> None:
        if mirror := self._mirrors.pop(scope, None):
            self._bytes -= mirror.size
            mirror.restart(Head())  # a snapshot may still hold it, and must not keep forgotten text alive


def _unshared(record: Record) -> Record:
    """Its metadata is all that a reader could change."""
    return record.model_copy(update={"metadata": deepcopy(record.metadata) if record.metadata else {}})


def _is_all_that_changed(head: Head, batch: Batch, written: Sequence[Record]) -> bool:
    """Whether these few records are the only difference from the scope at this head."""
    following = range(head.revision + 1, head.revision + 1 + len(written))
    is_plain = 0 < len(written) <= MOST_RECENT and not (batch.delete or batch.purge)
    return is_plain and [record.version for record in written] == list(following)
