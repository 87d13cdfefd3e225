"""From `Changes` to one atomic batch: deduplication, and a fact's place in its history."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from dormio.contracts import vocabulary
from dormio.contracts.records import Changes, Committed, Edge, Query, Record, stable_id
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Store
from dormio.errors import ConflictError
from dormio.memory.carrying import with_carried
from dormio.memory.checking import paced
from dormio.text import passages_of

EVERYTHING = Query(history=True, hidden=True)


def _wording(record: Record) -> str:
    return " ".join(record.text.casefold().split()).rstrip(".!。")


def slot(record: Record) -> tuple[str, str, str | None]:
    """What a keyed fact is a value of."""
    return record.layer, (record.subject or "").casefold(), record.key


class Plan:
    """The scope as it will be, worked out on the few records that the changes touch."""

    def __init__(self, store: Store, scope: Scope, now: datetime, read_at: int | None = None) -> None:
        self.store, self.scope, self.now = store, scope, now
        self.batch, self.result = Batch(), Committed()
        self._read_at = read_at
        self._stored: dict[str, Record | None] = {}
        self._written: dict[str, Record | None] = {}
        self._chains: dict[tuple[str, str, str | None], list[str]] = {}
        self._aliases: dict[str, str] = {}

    def get(self, id: str) -> Record | None:
        return self._written[id] if id in self._written else self._stored.get(id)

    def put(self, record: Record, **fields: object) -> Record:
        stored = self._stored.get(record.id)
        place = {"version": stored.version if stored else 0, "position": stored.position if stored else 0}
        written = self._written[record.id] = record.model_copy(update=fields | place)
        return written

    def delete(self, id: str) -> None:
        self._written[id] = None

    async def find(self, **conditions: object) -> list[Record]:
        return self.note(await self.store.find([self.scope], EVERYTHING.model_copy(update=conditions)))

    def note(self, found: Sequence[Record]) -> list[Record]:
        """Take in records that were read from the store, and give them as the plan has them."""
        for record in found:
            self._stored.setdefault(record.id, record)
        return [current for record in found if (current := self.get(record.id))]

    def assume(self, stored: Mapping[str, Record | None]) -> None:
        """Take these ids for read, with None for those that the scope does not hold."""
        self._stored |= stored

    async def select(self, query: Query) -> list[Record]:
        """Unlike `find`, this also sees what the plan has added, and judges an edited record as it now is."""
        whole = query.model_copy(update={"history": True, "hidden": True, "offset": 0, "limit": None})
        found = [record for record in await self.find(**vars(whole)) if record.id not in self._written]
        found += filter(whole.matches, self.written())
        found.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
        return found[query.offset :][: query.limit]

    async def edges(self, touching: Sequence[str] | None) -> list[Edge]:
        edges = {edge.id: edge for edge in await self.store.edges([self.scope], touching=touching)}
        for edge in self.batch.unlink:
            edges.pop(edge.id, None)
        edges |= {e.id: e for e in self.batch.link if touching is None or e.source in touching or e.target in touching}
        gone = {id for id, record in self._written.items() if record is None}
        return [edge for edge in edges.values() if edge.source not in gone and edge.target not in gone]

    def written(self) -> list[Record]:
        return [record for record in self._written.values() if record]

    def purged(self) -> list[Record]:
        """The stored records that are forgotten or cut so far, as they were."""
        return [record for id in dict.fromkeys(self.batch.purge) if (record := self._stored.get(id))]

    async def load(self, ids: Iterable[str]) -> None:
        if missing := tuple({id for id in ids if id not in self._stored}):
            await self.find(ids=missing)
            for id in missing:
                self._stored.setdefault(id, None)

    async def include(self, changes: Changes) -> None:
        """Work in everything but `forget`, `cut` and `lapse`."""
        self.result.refused += changes.refused
        named = [*changes.add, *changes.update, *changes.close, *changes.delete, *changes.forget, *changes.restore]
        ids = [id for record in changes.add for id in (self._id_for(record), *record.derived_from)]
        await self.load([*ids, *(record.id for record in named)])
        for record in changes.restore:
            if known := self.get(record.id):
                self.result.known.append(known)
            else:
                self.put(record)
        async for record in paced(changes.update):
            self._current(record)
            self.put(record)
        for record in changes.close:
            current = self._current(record)
            self.put(current, until=record.until or max(self.now, current.at))
        for record in changes.delete:
            if self.get(record.id):
                self.delete(self._current(record).id)
        await self._load_chains(changes.add)
        coming = {record.id for record in changes.add}
        async for record in paced(changes.add):
            await self._add(record, coming)
        await self._link(changes.link, changes.unlink)

    async def finish(self) -> None:
        """Fill in the batch and the result."""
        purged, result, puts = set(self.batch.purge), self.result, []
        async for id, record in paced(self._written.items()):
            stored = self._stored.get(id)
            if record == stored:
                continue
            if record:
                sources = tuple(dict.fromkeys(self._aliases.get(source, source) for source in record.derived_from))
                if sources != record.derived_from:
                    record = record.model_copy(update={"derived_from": sources})
                puts.append((record, stored))
            elif stored:
                self.batch.delete.append(stored)
            if id in purged:
                result.forgotten.append(id)
            elif record and stored:
                result.updated.append((stored, record))
            elif record:
                result.added.append(record)
            elif stored:
                result.deleted.append(stored)
        if result.deleted:
            lost = await self.store.edges([self.scope], touching=[r.id for r in result.deleted])
            result.unlinked = list({edge.id: edge for edge in (*result.unlinked, *lost)}.values())
        self.batch.require = [id for id in set(self.batch.require) if self._stored.get(id) and self.get(id)]

        def index() -> None:
            for record, stored in puts:
                passages = passages_of(record)
                self.batch.put.append((record, None if stored and passages == passages_of(stored) else passages))

        await asyncio.to_thread(index) if sum(len(record.text) + 100 for record, _ in puts) > 5000 else index()

    def _current(self, record: Record) -> Record:
        current = self.get(record.id)
        if current is None or current.version != record.version:
            raise ConflictError(f"record {record.id} has changed or gone since it was read")
        return current

    def _id_for(self, record: Record) -> str:
        if record.kind != "fact" or record.key or "id" in record.model_fields_set:
            return record.id
        return stable_id(*slot(record), record.label, _wording(record))

    async def _load_chains(self, records: Sequence[Record]) -> None:
        if keys := tuple({record.key for record in records if record.key and record.kind == "fact"}):
            [head] = await self.store.heads([self.scope])
            # Another writer's new value for one of these keys is in no version that was read, so ask for its absence.
            self.batch.absent.append(EVERYTHING.model_copy(update={"keys": keys, "since": head.revision}))
            for record in await self.find(keys=keys, kinds=("fact",)):
                self._chains.setdefault(slot(record), []).append(record.id)

    async def _add(self, record: Record, coming: set[str]) -> None:
        sources = tuple(id for id in record.derived_from if id in coming or self._is_intact(id))
        if sources != record.derived_from:
            if record.kind == "summary" or not (sources or record.kind == "message"):
                self.result.refused.append("a record was left out because its source is gone")
                coming.discard(record.id)
                return
            record = record.model_copy(update={"derived_from": sources})
        self.batch.require += sources
        record = with_carried(record, map(self.get, sources))

        id = self._id_for(record)
        while id != record.id and (taken := self.get(id)) and not self._repeats(record, taken):
            await self.load([id := stable_id(id)])
        if known := self.get(id):
            kept = self._confirm(known, record) if id != record.id else self._know(known)
        elif record.key and record.kind == "fact":
            kept = self._place(record)
        else:
            kept = self.put(record.model_copy(update={"id": id}) if id != record.id else record)
        self._aliases[record.id] = kept.id

    def _is_intact(self, id: str) -> bool:
        """Whether a source is still what this work read: neither deleted nor cut by forgetting since it began."""
        source = self.get(id)
        if source is None:
            return False
        return self._read_at is None or source.version <= self._read_at or not vocabulary.CUT.of(source)

    def _repeats(self, new: Record, old: Record) -> bool:
        lapsed = old.archived or (old.expires_at and old.expires_at <= self.now) or (old.until and old.until <= new.at)
        return _wording(new) == _wording(old) and not lapsed

    def _know(self, record: Record) -> Record:
        self.result.known.append(record)
        return record

    def _confirm(self, old: Record, new: Record) -> Record:
        """Note that a fact was said again. The assistant's repeating it proves nothing."""
        if new.source not in ("user", old.source) or new.source == "assistant":
            return self._know(old)
        last = max(old.confirmed_at or old.at, new.at)
        # A fact that was also stated directly outlives the messages that repeat it.
        direct = {vocabulary.DIRECT: True} if bool(old.derived_from) != bool(new.derived_from) else {}
        merged = self.put(
            old,
            at=min(old.at, new.at),
            confirmed_at=last if last > min(old.at, new.at) else None,
            source=new.source,
            importance=max(old.importance, new.importance) if "importance" in new.model_fields_set else old.importance,
            pinned=old.pinned or new.pinned,
            derived_from=tuple(dict.fromkeys(old.derived_from + new.derived_from)),
            metadata=new.metadata | old.metadata | direct,
        )
        return self._know(merged)

    def _place(self, new: Record) -> Record:
        """Put a keyed fact into its history by event time, so that the order of arrival does not matter."""
        ids = self._chains.setdefault(slot(new), [])
        chain = sorted(filter(None, map(self.get, ids)), key=lambda record: record.at)
        earlier = next((record for record in reversed(chain) if record.at <= new.at), None)
        later = next((record for record in chain if record.at > new.at), None)
        if earlier and self._repeats(new, earlier):
            return self._confirm(earlier, new)
        if earlier and (earlier.until is None or earlier.until > new.at):
            if earlier.confirmed_at and earlier.confirmed_at > new.at:
                # The old value was said again after this one, so it is true again from then.
                again = {"id": stable_id(earlier.id, new.id), "at": earlier.confirmed_at, "confirmed_at": None}
                later = self.put(earlier.model_copy(update=again))
                ids.append(later.id)
                earlier = earlier.model_copy(update={"confirmed_at": None})
            self.put(earlier, until=new.at)
        if later and new.until is None and new.source == "user" and self._repeats(new, later):
            return self._confirm(later, new)
        ids.append(new.id)
        return self.put(new, until=min(filter(None, (new.until, later.at if later else None)), default=None))

    async def _link(self, link: Sequence[Edge], unlink: Sequence[Edge]) -> None:
        if not (link or unlink):
            return
        name = self._aliases.get
        link = [
            e.model_copy(update={"source": name(e.source, e.source), "target": name(e.target, e.target)})
            async for e in paced(link)
        ]
        ends = {end for edge in link for end in (edge.source, edge.target)}
        await self.load(ends)
        known = {end for end in ends if self.get(end)}
        if (ancestors := self.scope.lineage[:-1]) and ends - known:
            inherited = await self.store.find(ancestors, EVERYTHING.model_copy(update={"ids": tuple(ends - known)}))
            known |= {record.id for record in inherited}
        self.batch.require += known
        sources = list({edge.source for edge in (*link, *unlink)})
        stored = {edge.id: edge async for edge in paced(await self.store.edges([self.scope], touching=sources))}
        for edge in unlink:
            if old := stored.pop(edge.id, None):
                self.batch.unlink.append(old)
                self.result.unlinked.append(old)
        async for id, edge in paced({edge.id: edge async for edge in paced(link)}.items()):
            edge = edge.model_copy(update={"pending": not {edge.source, edge.target} <= known})
            old = stored.get(id)
            if old is None or old.model_copy(update={"at": edge.at}) != edge:
                self.batch.link.append(edge)
                self.result.linked.append(edge)
                self.result.unlinked += [old] if old else []
