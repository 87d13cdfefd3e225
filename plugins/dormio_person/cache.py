"""Each scope's facts and statements, analysed once and kept in step with the store."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dormio import Head, Query, Record, Scope, Store, Vectors, vocabulary

from .knowledge import Knowledge
from .table import Item
from .traits import traits_of

KNOWN = Query(kinds=("fact", "event", "note", vocabulary.STATEMENT), history=True, hidden=True)
NEWEST, OLDER = 2500, 250
"""Of a large scope the newest are held, and of the older ones those likeliest to stand. Recall finds the rest."""
MOST_HELD = 30_000
_MOST_IN_SCOPE = NEWEST + 2 * OLDER
_PAGE = 1000
_FEW = 16


@dataclass
class _Cached:
    head: Head = field(default_factory=Head)
    knowledge: Knowledge | None = None
    speakers: set[str] = field(default_factory=set)
    waiting: list[Record] = field(default_factory=list)
    """Those that had no vector when they were analysed."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def items(self) -> list[Item]:
        return self.knowledge.items if self.knowledge else []

    def is_own(self, record: Record) -> bool:
        """Several named speakers are a chat among people, and no one of them is the person."""
        return not (record.speaker and len(self.speakers) > 1) and _is_about_the_person(record)


class Cache:
    def __init__(self, store: Store, embedder: str | None) -> None:
        self._store, self._embedder = store, embedder
        self._scopes: dict[Scope, _Cached] = {}  # the least recently used first

    async def current(self, scopes: Sequence[Scope]) -> dict[Scope, Knowledge]:
        """Those of these scopes that know anything, with every write so far, by any process."""
        found: dict[Scope, Knowledge] = {}
        for scope, head in zip(scopes, await self._store.heads(scopes), strict=True):
            if head.revision:
                cached = self._scopes[scope] = self._scopes.pop(scope) if scope in self._scopes else _Cached()
                async with cached.lock:
                    try:
                        await self._refresh(scope, cached, head)
                    except BaseException:
                        cached.head = Head()  # it may be half done, so the next briefing reads the scope again
                        raise
                    found |= {scope: cached.knowledge} if cached.knowledge else {}
        return found

    def drop(self, scope: Scope) -> None:
        for held in [held for held in self._scopes if scope.covers(held)]:
            del self._scopes[held]

    async def _refresh(self, scope: Scope, cached: _Cached, head: Head) -> None:
        is_behind = head.revision > cached.head.revision
        anew = is_behind and (head.removals != cached.head.removals or not cached.head.revision)
        written = await self._read(scope, None if anew else cached.head.revision) if is_behind else {}
        speakers = {r.speaker for r in written.values() if r.speaker and _is_about_the_person(r)}
        has_newcomer = not speakers <= cached.speakers
        cached.speakers = speakers if anew else speakers | cached.speakers
        # Vectors follow their records without moving the scope's head, so the missing ones are asked for each time.
        arrived = await self._vectors(scope, cached.waiting)
        knowledge, added = cached.knowledge, list(filter(cached.is_own, written.values()))
        if anew or arrived or has_newcomer or not _can_add(knowledge, written, added):
            await self._rebuild(scope, cached, written, anew)
        elif knowledge and added:
            knowledge.extend(items := self._analysed(added, await self._vectors(scope, added)))
            cached.waiting += self._lacking_vectors(items)
        cached.head = max(head, cached.head)

    async def _rebuild(self, scope: Scope, cached: _Cached, written: dict[str, Record], anew: bool) -> None:
        """What was worked out from a text is kept, as long as the text is the same."""
        old = {item.record.id: item for item in cached.items}
        every = written if anew else {id: item.record for id, item in old.items()} | written
        records = list(filter(cached.is_own, every.values()))
        records = await asyncio.to_thread(_thinned, records) if len(records) > _MOST_IN_SCOPE else records
        unread = [record for record in records if _needs_reading(old.get(record.id), record)]
        vectors = await self._vectors(scope, unread)
        unread = [record for record in unread if record.id in vectors or not _is_same(old.get(record.id), record)]

        def build() -> Knowledge:
            return Knowledge(_merged(old, self._analysed(unread, vectors), records))

        cached.knowledge = await asyncio.to_thread(build) if records else None
        cached.waiting = self._lacking_vectors(cached.items)
        held = sum(len(each.items) + 1 for each in self._scopes.values())
        while held > MOST_HELD:
            held -= len(self._scopes.pop(next(iter(self._scopes))).items) + 1

    async def _read(self, scope: Scope, since: int | None) -> dict[str, Record]:
        records: dict[str, Record] = {}
        query = KNOWN.replace(since=since, limit=_PAGE)
        while True:
            page = await self._store.find([scope], query)
            records |= {record.id: record for record in page}
            if len(page) < _PAGE:
                return records
            query = query.replace(past=page[-1].position)

    async def _vectors(self, scope: Scope, records: Sequence[Record]) -> dict[str, Vectors]:
        ids = [record.id for record in records]
        return await self._store.vectors(scope, ids, self._embedder) if self._embedder and ids else {}

    def _analysed(self, records: Sequence[Record], vectors: dict[str, Vectors]) -> list[Item]:
        return [Item.of(r, vectors[r.id][0] if r.id in vectors else None, self._embedder) for r in records]

    def _lacking_vectors(self, items: Sequence[Item]) -> list[Record]:
        return [item.record for item in items if self._embedder and item.vector is None and item.record.searchable]


def _can_add(knowledge: Knowledge | None, written: dict[str, Record], added: Sequence[Record]) -> bool:
    """Whether these writes only add a few items to what is known, which is all that most turns do."""
    if knowledge is None:
        return not added
    has_room = len(added) <= _FEW and len(knowledge.items) + len(added) <= _MOST_IN_SCOPE
    return has_room and knowledge.row.keys().isdisjoint(written) and all(map(knowledge.can_add, added))


def _thinned(records: Sequence[Record]) -> list[Record]:
    oldest_first = sorted(records, key=lambda record: (record.at, record.position))
    return [*sorted(oldest_first[:-NEWEST], key=_claim_to_stand)[-OLDER:], *oldest_first[-NEWEST:]]


def _merged(old: dict[str, Item], new: Sequence[Item], records: Sequence[Record]) -> list[Item]:
    """Items are copied and not changed, because a briefing may still be reading the earlier ones."""
    since = min((item.record.at for item in new), default=None)
    known, items = old | {item.record.id: item for item in new}, []
    for record in records:
        item = known[record.id]
        if since and record.at >= since and item.replaces is not None:
            item = replace(item, replaces=None)
        items.append(item if item.record is record else replace(item, record=record))
    return items


def _is_same(item: Item | None, record: Record) -> bool:
    return item is not None and (item.record.text, item.record.key) == (record.text, record.key)


def _needs_reading(item: Item | None, record: Record) -> bool:
    return item is None or not _is_same(item, record) or (item.vector is None and record.searchable)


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
