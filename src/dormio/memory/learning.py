"""Asking the extractors what messages say."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from dormio.contracts import vocabulary
from dormio.contracts.protocols import Exchange, Extractor
from dormio.contracts.records import Changes, Committed, Record
from dormio.contracts.scope import Scope
from dormio.contracts.times import offset_of
from dormio.errors import describe
from dormio.hosting.embedding import BATCH
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import admit, apply
from dormio.memory.plan import EVERYTHING

PAGE = 500
WHOLE_SHARE = 0.8
_NOTHING = Changes()


async def add_messages(
    runtime: Runtime, scope: Scope, records: Sequence[Record], reason: str, *, dry_run: bool
) -> Committed:
    """Store messages a page at a time, each page with what it states."""
    total = Committed()
    with ExitStack() as embedding:
        async with runtime.fences.around(scope):
            admitted = [
                await admit(runtime, scope, Changes(add=list(records[start : start + PAGE]), reason=reason))
                for start in range(0, len(records), PAGE)
            ]
            for page, changes in enumerate(admitted):
                ids = tuple(record.id for record in changes.add)
                old = {record.id for record in await runtime.store.find([scope], EVERYTHING.replace(ids=ids))}
                new = [record for record in changes.add if record.id not in old]
                if not page and not dry_run:  # later pages are written while the one before is embedded
                    embedding.enter_context(runtime.embedding.ahead(scope, new))
                changes += await learn(runtime, scope, new)
                for name, items in vars(await apply(runtime, scope, changes, dry_run=dry_run)).items():
                    getattr(total, name).extend(items)
                if len(admitted) > 1 and not dry_run:
                    runtime.background.spawn(runtime.embedding.fill(scope))
        if total.added and not dry_run:
            await runtime.embedding.fill(scope, 1 + len(total.added) // BATCH)
    return total


async def learn(runtime: Runtime, scope: Scope, messages: Sequence[Record]) -> Changes:
    """What the quick extractors make of messages outside a turn."""
    changes = Changes()
    for extractor in runtime.registry["extractors"] if messages else ():
        if not getattr(extractor, "slow", False):
            changes += await extract(runtime, extractor, Exchange(scope, messages, changes.add))
    return changes


async def extract(runtime: Runtime, extractor: Extractor, exchange: Exchange) -> Changes:
    """An extractor's admitted changes. Its failure is reported, and costs nothing else."""
    try:
        changes = _with_offsets(await extractor.extract(exchange), exchange)
        return changes if changes == _NOTHING else await admit(runtime, exchange.scope, changes)
    except Exception as error:
        runtime.failures.report(f'extractor "{extractor.name}" failed', error)
        return Changes(refused=[f'extractor "{extractor.name}" failed: {describe(error)}'])


def _with_offsets(changes: Changes, exchange: Exchange) -> Changes:
    """What is drawn from a message is of the same day as the message."""
    if not (offsets := {(m.id, m.at): offset for m in exchange.messages if (offset := offset_of(m.local_at))}):
        return changes
    placed = []
    for record in changes.add:
        found = [offsets[id, record.at] for id in record.derived_from if (id, record.at) in offsets]
        placed.append(record.replace(metadata=found[0] | record.metadata) if found else record)
    return changes.model_copy(update={"add": placed})


async def read_whole(runtime: Runtime, scope: Scope, fact: Record) -> Record | None:
    """The keyed fact that an extractor reads in this one's text, if that is all that it says."""
    said = fact.model_copy(update={"kind": "message", "layer": "episodic", "scope": scope})
    found = [record for record in (await learn(runtime, scope, [said])).add if record.kind == "fact"]
    start, end = (len(found) == 1 and vocabulary.QUOTE_SPAN.of(found[0])) or (0, 0)
    return found[0] if found and end - start >= WHOLE_SHARE * len(fact.text.strip()) else None
