"""Indexes kept in step with the store, within a limit of bytes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from dormio import Head, Query, Record, Scope, Store, vocabulary

from .cues import Cues
from .index import ScopeIndex
from .traits import traits_of

EVERYTHING = Query(history=True, hidden=True)

WHOLE_RECORDS = 20_000
"""A scope with more records, or more text, is not held whole: only its newest records are."""
WHOLE_CHARACTERS = 5_000_000
NEWEST_CHARACTERS = 400_000
_PAGE = 2000
_MOST_CLEARED = 0.25
"""The share of an index's rows that may stand empty after edits and deletions."""


@dataclass
class CachedScope:
    """What is held of one scope."""

    scope: Scope
    index: ScopeIndex
    head: Head | None = None
    whole: bool = True
    size: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def has_room(self, new: Sequence[Record]) -> bool:
        most = WHOLE_RECORDS if self.whole else 2 * _PAGE
        characters = self.index.characters + _characters(new)
        return len(self.index.records) + len(new) <= most and characters <= WHOLE_CHARACTERS


class IndexCache:
    def __init__(self, store: Store, model: str | None, max_bytes: int, cues: Cues) -> None:
        self._store, self._model, self._max_bytes = store, model, max_bytes
        self._cues = cues
        self._held: dict[Scope, CachedScope] = {}  # the least recently used first
        self._bytes = 0

    async def current(self, scopes: Sequence[Scope]) -> list[CachedScope]:
        """Those of these scopes that hold anything, with every write so far, by any process."""
        entries = []
        for scope, head in zip(scopes, await self._store.heads(scopes), strict=True):
            if head.revision:
                entry = self._held.pop(scope) if scope in self._held else CachedScope(scope, self._new_index())
                self._held[scope] = entry
                async with entry.lock:
                    await self._refresh(entry, head)
                self._account(entry)
                entries.append(entry)
        return entries

    async def purge(self, scope: Scope) -> None:
        """Let go of whatever this scope no longer holds, now."""
        if scope in self._held:
            try:
                await self.current([scope])
            except BaseException:
                self.drop(scope, below=False)
                raise

    def drop(self, scope: Scope, *, below: bool) -> None:
        for held in [held for held in self._held if scope.covers(held)] if below else [scope]:
            if entry := self._held.pop(held, None):
                self._bytes -= entry.size

    async def fill(self, index: ScopeIndex, scope: Scope, records: Sequence[Record]) -> None:
        """Add records to an index, and fetch whichever vectors it lacks."""
        records = [record for record in records if record.kind != vocabulary.STATEMENT]  # its message is searched
        # Vectors follow their records without moving the scope's head, so the missing ones are asked for each time.
        written = (record.id for record in records if record.searchable and not index.has_indexed(record))
        missing = sorted({*index.unembedded, *written}) if self._model else []
        for start in range(0, max(len(missing), 1), _PAGE):
            page = missing[start : start + _PAGE]
            vectors = await self._store.vectors(scope, page, self._model) if self._model and page else {}
            if records or vectors:
                await asyncio.to_thread(index.add, records, vectors)
            records = ()

    async def _refresh(self, entry: CachedScope, head: Head) -> None:
        if entry.head and entry.head.revision >= head.revision:
            await self.fill(entry.index, entry.scope, [])
            return
        try:
            if not (entry.head and await self._catch_up(entry, entry.head, head)):
                records, whole = await self._load(entry.scope, head)
                await self.fill(index := self._new_index(), entry.scope, records)
                entry.index, entry.whole = index, whole
        except BaseException:
            # A cancelled task's thread goes on, and could index a record after its deletion has been looked for.
            entry.head = None  # so the next search loads a new index
            raise
        entry.head = head

    async def _catch_up(self, entry: CachedScope, known: Head, head: Head) -> bool:
        """Apply what has changed; or return False if so much has that the scope is better loaded again."""
        index, scope = entry.index, entry.scope
        if head.revision - known.revision > (WHOLE_RECORDS if entry.whole else _PAGE):
            return False
        if (changed := await self._read(scope, EVERYTHING.replace(since=known.revision))) is None:
            return False
        gone = await self._deleted(scope, list(index.records.values())) if head.removals != known.removals else []
        worn = index.rows.cleared + len(gone) > max(len(index), len(index.records)) * _MOST_CLEARED
        if worn or not entry.has_room([record for record in changed if record.id not in index.records]):
            return False
        if gone:
            await asyncio.to_thread(index.remove, gone)
        await self.fill(index, scope, changed)
        return True

    async def _deleted(self, scope: Scope, held: list[Record]) -> list[Record]:
        first = min((record.position for record in held), default=1)
        stored = set(await self._store.positions(scope, first - 1))
        return [record for record in held if record.position not in stored]

    async def _read(self, scope: Scope, query: Query) -> list[Record] | None:
        """All that the query matches, or None if that is too much text to hold."""
        records: list[Record] = []
        while True:
            past = records[-1].position if records else None
            records += (page := await self._store.find([scope], query.replace(past=past, limit=_PAGE)))
            if _characters(records) > WHOLE_CHARACTERS:
                return None
            if len(page) < _PAGE:
                return records

    async def _load(self, scope: Scope, head: Head) -> tuple[list[Record], bool]:
        """All of a scope's records, or else its newest; and whether they are all."""
        past_the_limit = EVERYTHING.replace(offset=WHOLE_RECORDS, limit=1)
        few = head.revision <= WHOLE_RECORDS or not await self._store.find([scope], past_the_limit)
        if few and (records := await self._read(scope, EVERYTHING)) is not None:
            return records, True
        newest, room = [], NEWEST_CHARACTERS
        for record in await self._store.find([scope], EVERYTHING.replace(order="-position", limit=_PAGE)):
            newest.append(record)
            if (room := room - len(record.text)) < 0:
                break
        return newest[::-1], False

    def _new_index(self) -> ScopeIndex:
        return ScopeIndex(partial(traits_of, cues=self._cues))

    def _account(self, entry: CachedScope) -> None:
        if self._held.get(entry.scope) is entry:
            self._bytes += entry.index.size - entry.size
            entry.size = entry.index.size
        while self._bytes > self._max_bytes:
            self.drop(next(iter(self._held)), below=False)


def _characters(records: Sequence[Record]) -> int:
    return sum(len(record.text) for record in records if record.searchable)
