"""Orders and runs the phases of Deep Sleep."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter
from typing import TYPE_CHECKING, cast

from dormio import door
from dormio.background import describe, log
from dormio.errors import ConfigError, ConflictError, ErasedError, PluginError, suggest
from dormio.events import Event
from dormio.forgetting import forget
from dormio.plan import Plan
from dormio.protocols import Phase, Step
from dormio.records import Changes, Committed, Edge, Query, Record
from dormio.runtime import Runtime
from dormio.scope import Scope
from dormio.state import State
from dormio.store import Store

if TYPE_CHECKING:
    from dormio.memory import Memory

ATTEMPTS = 3


@dataclass(frozen=True)
class Sleep:
    """What a phase sees: one scope, without its ancestors, as the earlier phases left it (in a dry run too)."""

    scope: Scope
    now: datetime
    nap: bool
    dry_run: bool
    memory: Memory
    since: int | None
    """In a nap, `Query(since=sleep.since)` finds what was written after the last run. Otherwise it is None."""
    _store: Store = field(repr=False)

    async def find(self, query: Query) -> list[Record]:
        found = await self._store.find([self.scope], self.memory._bound(self.scope, query).replace(now=self.now))
        return await door.release(self.memory._runtime, self.scope, found)

    async def edges(self, touching: Sequence[str] | None = None, *, pending: bool | None = None) -> list[Edge]:
        return await self._store.edges([self.scope], touching=touching, pending=pending)


@dataclass(frozen=True)
class PhaseReport:
    name: str
    run: str
    dry_run: bool
    nap: bool
    seconds: float
    reason: str
    changes: Committed
    error: str | None


@dataclass(frozen=True)
class SleepReport:
    run: str
    scope: str
    at: datetime
    dry_run: bool
    nap: bool
    phases: list[PhaseReport]


@dataclass(frozen=True)
class Slept(Event):
    """A whole run in which no phase failed has dealt with the scope up to this revision. For observers only."""

    type = "slept"
    revision: int


class Rehearsal:
    """The store as it would read if a dry run's changes had been made."""

    def __init__(self, store: Store, revision: int) -> None:
        self.heads, self.matching = store.heads, store.matching
        self._store, self._revision = store, revision
        self._records: dict[str, Record | None] = {}
        self._edges: dict[str, Edge | None] = {}
        self._touching: dict[str, list[str]] = {}

    async def commit(self, runtime: Runtime, scope: Scope, changes: Changes) -> Committed:
        changes = await door.admit(runtime, scope, changes)
        plan = Plan(cast(Store, self), scope, runtime.clock())
        await plan.include(changes)
        if changes.forget:
            await forget(plan, changes.forget)
        await plan.finish()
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
        while True:  # rehearsed records replace stored ones, so a page may need topping up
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


def in_order(phases: Sequence[Phase]) -> list[Phase]:
    named = {phase.name: phase for phase in phases}
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(named, ()))
    for phase in phases:
        after, before = (getattr(phase, side, ()) for side in ("after", "before"))
        for name in named.keys() & ({after} if isinstance(after, str) else set(after)):
            sorter.add(phase.name, name)
        for name in named.keys() & ({before} if isinstance(before, str) else set(before)):
            sorter.add(name, phase.name)
    try:
        sorter.prepare()
    except CycleError as error:
        raise ConfigError(f"phases wait for each other: {' -> '.join(error.args[1])}") from None
    ordered, ready = [], set[str]()
    while sorter.is_active():  # of those that are free to run, the one offered first goes first
        ready.update(sorter.get_ready())
        ordered.append(next(phase for phase in phases if phase.name in ready))
        ready.remove(ordered[-1].name)
        sorter.done(ordered[-1].name)
    return ordered


async def run_phases(
    memory: Memory, runtime: Runtime, scope: Scope, *, dry_run: bool, nap: bool, only: Sequence[str] | None
) -> SleepReport:
    phases = in_order(runtime.registry["phases"])
    names, state = [phase.name for phase in phases], State(runtime, "sleep")
    for name in only or ():
        if name not in names:
            raise ConfigError(f'unknown phase "{name}"{suggest(name, names)}')
    await runtime.background.settle(scope)
    async with state.lock(scope, "lock"), runtime.fence(scope):
        [start], mark = await runtime.store.heads([scope]), await state.get(scope, "revision")
        store = cast(Store, Rehearsal(runtime.store, start.revision)) if dry_run else runtime.store
        sleep = Sleep(scope, runtime.clock(), nap, dry_run, memory, (mark.value if mark else 0) if nap else None, store)
        report = SleepReport(uuid.uuid4().hex[:12], scope, sleep.now, dry_run, nap, [])
        for phase in phases:
            if (only is None or phase.name in only) and (not nap or getattr(phase, "nap", False)):
                step = Step("phase", phase.name, scope, runtime.clock())
                report.phases.append(await runtime.step(step, partial(_run, runtime, phase, sleep, report.run)))
        if only is None and not dry_run:
            # The run's own writes are not news to the next one, unless someone else's lie among them.
            commits = (phase.changes for phase in report.phases if phase.changes)
            own = sum(max(1, len(c.added) + len(c.updated) + len(c.deleted)) for c in commits)
            [end] = await runtime.store.heads([scope])
            revision = end.revision if end.revision == start.revision + own else start.revision
            await state.put(scope, "revision", revision)
            if not nap and not any(phase.error for phase in report.phases):
                runtime.emit(Slept(revision, scope=scope))
    return report


async def _run(runtime: Runtime, phase: Phase, sleep: Sleep, run: str) -> PhaseReport:
    start, reason, committed, fault = time.perf_counter(), "", Committed(), None
    for _ in range(ATTEMPTS):
        try:
            changes = await _propose(phase, sleep, runtime.settings.for_scope(sleep.scope).phase_timeout)
            if changes and isinstance(sleep._store, Rehearsal):
                committed = await sleep._store.commit(runtime, sleep.scope, changes)
            elif changes:
                committed = await sleep.memory.commit(sleep.scope, changes.model_copy(update={"reason": phase.name}))
            reason, fault = changes.reason if committed else "", None
        except ErasedError:
            raise
        except ConflictError as error:  # a turn changed what the phase had read: the turn wins
            fault = describe(error)
            continue
        except Exception as error:
            fault = describe(error)
        break
    if fault:
        log.warning('sleep phase "%s" failed: %s', phase.name, fault)
    seconds = time.perf_counter() - start
    return PhaseReport(phase.name, run, sleep.dry_run, sleep.nap, seconds, reason, committed, fault)


async def _propose(phase: Phase, sleep: Sleep, seconds: float) -> Changes:
    start, task = time.monotonic(), asyncio.create_task(phase.run(sleep))
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    if not task.done() or time.monotonic() - start > seconds:
        raise PluginError(f'it took longer than {seconds:g} seconds, the "phase_timeout" setting')
    if not isinstance(changes := task.result(), Changes):
        raise PluginError(f"it returned {type(changes).__name__}, not Changes")
    return changes
