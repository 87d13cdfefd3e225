"""A dry run of sleep, in which each phase must see what the earlier ones would have done."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import cast

from dormio.contracts.records import Changes, Committed, Edge, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Store
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import admit, work_out
from dormio.memory.plan import Plan


class DryRunStore:
    """The store as it would read if a dry run's changes had been made."""

    def __init__(self, store: Store, revision: int) -> None:
        self.heads, self.matching = store.heads, store.matching
        self._store, self._revision = store, revision
        self._records: dict[str, Record | None] = {}
        self._edges: dict[str, Edge | None] = {}
        self._touching: dict[str, list[str]] = {}

    async def commit(self, runtime: Runtime, scope: Scope, changes: Changes) -> Committed:
        changes = await admit(runtime, scope, changes)
        plan = await work_out(runtime, Plan(cast(Store, self), scope, runtime.clock()), changes)
        self._records |= dict.fromkeys(record.id for record in plan.batch.delete)
        for record, _ in plan.batch.put:
            self._revision += 1
            place = {"version": self._revision, "position": record.position or self._revision}
            self._records[record.id] = record.model_copy(update=place)
        self._edges |= dict.fromkeys(edge.id for edge in (*plan.result.unlinked, *plan.batch.unlink))
        for edge in plan.batch.link:
            self._edges[id := edge.id] = edge
            for end in (edge.source, edge.target):
                self._touching.setdefault(end, []).append(id)
        return plan.result

    async def find(self, scopes: Sequence[Scope], query: Query) -> list[Record]:
        wanted = limit = None if query.limit is None else query.offset + query.limit
        while True:  # the dry run's records replace stored ones, so a page may need topping up
            stored = await self._store.find(scopes, query.model_copy(update={"offset": 0, "limit": limit}))
            found = [r for r in stored if r.id not in self._records]
            if not (wanted and limit) or len(found) >= wanted or len(stored) < limit:
                break
            limit *= 2
        ids, rest = self._records if query.ids is None else set(query.ids), query.model_copy(update={"ids": None})
        found += [r for id in ids if (r := self._records.get(id)) and r.scope in scopes and rest.matches(r)]
        found.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
        return found[query.offset :][: query.limit]

    async def edges(
        self, scopes: Sequence[Scope], *, touching: Sequence[str] | None = None, pending: bool | None = None
    ) -> list[Edge]:
        stored = await self._store.edges(scopes, touching=touching, pending=pending)
        edges = {edge.id: edge for edge in stored}
        new = self._edges if touching is None else (id for end in touching for id in self._touching.get(end, ()))
        found = (self._edges.get(id, edges.get(id)) for id in sorted({*edges, *new}))
        return [edge for edge in found if edge and pending in (None, edge.pending)]
