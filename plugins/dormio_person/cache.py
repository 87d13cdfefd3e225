"""Each scope's facts and statements, analysed once and kept in step with the store."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dormio import Head, Query, Record, Scope, Store, vocabulary

from .knowledge import Knowledge
from .table import Item
from .traits import traits_of

KNOWN = Query(kinds=("fact", "event", "note", vocabulary.STATEMENT), history=True, hidden=True)
NEWEST, OLDER = 2500, 250
"""Of a large scope the newest are held, and of the older ones those likeliest to stand. Recall finds the rest."""
MOST_HELD = 30_000
_PAGE = 1000


@dataclass
class _Cached:
    items: dict[str, Item] = field(default_factory=dict)
    head: Head = field(default_factory=Head)
    knowledge: Knowledge | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Cache:
    def __init__(self, store: Store, embedder: str | None) -> None:
        self._store, self._embedder = store, embedder
        self._scopes: dict[Scope, _Cached] = {}  # the least recently used first

    async def current(self, scopes: Sequence[Scope]) -> dict[Scope, Knowledge]:
        """Those of these scopes that know anything, with every write so far, by any process."""
        found: dict[Scope, Knowledge] = {}
        for scope, head in zip(scopes, await self._store.heads(scopes), strict=True):
            if head.revision:
                cached = self._scopes[scope] = self._scopes.pop(scope, _Cached())
                async with cached.lock:
                    await self._refresh(scope, cached, head)
                    found |= {scope: cached.knowledge} if cached.knowledge else {}
        held = sum(len(cached.items) + 1 for cached in self._scopes.values())
        while held > MOST_HELD:
            held -= len(self._scopes.pop(next(iter(self._scopes))).items) + 1
        return found

    def drop(self, scope: Scope) -> None:
        for held in [held for held in self._scopes if scope.covers(held)]:
            del self._scopes[held]

    async def _refresh(self, scope: Scope, cached: _Cached, head: Head) -> None:
        records = {id: item.record for id, item in cached.items.items()}
        if head.revision > cached.head.revision:
            if head.removals != cached.head.removals or not cached.head.revision:
                records = await self._read(scope, KNOWN, {})
            else:
                records = await self._read(scope, KNOWN.replace(since=cached.head.revision), records)
        # Vectors follow their records without moving the scope's head, so the missing ones are asked for each time.
        unread = [r for r in records.values() if not (old := cached.items.get(r.id)) or _needs_reading(old, r)]
        vectors = (
            await self._store.vectors(scope, [r.id for r in unread], self._embedder)
            if self._embedder and unread
            else {}
        )

        def analyse() -> tuple[dict[str, Item], Knowledge | None]:
            new = {
                record.id: Item.of(record, vectors[record.id][0] if record.id in vectors else None, self._embedder)
                for record in unread
                if record.id in vectors or not _is_same(cached.items.get(record.id), record)
            }
            return _merged(cached.items, new, records)

        if (
            vectors
            or records.keys() != cached.items.keys()
            or any(i.record is not records[id] for id, i in cached.items.items())
        ):
            cached.items, cached.knowledge = await asyncio.to_thread(analyse)
        cached.head = max(head, cached.head)

    async def _read(self, scope: Scope, query: Query, held: dict[str, Record]) -> dict[str, Record]:
        records, past = dict(held), None
        while True:
            page = await self._store.find([scope], query.replace(past=past, limit=_PAGE))
            records |= {record.id: record for record in page}
            if len(page) < _PAGE:
                break
            past = page[-1].position
        records = {id: record for id, record in records.items() if _is_about_the_person(record)}
        return await asyncio.to_thread(_thinned, records) if len(records) > NEWEST + 2 * OLDER else records


def _thinned(records: dict[str, Record]) -> dict[str, Record]:
    oldest_first = sorted(records.values(), key=lambda record: (record.at, record.position))
    older = sorted(oldest_first[:-NEWEST], key=_claim_to_stand)[-OLDER:]
    return {record.id: record for record in (*older, *oldest_first[-NEWEST:])}


def _merged(
    old: dict[str, Item], new: dict[str, Item], records: dict[str, Record]
) -> tuple[dict[str, Item], Knowledge | None]:
    """Items are copied and not changed, because a briefing may still be reading the earlier ones."""
    since = min((item.record.at for item in new.values()), default=None)
    items = {}
    for id, record in records.items():
        item = new.get(id) or old[id]
        if since and record.at >= since:
            item = replace(item, replaces=None)
        items[id] = item if item.record is record else replace(item, record=record)
    # Several named speakers are a chat among people, and no one of them is the person.
    among_people = len({record.speaker for record in records.values()} - {None}) > 1
    own = [item for item in items.values() if not (among_people and item.record.speaker)]
    return items, Knowledge(own) if own else None


def _is_same(item: Item | None, record: Record) -> bool:
    return item is not None and (item.record.text, item.record.key) == (record.text, record.key)


def _needs_reading(item: Item, record: Record) -> bool:
    return not _is_same(item, record) or (item.vector is None and record.searchable)


def _is_about_the_person(record: Record) -> bool:
    chosen = record.pinned or vocabulary.ALWAYS.of(record)
    return record.source in ("user", "assistant") and bool(chosen or (record.searchable and record.kind != "note"))


def _claim_to_stand(record: Record) -> float:
    """A quick guess, made without the record's vector."""
    if record.until or record.archived:
        return 0
    if record.pinned or vocabulary.ALWAYS.of(record) or vocabulary.VITAL.of(record):
        return 2
    if record.kind == vocabulary.STATEMENT:
        traits = traits_of(record.text, None)
        return max(traits.instruction, traits.safety, traits.profile)
    return 1 if record.label == "PROFILE" else record.importance - 0.5
