"""Puts vital facts into every turn's memory: a request for a snack says nothing that would recall an allergy."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from dormio import Hit, Host, Middleware, Reason, Record, Search, Step, text
from dormio_deep_sleep.risk import risk_of
from dormio_deep_sleep.settings import VITAL, VITAL_IMPORTANCE, Settings

T = TypeVar("T")

MAX_READ = 100
MAX_TOKENS = 200
# What a prompt spends on a fact beside its text: the date, the key and who said it.
HEADING_TOKENS = 15

_hydrating: ContextVar[bool] = ContextVar("hydrating", default=False)


class VitalFacts(Middleware):
    name = "vital_facts"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        token = _hydrating.set(step.name == "hydrate")
        try:
            return await proceed()
        finally:
            _hydrating.reset(token)

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if not (_hydrating.get() and search.max_tokens):
            return hits
        found = {(hit.record.scope, hit.record.id): hit for hit in hits}
        room, vital = min(MAX_TOKENS, search.max_tokens // 2), []
        for fact in await self._facts(search):
            if (cost := text.count_tokens(fact.text) + HEADING_TOKENS) <= room:
                room -= cost
                unasked = Hit(record=fact, score=1, why=(Reason(signal=VITAL),))
                vital.append(found.pop((fact.scope, fact.id), unasked))
        return [*vital, *found.values()]

    async def _facts(self, search: Search) -> list[Record]:
        """The nearest scope's first, and of those the most important."""
        important = {"kinds": ("fact",), "min_importance": VITAL_IMPORTANCE, "order": "-position", "limit": MAX_READ}
        facts = await self._host.store.find(search.scope.lineage, search.query.model_copy(update=important))
        vital = [fact for fact in facts if fact.searchable and search.query.matches(fact) and is_vital(fact)]
        return sorted(vital, key=lambda fact: (-len(fact.scope), -fact.importance))


def is_vital(fact: Record) -> bool:
    return bool(fact.metadata.get(VITAL)) or risk_of(fact) == "hazard"
