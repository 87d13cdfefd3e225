"""The one way into and out of the store: filters, limits, the commit itself, and learning from messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dormio.background import log
from dormio.errors import ConflictError, describe
from dormio.events import Changed
from dormio.forgetting import forget
from dormio.plan import Plan, check
from dormio.protocols import Exchange, Extractor
from dormio.records import Changes, Committed, Record
from dormio.runtime import Runtime, begun
from dormio.scope import Scope
from dormio.state import back_off

ATTEMPTS = 50


async def commit(runtime: Runtime, scope: Scope, changes: Changes, *, dry_run: bool = False) -> Committed:
    return await apply(runtime, scope, await admit(runtime, scope, changes), dry_run=dry_run)


async def admit(runtime: Runtime, scope: Scope, changes: Changes) -> Changes:
    """The changes within the limits and the scope, through every filter, less additions to a layer that is off."""
    now = runtime.clock()
    changes = await check(changes, scope, now)
    for each in runtime.registry["filters"]:
        if (filtered := await each.incoming(scope, changes)) != changes:
            changes = await check(filtered, scope, now)
    layers = runtime.settings.for_scope(scope).layers
    return changes.model_copy(update={"add": [record for record in changes.add if record.layer in layers]})


async def release(runtime: Runtime, scope: Scope, records: list[Record]) -> list[Record]:
    for each in runtime.registry["filters"] if records else ():
        records = await each.outgoing(scope, records)
    return records


async def work_out(plan: Plan, changes: Changes) -> Plan:
    await plan.include(changes)
    if changes.forget:
        await forget(plan, changes.forget)
        plan.batch.purge += {record.id for record in changes.update} - set(plan.batch.purge)
    await plan.finish()
    return plan


async def apply(runtime: Runtime, scope: Scope, changes: Changes, *, dry_run: bool = False) -> Committed:
    """Commit admitted changes. A race with another writer is planned again; a stale `update` is the caller's."""
    work = begun.get()
    read_at = work.revision if work and work.runtime is runtime and work.fence.scope == scope else None
    for attempt in range(ATTEMPTS):
        plan = await work_out(Plan(runtime.store, scope, runtime.clock(), read_at), changes)
        if dry_run or not plan.result:
            return plan.result
        plan.batch.fence = runtime.fence_for(scope)
        try:
            stored = {record.id: record for record in await runtime.store.apply(scope, plan.batch)}
        except ConflictError:
            await back_off(attempt)
            continue
        result = replace(
            plan.result,
            added=[stored[record.id] for record in plan.result.added],
            updated=[(before, stored[after.id]) for before, after in plan.result.updated],
            known=[stored.get(record.id, record) for record in plan.result.known],
        )
        runtime.emit(_changed(scope, changes.reason, result))
        return result
    raise ConflictError("too many writers are changing the same records; try again")


async def extract(runtime: Runtime, extractor: Extractor, exchange: Exchange) -> Changes:
    """An extractor's admitted changes. Its failure is reported, and costs nothing else."""
    try:
        return await admit(runtime, exchange.scope, await extractor.extract(exchange))
    except Exception as error:
        log.warning('extractor "%s" failed: %s', extractor.name, describe(error))
        return Changes(refused=[f'extractor "{extractor.name}" failed: {describe(error)}'])


async def learn(runtime: Runtime, scope: Scope, messages: Sequence[Record]) -> Changes:
    """What the quick extractors make of messages outside a turn."""
    changes = Changes()
    for extractor in runtime.registry["extractors"] if messages else ():
        if not getattr(extractor, "slow", False):
            changes += await extract(runtime, extractor, Exchange(scope, messages, changes.add))
    return changes


def _changed(scope: Scope, reason: str, result: Committed) -> Changed:
    return Changed(
        reason,
        added=tuple(record.id for record in result.added),
        updated=tuple(record.id for _, record in result.updated),
        deleted=tuple(record.id for record in result.deleted),
        forgotten=tuple(result.forgotten),
        linked=tuple(edge.id for edge in result.linked),
        unlinked=tuple(edge.id for edge in result.unlinked),
        scope=scope,
    )
