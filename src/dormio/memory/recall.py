"""The one way out of the store: listing and searching, with the scope rule and the filters."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from dormio.contracts.limits import clean_text
from dormio.contracts.protocols import Search
from dormio.contracts.records import LAYERS, Briefing, Hit, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Store
from dormio.contracts.times import When, as_time
from dormio.contracts.turn import Turn
from dormio.contracts.where import Where
from dormio.errors import InputError
from dormio.hosting import snapshots
from dormio.hosting.runtime import Runtime
from dormio.hosting.snapshots import Snapshot, within
from dormio.memory.briefing import lay_out
from dormio.memory.commit import release
from dormio.memory.plan import slot
from dormio.memory.zones import Zones
from dormio.text import Language, brief

MAX_HITS = 1000
STANDING_SHARE = 0.4
EARLIER_MESSAGES = 6
_MANY_HITS = 400
"""Wording more than these takes long enough to hold up other tenants."""


class Reader:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def find(self, scope: Scope, query: Query, *, inherited: bool) -> list[Record]:
        await self._runtime.background.settle(scope)
        query = self._bound(scope, query)
        records = await self._runtime.store.find(scope.lineage if inherited else [scope], query)
        return await self._visible(scope, records, query)

    async def own(self, store: Store, scope: Scope, query: Query, now: datetime) -> list[Record]:
        """One scope's records at a fixed time, from a store that may be a dry run's."""
        found = await store.find([scope], self._bound(scope, query).replace(now=now))
        return await release(self._runtime, scope, found)

    async def recall(self, scope: Scope, text: str, limit: int, as_of: When | None, where: Query | None) -> list[Hit]:
        if not 1 <= limit <= MAX_HITS:
            raise InputError(f"limit must be between 1 and {MAX_HITS}")
        search = Search(scope, clean_text(text, "a query"), self._conditions(scope, as_of, where), limit)
        return (await self._search(search))[:limit]

    async def context(
        self,
        scope: Scope,
        text: str,
        max_tokens: int,
        as_of: When | None = None,
        where: Query | None = None,
        turn: Turn | None = None,
    ) -> tuple[str, list[Hit]]:
        """The block for a prompt, and the hits in it."""
        search = self._for_prompt(scope, text, max_tokens, self._conditions(scope, as_of, where), turn)
        hits = await self._search(search)
        unseen = [hit for hit in hits if hit.record.id not in search.without]
        return brief(unseen, max_tokens, scope, self._languages())

    async def briefing(
        self,
        scope: Scope,
        text: str,
        earlier: Sequence[Record],
        max_tokens: int,
        recalled_tokens: int | None = None,
        turn: Turn | None = None,
    ) -> Briefing:
        search = self._for_prompt(scope, text, max_tokens, self._conditions(scope, None, None), turn)
        standing_tokens = int(max_tokens * STANDING_SHARE)
        search = replace(search, standing_tokens=standing_tokens, earlier=tuple(earlier[-EARLIER_MESSAGES:]))
        word = partial(lay_out, hits := await self._search(search), search, recalled_tokens, self._languages())
        return await asyncio.to_thread(word) if len(hits) > _MANY_HITS else word()

    def _languages(self) -> list[Language]:
        registry = self._runtime.registry
        return [each.item for each in registry.collect("languages")] if registry.declares("languages") else []

    def _for_prompt(self, scope: Scope, text: str, max_tokens: int, query: Query, turn: Turn | None) -> Search:
        if max_tokens < 1:
            raise InputError("max_tokens must be at least 1")
        limit = min(MAX_HITS, max(10, max_tokens // 20))
        shown = frozenset({*turn.shown, *(record.id for record in (*turn.history, *turn.messages))} if turn else ())
        return Search(scope, clean_text(text, "a query"), query, limit, max_tokens, shown, turn)

    async def _search(self, search: Search) -> list[Hit]:
        await self._runtime.background.settle(search.scope)
        outer = snapshots.current()
        with nullcontext() if outer and outer.scope == search.scope else within(Snapshot(search.scope)):
            return await self._retrieve(search)

    async def _retrieve(self, search: Search) -> list[Hit]:
        runtime, scope, hits = self._runtime, search.scope, list[Hit]()
        await runtime.embedding.catch_up(scope.lineage)
        zones = await Zones.of(runtime, scope)
        search = replace(search, zone=search.turn.now.tzinfo if search.turn else await zones.current())
        asks = search.text.strip() or search.standing_tokens is not None
        for retriever in runtime.registry["retrievers"] if asks else ():
            hits = await retriever.retrieve(search, hits)
        # A record with no scope comes from an outside source, such as a search engine.
        hits = [hit for hit in hits if not hit.record.scope or hit.record.scope in scope.lineage]
        if where := search.query.where:  # a retriever from before it was added would not know of it
            hits = [hit for hit in hits if Where.of(where).holds(hit.record.metadata)]
        shown = {(r.scope, r.id): r for r in await self._visible(scope, [hit.record for hit in hits], search.query)}
        found = ((hit, shown.get((hit.record.scope, hit.record.id))) for hit in hits)
        return [_showing(hit, record, zones) for hit, record in found if record]

    def _conditions(self, scope: Scope, as_of: When | None, where: Query | None) -> Query:
        query = self._bound(scope, where or Query())
        query = query if as_of is None else query.replace(as_of=as_time(as_of))
        if query.min_importance is None and (least := self._runtime.settings.for_scope(scope).min_importance):
            query = query.replace(min_importance=least)
        return query

    def _bound(self, scope: Scope, query: Query) -> Query:
        """The query at the memory's time, in the layers that are on."""
        if not isinstance(query, Query):
            raise InputError(f'conditions are a Query, such as Query(label="TICKET"), not {type(query).__name__}')
        fields: dict[str, Any] = {"now": self._runtime.clock()}
        if len(on := self._runtime.settings.for_scope(scope).layers) < len(LAYERS):
            fields["layers"] = tuple(layer for layer in query.layers or LAYERS if layer in on)
        return query.model_copy(update=fields)

    async def _visible(self, scope: Scope, records: list[Record], query: Query) -> list[Record]:
        """Less an ancestor's values that a nearer scope shadows, and through the filters."""
        keys = tuple({record.key for record in records if record.key and record.scope != scope})
        if keys and not query.history:
            rivals = await self._runtime.store.find(scope.lineage, Query(keys=keys, as_of=query.as_of, now=query.now))
            nearest = {slot(r): r.scope for r in sorted(rivals, key=lambda r: len(r.scope))}
            records = [r for r in records if nearest.get(slot(r), r.scope) == r.scope]
        return await release(self._runtime, scope, records)


def _showing(hit: Hit, record: Record, zones: Zones) -> Hit:
    """The hit with its record as the filters left it, and on its speaker's clock."""
    if (placed := zones.placed(record)) is hit.record:
        return hit
    return hit.model_copy(update={"record": placed, "spans": hit.spans if record == hit.record else ()})
