"""What else must go when a record is forgotten."""

from __future__ import annotations

from collections.abc import Sequence

from dormio.plan import Plan
from dormio.records import Record


async def forget(plan: Plan, records: Sequence[Record], updated: Sequence[Record]) -> None:
    """Delete the records and what came from them alone. Those `updated` with them count as cut."""
    gone = {record.id: current for record in records if (current := plan.get(record.id))}
    cut = {record.id: record for record in updated if record.kind == "message"}
    for id in gone:
        plan.delete(id)

    lost = [*gone.values(), *cut.values()]
    while lost:
        dependants = await plan.find(derived_from=tuple(record.id for record in lost))
        for conversation in {record.conversation for record in lost if record.kind == "message"} - {None}:
            dependants += await plan.find(conversation=conversation, kinds=("summary",))
        lost = []
        for record in {record.id: record for record in dependants}.values():
            # The other facts and the replies of a message that was only cut still stand on what is left of it.
            stands = record.kind in ("fact", "message", "reminder")
            left = tuple(id for id in record.derived_from if id not in gone and (stands or id not in cut))
            if record.kind == "summary" or not (left or record.metadata.get("direct")):
                plan.delete(record.id)
                gone[record.id] = record
                lost.append(record)
            elif left != record.derived_from:
                plan.put(record, derived_from=left)

    touched = gone.keys() | cut.keys()
    plan.batch.purge += touched | {record.id for record in updated}
    for edge in await plan.store.edges([plan.scope]) if touched else ():
        if edge.derived_from and set(edge.derived_from) <= (touched if edge.pending else gone.keys()):
            plan.batch.unlink.append(edge)
