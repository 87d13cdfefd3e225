"""Keeps each run's changes in the plugin's state, phase by phase, so that a run cut short can be undone too."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from dormio import Committed, Event, Host, Middleware, PhaseReport, Query, Scope, Step, events, vocabulary
from dormio_deep_sleep.deltas import deltas
from dormio_deep_sleep.report import Run, outline
from dormio_deep_sleep.settings import Settings

T = TypeVar("T")

PAGE = 500
DAY = 24 * 3600


class Page(NamedTuple):
    """One state entry's worth of changes."""

    deltas: list[tuple[int, dict[str, Any]]]
    about: list[str]
    working: bool


class History(Middleware):
    name = "sleep_history"
    types = ("changed",)

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        result = await proceed()
        if (
            isinstance(result, PhaseReport)
            and not result.dry_run
            and (result.changes or result.error or not result.nap)
        ):
            await self._keep(step, result)
        return result

    async def observe(self, event: Event) -> None:
        """Deleted working memory may state a fact without naming it as a source, so any forgetting drops it all."""
        if isinstance(event, events.Changed) and event.forgotten:
            scope = Scope(event.scope)
            for entry in await self._host.state.scan(scope, prefix="working/"):
                await self._host.state.delete(scope, entry.key)

    async def _keep(self, step: Step, phase: PhaseReport) -> None:
        state, scope = self._host.state, step.scope
        ttl = self._host.settings_for(scope).history_days * DAY
        entry = await state.get(scope, f"run/{phase.run}")
        run = Run(**entry.value) if entry else Run(run=phase.run, scope=scope, at=step.started, nap=phase.nap)
        run.phases.append(outline(phase))
        await state.put(scope, f"run/{phase.run}", run.model_dump(mode="json"), ttl=ttl)
        if not phase.changes:
            return
        about: dict[str, list[str]] = {}
        pages = await asyncio.to_thread(lambda: [(page, json.dumps(page.deltas)) for page in _pages(phase.changes)])
        for number, (page, encoded) in enumerate(pages):
            key = f"{'working' if page.working else 'changes'}/{phase.run}/{phase.name}/{number:07}"
            await state.put(scope, key, encoded, ttl=ttl, about=page.about)
            about[key] = page.about
        await self._drop_forgotten(scope, phase.changes, about)

    async def _drop_forgotten(self, scope: Scope, committed: Committed, about: dict[str, list[str]]) -> None:
        """A record forgotten between the commit and the writing of its page was purged too early to take the page."""
        held = {id for ids in about.values() for id in ids}
        quoted = {id: r.version for r in committed.deleted if r.kind == "summary" for id in r.derived_from}
        if ids := tuple(held.intersection([*quoted, *(after.id for _, after in committed.updated)])):
            left = await self._host.store.find([scope], Query(ids=ids, history=True, hidden=True))
            cut = {r.id for r in left if r.id in quoted and vocabulary.CUT.of(r) and r.version > quoted[r.id]}
            gone = cut | set(ids).difference(record.id for record in left)
            for key in [key for key, each in about.items() if not gone.isdisjoint(each)]:
                await self._host.state.delete(scope, key)


async def recorded(host: Host[Settings], scope: Scope, run: str, phase: str) -> list[dict[str, Any]]:
    """The fields of each of a phase's changes in order, less those that held something since forgotten."""
    entries = []
    for shelf in ("changes", "working"):
        entries += await host.state.scan(scope, prefix=f"{shelf}/{run}/{phase}/")

    def decode() -> list[dict[str, Any]]:
        numbered = dict(item for entry in entries for item in json.loads(entry.value))
        return [numbered[number] for number in sorted(numbered)]

    return await asyncio.to_thread(decode)


def _pages(committed: Committed) -> Iterator[Page]:
    """A change that holds content has a page to itself, so that forgetting one record costs no other's undo."""
    shared = {working: Page([], [], working) for working in (False, True)}
    for number, delta in enumerate(deltas(committed)):
        item = number, delta.model_dump(mode="json", exclude_defaults=True)
        working = delta.record is not None and delta.record.layer == "working"
        if delta.about and not working:
            yield Page([item], list(delta.about), False)
            continue
        shared[working].deltas.append(item)
        shared[working].about.extend(delta.about)
        if len(shared[working].deltas) == PAGE:
            yield shared[working]
            shared[working] = Page([], [], working)
    yield from (page for page in shared.values() if page.deltas)
