"""The one way into the store: limits, filters, the plan, and one atomic batch."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from dormio.contracts.forgetting import Forgetting
from dormio.contracts.protocols import Filter
from dormio.contracts.records import Changes, Committed, Record
from dormio.contracts.scope import Scope
from dormio.contracts.vocabulary import ALWAYS
from dormio.errors import ConflictError
from dormio.events import Changed
from dormio.hosting import snapshots
from dormio.hosting.copies import drop_copies
from dormio.hosting.retrying import back_off
from dormio.hosting.runtime import Runtime
from dormio.memory.checking import check
from dormio.memory.forgetting import markers
from dormio.memory.plan import Plan

T = TypeVar("T")

ATTEMPTS = 50


async def commit(runtime: Runtime, scope: Scope, changes: Changes, *, dry_run: bool = False) -> Committed:
    return await apply(runtime, scope, await admit(runtime, scope, changes), dry_run=dry_run)


async def admit(runtime: Runtime, scope: Scope, changes: Changes) -> Changes:
    """The changes within the limits and the scope, through every filter, less additions to a layer that is off."""
    now = runtime.clock()

    async def incoming(each: Filter, given: Changes) -> Changes:
        filtered = await each.incoming(scope, given + Changes())  # a copy, in case it changes the lists in place
        return given if filtered == given else await check(filtered, scope, now)

    changes = await markers.unless_forgotten(runtime, scope, changes)
    changes = await _filtered(runtime.registry["filters"], incoming, await check(changes, scope, now))
    layers = runtime.settings.for_scope(scope).layers
    return changes.model_copy(update={"add": [record for record in changes.add if record.layer in layers]})


async def release(runtime: Runtime, scope: Scope, records: list[Record]) -> list[Record]:
    """Records on their way out, through every filter."""
    filters = runtime.registry["filters"] if records else ()
    return await _filtered(filters, lambda each, given: each.outgoing(scope, list(given)), records)


async def _filtered(filters: Sequence[Filter], ask: Callable[[Filter, T], Awaitable[T]], value: T) -> T:
    passed = []
    for each in filters:
        value = await ask(each, value)
        passed += [(each, value)] if getattr(each, "final", False) else []
    for each, seen in passed:
        value = value if value == seen else await ask(each, value)
    return value


async def work_out(runtime: Runtime, plan: Plan, changes: Changes) -> Plan:
    await plan.include(changes)
    if changes.forget or changes.cut or changes.lapse:
        await _forget(runtime, plan, changes)
    await plan.finish()
    return plan


async def _forget(runtime: Runtime, plan: Plan, changes: Changes) -> None:
    """Forget, and let the forgetters add to it, until nothing more goes."""
    from dormio.memory.forgetting.cascade import Cascade

    told: set[tuple[str, bool]] = set()
    named: set[str] = set()
    cascade = Cascade(plan)

    async def take(changes: Changes) -> None:
        named.update(record.id for record in changes.forget)
        await cascade.take(changes)
        plan.batch.purge += {record.id for record in changes.update} - set(plan.batch.purge)

    await take(changes)
    while news := [record for record in plan.purged() if (record.id, not plan.get(record.id)) not in told]:
        told |= {(record.id, not plan.get(record.id)) for record in news}
        deleted, cut = [r for r in news if not plan.get(r.id)], [r for r in news if plan.get(r.id)]
        forgetting = Forgetting(plan.scope, [r for r in deleted if r.id in named], deleted, cut, plan, cascade.states)
        for forgetter in runtime.registry["forgetters"]:
            if more := await forgetter.forget(forgetting):
                await plan.include(more := await admit(runtime, plan.scope, more))
                await take(more)
    await cascade.finish()


async def apply(
    runtime: Runtime,
    scope: Scope,
    changes: Changes,
    *,
    dry_run: bool = False,
    expected: Mapping[str, Record | None] | None = None,
) -> Committed:
    """Commit admitted changes. A race with another writer is planned again; a stale `update` is the caller's.

    `expected` spares the first attempt a read: None for a new id, and the stored record for a new message's source.
    The batch fails if the one exists or the other is gone.
    """
    for attempt in range(ATTEMPTS):
        snapshots.renew()
        plan = Plan(runtime.store, scope, runtime.clock(), runtime.fences.revision(scope))
        plan.assume(expected if expected and not attempt else {})
        await work_out(runtime, plan, changes)
        plan.result.doubtful = await release(runtime, scope, plan.result.doubtful)
        if dry_run or not plan.result:
            return plan.result
        if changes.forget or changes.cut:  # first, since a marker of what is still stored does no harm
            await markers.mark(runtime, scope, plan)
        plan.batch.fence = runtime.fences.current(scope)
        if plan.batch.purge:  # first, so that the store wipes their free space too
            await drop_copies(runtime, scope)
        try:
            stored = {record.id: record for record in await runtime.store.apply(scope, plan.batch)}
        except ConflictError:
            await back_off(attempt)
            continue
        if plan.batch.purge:  # and any that a turn made meanwhile
            await drop_copies(runtime, scope)
        result = replace(
            plan.result,
            added=[stored[record.id] for record in plan.result.added],
            updated=[(before, stored[after.id]) for before, after in plan.result.updated],
            known=[stored.get(record.id, record) for record in plan.result.known],
        )
        runtime.observers.emit(_changed(scope, changes.reason, result))
        return result
    raise ConflictError("too many writers are changing the same records; try again")


def _changed(scope: Scope, reason: str, result: Committed) -> Changed:
    written = (*result.added, *(after for _, after in result.updated), *result.deleted)
    return Changed(
        reason,
        added=tuple(record.id for record in result.added),
        updated=tuple(record.id for _, record in result.updated),
        deleted=tuple(record.id for record in result.deleted),
        forgotten=tuple(result.forgotten),
        linked=tuple(edge.id for edge in result.linked),
        unlinked=tuple(edge.id for edge in result.unlinked),
        kinds=tuple(dict.fromkeys(record.kind for record in written)),
        fields=_edited(*result.updated[0]) if len(result.updated) == 1 else (),
        scope=scope,
    )


def _edited(old: Record, new: Record) -> tuple[str, ...]:
    fields = tuple(name for name, value in vars(new).items() if name != "version" and value != getattr(old, name))
    return (*fields, "always") if ALWAYS.of(old) != ALWAYS.of(new) else fields
