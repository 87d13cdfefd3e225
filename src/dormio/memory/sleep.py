"""Runs the phases of Deep Sleep."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from dormio.contracts.protocols import Phase, Step
from dormio.contracts.records import Changes, Committed
from dormio.contracts.scope import Scope
from dormio.contracts.sleep import PhaseReport, Sleep, SleepReport
from dormio.contracts.store import Store
from dormio.errors import ConfigError, ConflictError, ErasedError, PluginError, describe, suggest
from dormio.events import Slept
from dormio.hosting.runtime import Runtime
from dormio.hosting.state import State
from dormio.memory.dry_run import DryRunStore

if TYPE_CHECKING:
    from dormio.memory.facade import Memory

ATTEMPTS = 3


async def run_phases(
    memory: Memory, runtime: Runtime, scope: Scope, *, dry_run: bool, nap: bool, only: Sequence[str] | None
) -> SleepReport:
    phases = runtime.registry["phases"]
    names, state = [phase.name for phase in phases], State(runtime, "sleep")
    for name in only or ():
        if name not in names:
            advice = suggest(name, names) or '; if a plugin has it, name that plugin in "enable"'
            raise ConfigError(f'unknown phase "{name}"{advice}')
    await runtime.background.settle(scope)
    async with state.lock(scope, "lock"), runtime.fences.around(scope):
        [start], mark = await runtime.store.heads([scope]), await state.get(scope, "revision")
        store = cast(Store, DryRunStore(runtime.store, start.revision)) if dry_run else runtime.store
        sleep = Sleep(scope, runtime.clock(), nap, dry_run, memory, (mark.value if mark else 0) if nap else None, store)
        report = SleepReport(uuid.uuid4().hex[:12], scope, sleep.now, dry_run, nap, [])
        for phase in phases:
            if (only is None or phase.name in only) and (not nap or getattr(phase, "nap", False)):
                step = Step("phase", phase.name, scope, runtime.clock())
                report.phases.append(
                    await runtime.middleware.step(step, partial(_run, runtime, phase, sleep, report.run))
                )
        if only is None and not dry_run:
            # The run's own writes are not news to the next one, unless someone else's lie among them.
            commits = (phase.changes for phase in report.phases if phase.changes)
            own = sum(max(1, len(c.added) + len(c.updated) + len(c.deleted)) for c in commits)
            [end] = await runtime.store.heads([scope])
            revision = end.revision if end.revision == start.revision + own else start.revision
            await state.put(scope, "revision", revision)
            if not nap and not any(phase.error for phase in report.phases):
                runtime.observers.emit(Slept(revision, scope=scope))
    return report


async def _run(runtime: Runtime, phase: Phase, sleep: Sleep, run: str) -> PhaseReport:
    start, reason, committed = time.perf_counter(), "", Committed()
    fault: Exception | None = None
    for _ in range(ATTEMPTS):
        try:
            changes = await _propose(phase, sleep, runtime.settings.for_scope(sleep.scope).phase_timeout)
            if changes and isinstance(sleep._store, DryRunStore):
                committed = await sleep._store.commit(runtime, sleep.scope, changes)
            elif changes:
                committed = await sleep.memory.commit(sleep.scope, changes.model_copy(update={"reason": phase.name}))
            reason, fault = changes.reason if committed else "", None
        except ErasedError:
            raise
        except ConflictError as error:  # a turn changed what the phase had read: the turn wins
            fault = error
            continue
        except Exception as error:
            fault = error
        break
    if fault:
        runtime.failures.report(f'sleep phase "{phase.name}" failed', fault)
    seconds = time.perf_counter() - start
    return PhaseReport(
        phase.name, run, sleep.dry_run, sleep.nap, seconds, reason, committed, describe(fault) if fault else None
    )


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
