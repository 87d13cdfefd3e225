"""Indexes kept in step with the store, within a limit of bytes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from dormio import Head, Scope, Store
from dormio.text.analysis import Analysed

from .index import ScopeIndex, size_of
from .loading import EVERYTHING, PAGE, Loader, stored

SHARE = 0.75
"""The most that a scope takes of the cache that its ancestors leave. Of a larger one, the newest part is held."""
NEWEST_BYTES = 6_000_000
LEAST_ROOM = 2_000_000
"""This much is indexed whatever the limit. If it may not be kept, it is quickly loaded again."""
_FEW_CHANGES = 32
_FEW_BYTES = 40_000


@dataclass
class CachedScope:
    """What is held of one scope."""

    scope: Scope
    index: ScopeIndex = field(default_factory=ScopeIndex)
    head: Head | None = None
    whole: bool = True
    size: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class IndexCache:
    def __init__(self, store: Store, loader: Loader, max_bytes: int) -> None:
        self._store, self._loader, self._max_bytes = store, loader, max_bytes
        self._held: dict[Scope, CachedScope] = {}  # the least recently used first
        self._bytes = 0

    async def current(self, scopes: Sequence[Scope]) -> list[CachedScope]:
        """Those of these scopes that hold anything, with every write so far, by any process."""
        entries, left = [], self._max_bytes
        for scope, head in zip(scopes, await self._store.heads(scopes), strict=True):
            if head.revision:
                entry = self._held[scope] = self._held.pop(scope) if scope in self._held else CachedScope(scope)
                async with entry.lock:
                    await self._refresh(entry, head, max(SHARE * left, LEAST_ROOM))
                left -= self._account(entry, SHARE * left)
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

    async def _refresh(self, entry: CachedScope, head: Head, room: float) -> None:
        try:
            if entry.head and (entry.head.revision >= head.revision or await self._catch_up(entry, entry.head, head)):
                await self._attach_late_vectors(entry)
                head = max(head, entry.head)
            else:
                entry.index, entry.whole = await self._load(entry.scope, head, room)
            if entry.index.size > (room if entry.whole else min(room, 2 * NEWEST_BYTES)):
                index, size = entry.index, min(room / 2, NEWEST_BYTES)
                entry.index, entry.whole = await asyncio.to_thread(lambda: index.remade(index.newest(size))), False
        except BaseException:
            # A cancelled task's thread goes on, and could index a record after its deletion has been looked for.
            entry.head = None  # so the next search loads a new index
            raise
        entry.head = head

    async def _catch_up(self, entry: CachedScope, known: Head, head: Head) -> bool:
        """Apply what has changed; or return False if so much has that the scope is better loaded again."""
        index, scope, since = entry.index, entry.scope, stored(since=known.revision)
        if (changes := head.revision - known.revision) > PAGE:
            return False
        if changes <= _FEW_CHANGES:  # the kernel knows its own last writes without asking the store
            pages = [await self._loader.of(scope, await self._store.find([scope], since))]
        else:
            pages = [page async for page in self._loader.pages(scope, since)]
        kept = index.positions
        if head.removals != known.removals and kept:
            kept = list(set(await self._store.positions(scope, kept[0] - 1)).intersection(kept))
        if not entry.whole and len(kept) <= len(index.ids) / 2:
            return False
        if len(kept) < len(index.ids) or not index.can_add(pages):
            entry.index = await asyncio.to_thread(index.remade, kept, pages)
        elif sum(map(size_of, pages)) > _FEW_BYTES or index.lock.locked():
            await asyncio.to_thread(index.add, pages)
        else:
            index.add(pages)
        return True

    async def _attach_late_vectors(self, entry: CachedScope) -> None:
        """Vectors follow their records without moving the scope's head, so the missing ones are asked for each time."""
        missing = list(entry.index.unembedded) if self._loader.model else []
        for start in range(0, len(missing), PAGE):
            ids, counts, vectors = await self._loader.vectors(entry.scope, missing[start : start + PAGE])
            if ids:
                await asyncio.to_thread(entry.index.attach, ids, counts, vectors)

    async def _load(self, scope: Scope, head: Head, room: float) -> tuple[ScopeIndex, bool]:
        """An index of all of a scope's records, or else of its newest; and whether they are all."""
        newest = await self._loader.newest(scope)
        if newest.is_cut and (index := await self._load_older(scope, head, newest, room)) is not None:
            await asyncio.to_thread(index.add, [newest])
            return index, True
        return await asyncio.to_thread(ScopeIndex, [newest]), not newest.is_cut

    async def _load_older(self, scope: Scope, head: Head, newest: Analysed, room: float) -> ScopeIndex | None:
        """None if they do not fit. Each page is indexed as it comes, so that the next can use the same memory."""
        fitting = int(len(newest.ids) * room / size_of(newest))
        if head.revision > fitting and await self._store.find([scope], stored(offset=fitting, limit=1)):
            return None
        index = ScopeIndex(expected=min(head.revision, fitting) * len(newest.vectors) // len(newest.ids))
        async for page in self._loader.pages(scope, EVERYTHING, below=newest.positions[0]):
            await asyncio.to_thread(index.add, [page])
            if index.size > room:
                return None
        return index

    def _account(self, entry: CachedScope, share: float) -> int:
        """Count what an entry takes now, and make room for it if that is within its share."""
        index = entry.index
        index.release(keep=share - index.size)
        if self._held.get(entry.scope) is not entry:
            return 0
        if (size := index.size + index.parsed_bytes) > share:
            self.drop(entry.scope, below=False)
            return 0
        self._bytes += size - entry.size
        entry.size = size
        while self._bytes > self._max_bytes:
            self.drop(next(iter(self._held)), below=False)
        return size
