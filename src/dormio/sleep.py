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
from typing import TYPE_CHECKING

from dormio.background import describe
from dormio.errors import ConfigError, ErasedError, suggest
from dormio.protocols import Phase, Step
from dormio.records import Committed, Edge, Query, Record
from dormio.runtime import Runtime
from dormio.scope import Scope
from dormio.state import State

if TYPE_CHECKING:
    from dormio.memory import Memory

PHASE_SECONDS = 600


@dataclass(frozen=True)
class Sleep:
    """What a phase sees: one scope, without its ancestors."""

    scope: Scope
    now: datetime
    nap: bool
    dry_run: bool
    memory: Memory

    async def find(self, query: Query) -> list[Record]:
        return await self.memory.find(self.scope, query, inherited=False)

    async def edges(self, touching: Sequence[str] | None = None) -> list[Edge]:
        return await self.memory.edges(self.scope, touching, inherited=False)


@dataclass(frozen=True)
class PhaseReport:
    name: str
    seconds: float
    reason: str = ""
    changes: Committed = field(default_factory=Committed)
    error: str | None = None


@dataclass(frozen=True)
class SleepReport:
    run: str
    scope: str
    at: datetime
    dry_run: bool
    phases: list[PhaseReport]


def in_order(phases: Sequence[Phase]) -> list[Phase]:
    named = {phase.name: phase for phase in phases}
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(named, ()))
    for phase in phases:
        sorter.add(phase.name, *(name for name in getattr(phase, "after", ()) if name in named))
        for name in getattr(phase, "before", ()):
            if name in named:
                sorter.add(name, phase.name)
    try:
        return [named[name] for name in sorter.static_order()]
    except CycleError as error:
        raise ConfigError(f"phases wait for each other: {' -> '.join(error.args[1])}") from None


async def run_phases(
    memory: Memory, runtime: Runtime, scope: Scope, *, dry_run: bool, nap: bool, only: Sequence[str] | None
) -> SleepReport:
    phases = in_order(runtime.registry["phases"])
    names = [phase.name for phase in phases]
    for name in only or ():
        if name not in names:
            raise ConfigError(f'unknown phase "{name}"{suggest(name, names)}')
    sleep = Sleep(scope, runtime.clock(), nap, dry_run, memory)
    report = SleepReport(uuid.uuid4().hex[:12], scope, sleep.now, dry_run, [])
    async with State(runtime, "sleep").lock(scope, "lock"), runtime.fence(scope):
        for phase in phases:
            if (only is None or phase.name in only) and (not nap or getattr(phase, "nap", False)):
                step = Step("phase", phase.name, scope, runtime.clock())
                report.phases.append(await runtime.step(step, partial(_run, phase, sleep)))
    return report


async def _run(phase: Phase, sleep: Sleep) -> PhaseReport:
    start = time.perf_counter()
    try:
        changes = await asyncio.wait_for(phase.run(sleep), PHASE_SECONDS)
        committed = await sleep.memory.commit(sleep.scope, changes, dry_run=sleep.dry_run)
    except ErasedError:
        raise
    except Exception as error:
        return PhaseReport(phase.name, time.perf_counter() - start, error=describe(error))
    return PhaseReport(phase.name, time.perf_counter() - start, changes.reason, committed)
