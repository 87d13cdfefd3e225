"""The record of past runs, and their undoing."""

from __future__ import annotations

import asyncio
import builtins
from collections.abc import Iterator, Sequence
from itertools import chain, islice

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
from dormio_deep_sleep.deltas import MERGED_INTO, Delta, listed
from dormio_deep_sleep.history import DAY, recorded
from dormio_deep_sleep.report import Run, Undone, outline, readable, would_go
from dormio_deep_sleep.sentences import explanation, title_of
from dormio_deep_sleep.settings import Settings
from dormio_deep_sleep.undo import Reversal

_ANY = Query(history=True, hidden=True)


class Runs:
    """A scope's runs of Deep Sleep. Of each phase's changes, `max_changes` are listed, from `offset` on."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host: Host[Settings] = memory.host("deep_sleep")

    async def describe(self, report: SleepReport, *, max_changes: int | None = None, offset: int = 0) -> Run:
        """What `memory.sleep` returned, dry or not, in readable form."""
        run = Run(run=report.run, scope=report.scope, at=report.at, dry_run=report.dry_run, nap=report.nap)
        commits = [phase.changes for phase in report.phases]
        own = {r.id: r for c in commits for r in (*c.deleted, *c.added, *(after for _, after in c.updated))}
        for phase in report.phases:
            going = phase.changes.forgotten if report.dry_run else ()
            every: Iterator[Delta | str] = chain(listed(phase.changes), going)
            page = await asyncio.to_thread(builtins.list, islice(every, offset, _end(offset, max_changes)))
            changes = [each for each in page if isinstance(each, Delta)]
            records = await self._touched(Scope(report.scope), changes) | own
            run.phases.append(outline(phase))
            run.phases[-1].changes = [readable(delta, records) for delta in changes]
            if ids := tuple(each for each in page if isinstance(each, str)):
                found = await self._memory.find(report.scope, _ANY.replace(ids=ids), inherited=False)
                run.phases[-1].changes += map(would_go, found)
        return self._explained(run)

    async def list(self, scope: Scope | str, *, limit: int = 50) -> builtins.list[Run]:
        """The latest runs first, with each phase's counts but not its changes."""
        entries = await self._host.state.scan(Scope(scope), prefix="run/")
        runs = [Run(**entry.value) for entry in sorted(entries, key=lambda entry: entry.version, reverse=True)]
        return [self._explained(run) for run in sorted(runs, key=lambda run: run.at, reverse=True)[: max(0, limit)]]

    async def get(self, scope: Scope | str, run: str, *, max_changes: int | None = None, offset: int = 0) -> Run:
        """One run with its changes. Texts are read afresh, so nothing that was forgotten is shown."""
        scope, end = Scope(scope), _end(offset, max_changes)
        found = await self._outline(scope, run)
        for phase in [phase for phase in found.phases if phase.counts and max_changes != 0]:
            kept = await recorded(self._host, scope, run, phase.name)
            kept.sort(key=lambda fields: fields["action"] == "unlinked")  # as `listed` has them
            changes = [Delta(**fields) for fields in kept[offset:end]]
            wanted = set(_ids(changes))
            deleted = {
                each["id"]: Record(**each["record"]) for each in kept if "record" in each and each["id"] in wanted
            }
            records = deleted | await self._touched(scope, changes)
            phase.changes = [readable(delta, records) for delta in changes]
        return self._explained(found)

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
        kept = [fields for phase in run.phases for fields in await recorded(self._host, scope, run.run, phase.name)]
        changes = await asyncio.to_thread(lambda: [Delta(**fields) for fields in kept])
        store = self._host.store
        found = await store.find(scope.lineage, _ANY.replace(ids=_ids(changes)))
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

    def _explained(self, run: Run) -> Run:
        """In the words of the plugins that are enabled now, so runs of any age have them."""
        plugins = self._memory.registry.plugins.items()
        known = {each.name: (name, each) for name, plugin in plugins for each in plugin.provides["phases"]}
        for phase in run.phases:
            phase.plugin, source = known.get(phase.name, (None, None))
            phase.title, phase.about = title_of(phase.name, source), explanation(source)
        return run

    async def _touched(self, scope: Scope, changes: Sequence[Delta]) -> dict[str, Record]:
        found = await self._memory.find(scope, _ANY.replace(ids=_ids(changes))) if changes else []
        return {record.id: record for record in found}


def _ids(changes: Sequence[Delta]) -> tuple[str, ...]:
    ids = {id for d in changes for id in ((d.edge.source, d.edge.target) if d.edge else (d.id,))}
    return tuple(ids | {str(kept) for d in changes if (kept := d.after.get(MERGED_INTO))})


def _end(offset: int, most: int | None) -> int | None:
    return None if most is None else offset + most
