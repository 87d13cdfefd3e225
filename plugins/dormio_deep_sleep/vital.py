"""Puts vital facts into every turn's memory: a request for a snack says nothing that would recall an allergy."""

from __future__ import annotations

from dormio import Hit, Host, Query, Reason, Record, Scope, Search, text
from dormio_deep_sleep.risk import risk_of
from dormio_deep_sleep.settings import VITAL, VITAL_IMPORTANCE, Settings

MAX_FACTS = 100
TRACKED_SCOPES = 10_000
MAX_TOKENS = 200
# What a prompt spends on a fact beside its text: the date, the key and who said it.
HEADING_TOKENS = 15

_IMPORTANT = Query(min_importance=VITAL_IMPORTANCE, history=True, order="version")


class VitalFacts:
    name = "vital_facts"
    after = ("hybrid", "spreading", "routine", "rerank", "current_summaries")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._known: dict[Scope, tuple[int, tuple[str, ...]]] = {}

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if not (search.max_tokens and (search.turn or search.standing_tokens is not None)):
            return hits
        found = {(hit.record.scope, hit.record.id): hit for hit in hits}
        room, vital = min(MAX_TOKENS, search.max_tokens // 2), []
        for fact in await self._facts(search):
            if (cost := text.count_tokens(fact.text) + HEADING_TOKENS) <= room:
                room -= cost
                unasked = Hit(record=fact, score=1, why=(Reason(signal=VITAL),), part="standing")
                vital.append(found.pop((fact.scope, fact.id), unasked))
        return [*vital, *found.values()]

    async def _facts(self, search: Search) -> list[Record]:
        lineage, store = search.scope.lineage, self._host.store
        heads = zip(lineage, await store.heads(lineage), strict=True)
        if not (ids := [id for scope, head in heads for id in await self._ids(scope, head.revision)]):
            return []
        wanted = {"ids": tuple(ids), "min_importance": VITAL_IMPORTANCE}
        facts = await store.find(lineage, search.query.model_copy(update=wanted))
        vital = [fact for fact in facts if fact.searchable and search.query.matches(fact) and is_vital(fact)]
        return sorted(vital, key=_precedence)

    async def _ids(self, scope: Scope, revision: int) -> tuple[str, ...]:
        """The facts that have been vital. No index finds them, so only what was written since the last turn is read."""
        seen, ids = self._known.pop(scope, (0, ()))
        if revision > seen:
            query = _IMPORTANT.replace(since=seen) if seen else _IMPORTANT.replace(kinds=("fact",))
            written = await self._host.store.find([scope], query)
            new = (record.id for record in written if record.kind == "fact" and is_vital(record))
            if len(ids := tuple(dict.fromkeys((*ids, *new)))) > MAX_FACTS:  # replaced and forgotten ones go first
                current = await self._host.store.find([scope], Query(ids=ids, now=self._host.now()))
                ids = tuple(fact.id for fact in sorted(current, key=_precedence)[:MAX_FACTS])
        self._known[scope] = revision, ids
        if len(self._known) > TRACKED_SCOPES:
            del self._known[next(iter(self._known))]
        return ids


def _precedence(fact: Record) -> tuple[float, ...]:
    return -len(fact.scope), fact.source != "user", -fact.importance, -fact.position


def is_vital(fact: Record) -> bool:
    return bool(fact.metadata.get(VITAL)) or risk_of(fact) == "hazard"
