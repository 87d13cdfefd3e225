"""Which records were recalled, when, and with which others."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple, Self

from dormio import DormioError, Event, Hit, Host, Query, Scope, Sleep, events
from dormio_deep_sleep.history import DAY
from dormio_deep_sleep.settings import Settings

FLUSH_SECONDS = 5
JOURNAL_DAYS = 365
# How many journal entries a nap reads, and a full run; each holds up to FLUSH_SECONDS of recalls.
NAP_ENTRIES = 50
MAX_ENTRIES = 20_000
MAX_RECALLS_PER_ENTRY = 500
MAX_HITS = 20
THROUGH_AN_EDGE = 0.5


class Recall(NamedTuple):
    at: float
    turn: str
    weights: dict[str, float]
    """By record id, the best hit first."""


class Usage:
    """Gathers recalls in memory and writes them in batches, so that recalling costs no write of its own."""

    name = "recall_counts"
    types = ("recalled", "erased")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._waiting: dict[Scope, list[Recall]] = {}
        self._writer: asyncio.Task[None] | None = None
        self._closing, self._writing = asyncio.Event(), asyncio.Lock()

    async def __aenter__(self) -> Self:
        # The memory may be opened again in another event loop.
        self._closing, self._writing, self._writer = asyncio.Event(), asyncio.Lock(), None
        return self

    async def __aexit__(self, *error: object) -> None:
        self._closing.set()
        if self._writer:
            await self._writer

    async def observe(self, event: Event) -> None:
        if isinstance(event, events.Recalled):
            self._note(event.hits[:MAX_HITS], event.run or uuid.uuid4().hex[:12])
        elif isinstance(event, events.Erased):
            self._waiting = {s: recalls for s, recalls in self._waiting.items() if not Scope(event.scope).covers(s)}

    async def recent(self, sleep: Sleep) -> list[Recall]:
        """The recalls of the last `recall_days`, oldest first, one for each turn.

        Recall may show a message in place of the facts that it stated, so the message counts for them.
        """
        await self._write([sleep.scope])
        limit = NAP_ENTRIES if sleep.nap else MAX_ENTRIES
        entries = await self._host.state.scan(sleep.scope, prefix="recalls/", reverse=True, limit=limit)
        start, turns = self._start(sleep), dict[str, Recall]()
        for recall in (Recall(*item) for entry in reversed(entries) for item in entry.value):
            if recall.at >= start:
                turns.setdefault(recall.turn, recall).weights.update(recall.weights)
        ids, stated = tuple({id for recall in turns.values() for id in recall.weights}), dict[str, list[str]]()
        for fact in await sleep.find(Query(kinds=("fact",), derived_from=ids)) if ids else ():
            for source in fact.derived_from:
                stated.setdefault(source, []).append(fact.id)
        return [recall._replace(weights=_with_facts(recall.weights, stated)) for recall in turns.values()]

    async def last_used(self, sleep: Sleep) -> dict[str, float]:
        """When each record was last recalled. Journal entries that are no longer recent are folded into one."""
        await self._write([sleep.scope])
        state, start = self._host.state, self._start(sleep)
        folded = await state.get(sleep.scope, "last_used")
        last: dict[str, float] = folded.value if folded else {}
        stale = []
        for entry in await state.scan(sleep.scope, prefix="recalls/"):
            recalls = [Recall(*item) for item in entry.value]
            for recall in recalls:
                last |= {id: max(recall.at, last.get(id, recall.at)) for id in recall.weights}
            stale += [entry.key] if recalls[-1].at < start else []
        if stale and not sleep.dry_run:
            await state.put(sleep.scope, "last_used", last)
            for key in stale:
                await state.delete(sleep.scope, key)
        return last

    def _start(self, sleep: Sleep) -> float:
        return (sleep.now - timedelta(days=self._host.settings_for(sleep.scope).recall_days)).timestamp()

    def _note(self, hits: Iterable[Hit], turn: str) -> None:
        by_scope: dict[str, dict[str, float]] = {}
        for hit in hits:
            stated = (hit.record.kind, hit.record.source) == ("message", "user")
            unasked = hit.part != "relevant"
            if hit.record.scope and not unasked and (hit.record.layer == "semantic" or stated):
                indirect = bool(hit.why) and all(reason.path for reason in hit.why)
                by_scope.setdefault(hit.record.scope, {})[hit.record.id] = THROUGH_AN_EDGE if indirect else 1.0
        for scope, weights in by_scope.items():
            waiting = self._waiting.setdefault(Scope(scope), [])
            if len(waiting) < MAX_RECALLS_PER_ENTRY:
                waiting.append(Recall(self._host.now().timestamp(), turn, weights))
        if by_scope and (self._writer is None or self._writer.done()):
            # It writes for every scope, so it must not inherit the erasure fence of this one turn.
            self._writer = asyncio.create_task(self._write_behind(), context=contextvars.Context())

    async def _write_behind(self) -> None:
        while self._waiting:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), FLUSH_SECONDS)
            await self._write(list(self._waiting))

    async def _write(self, scopes: Iterable[Scope]) -> None:
        for scope in scopes:
            async with self._writing:
                if recalls := self._waiting.pop(scope, None):
                    key = f"recalls/{recalls[0].at:017.3f}/{uuid.uuid4().hex[:8]}"
                    try:
                        await self._host.state.put(scope, key, recalls, ttl=JOURNAL_DAYS * DAY)
                    except DormioError as error:
                        logging.getLogger("dormio").warning("recall counts were not saved: %s", error)


def _with_facts(weights: dict[str, float], stated: dict[str, list[str]]) -> dict[str, float]:
    spread: dict[str, float] = {}
    for id, weight in weights.items():
        for each in stated.get(id, [id]):
            spread[each] = max(weight, spread.get(each, 0))
    return spread
