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
from typing import TYPE_CHECKING, cast

from dormio import door
from dormio.background import log
from dormio.errors import ConfigError, ConflictError, ErasedError, PluginError, describe, suggest
from dormio.events import Slept
from dormio.protocols import Phase, Step
from dormio.records import Changes, Committed, Edge, Query, Record
from dormio.rehearsal import Rehearsal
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
