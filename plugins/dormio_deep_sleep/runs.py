"""The record of past runs, and their undoing."""

from __future__ import annotations

import asyncio
import builtins
from collections.abc import Sequence
from itertools import islice

from dormio import (
    Host,
    InputError,
    Memory,
    NotFoundError,
    Query,
    Record,
    Scope,
    SleepReport,
    retry_conflicts,
)
from dormio_deep_sleep.deltas import Delta, deltas
from dormio_deep_sleep.history import DAY, recorded
from dormio_deep_sleep.report import Run, Undone, outline, readable, would_go
from dormio_deep_sleep.settings import Settings
from dormio_deep_sleep.undo import Reversal


class Runs:
    """A scope's runs of Deep Sleep. `max_changes` limits how many changes are listed for each phase."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host: Host[Settings] = memory.host("deep_sleep")

    async def describe(self, report: SleepReport, *, max_changes: int | None = None) -> Run:
        """What `memory.sleep` returned, dry or not, in readable form."""
        run = Run(run=report.run, scope=report.scope, at=report.at, dry_run=report.dry_run, nap=report.nap)
        commits = [phase.changes for phase in report.phases]
        own = {r.id: r for c in commits for r in (*c.deleted, *c.added, *(after for _, after in c.updated))}
        for phase in report.phases:
            changes = await asyncio.to_thread(builtins.list, islice(deltas(phase.changes), max_changes))
            records = await self._touched(Scope(report.scope), changes) | own
            run.phases.append(outline(phase))
            run.phases[-1].changes = [readable(delta, records) for delta in changes]
            if report.dry_run and (ids := tuple(phase.changes.forgotten[:max_changes])):
                going = await self._memory.find(
                    report.scope, Query(ids=ids, history=True, hidden=True), inherited=False
                )
                run.phases[-1].changes += map(would_go, going)
        return run

    async def list(self, scope: Scope | str, *, limit: int = 50) -> builtins.list[Run]:
        """The latest runs first, with each phase's counts but not its changes."""
        entries = await self._host.state.scan(Scope(scope), prefix="run/")
        runs = [Run(**entry.value) for entry in sorted(entries, key=lambda entry: entry.version, reverse=True)]
        return sorted(runs, key=lambda run: run.at, reverse=True)[: max(0, limit)]

    async def get(self, scope: Scope | str, run: str, *, max_changes: int | None = None) -> Run:
        """One run with its changes. Texts are read afresh, so nothing that was forgotten is shown."""
        scope = Scope(scope)
        found = await self._outline(scope, run)
        for phase in [phase for phase in found.phases if phase.counts]:
            changes = (await recorded(self._host, scope, run, phase.name, max_changes))[:max_changes]
            records = {d.id: d.record for d in changes if d.record} | await self._touched(scope, changes)
            phase.changes = [readable(delta, records) for delta in changes]
        return found

    async def undo(self, scope: Scope | str, run: str) -> Undone:
        """Reverse a run in one commit. What has been edited or forgotten since stays as it is now."""
        scope, state = Scope(scope), self._host.state
        async with state.lock(scope, "undo"), self._memory.fence(scope):
            found = await self._outline(scope, run)
            if found.undone_at:
                raise InputError(f"run {run} was undone already")
            reverted = await retry_conflicts(lambda: self._reverse(scope, found), "the records of this run", attempts=5)
            found.undone_at = self._host.now()
            ttl = self._host.settings_for(scope).history_days * DAY
            await state.put(scope, f"run/{run}", found.model_dump(mode="json"), ttl=ttl)
        total = sum(count for phase in found.phases for count in phase.counts.values())
        return Undone(run=run, reverted=reverted, kept=total - reverted)

    async def _reverse(self, scope: Scope, run: Run) -> int:
        changes = [delta for phase in run.phases for delta in await recorded(self._host, scope, run.run, phase.name)]
        store = self._host.store
        found = await store.find(scope.lineage, Query(ids=_ids(changes), history=True, hidden=True))
        edges = await store.edges([scope], touching=builtins.list({d.edge.source for d in changes if d.edge}))
        reversal = Reversal(sorted(found, key=lambda record: len(record.scope)), edges)
        reverted = await asyncio.to_thread(reversal.revert, changes)
        await self._memory.commit(scope, await asyncio.to_thread(reversal.changes, scope))
        return reverted

    async def _outline(self, scope: Scope, run: str) -> Run:
        if entry := await self._host.state.get(scope, f"run/{run[:64]}"):
            return Run(**entry.value)
        days = self._host.settings_for(scope).history_days
        raise NotFoundError(
            f'"{scope}" has no run of that id; runs are kept for {days:g} days, and dry runs not at all'
        )

    async def _touched(self, scope: Scope, changes: Sequence[Delta]) -> dict[str, Record]:
        found = await self._memory.find(scope, Query(ids=_ids(changes), history=True, hidden=True)) if changes else []
        return {record.id: record for record in found}


def _ids(changes: Sequence[Delta]) -> tuple[str, ...]:
    return tuple({id for d in changes for id in ((d.edge.source, d.edge.target) if d.edge else (d.id,))})
