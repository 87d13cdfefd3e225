"""Keeps an import, or an undo, from bringing back what was forgotten. A marker is a hash of an id, and no more."""

from __future__ import annotations

from dormio.contracts.records import Changes, stable_id
from dormio.contracts.scope import Scope
from dormio.hosting.runtime import Runtime
from dormio.hosting.state import State
from dormio.memory.plan import Plan

NAMESPACE, KEY = "forgotten", "markers"
# The reasons of commits that may repeat old input. Whatever else is added is meant anew.
REPLAYS = ("import", "add_messages")
ON_PURPOSE = "import_with_forgotten"


async def mark(runtime: Runtime, scope: Scope, plan: Plan) -> None:
    ids = [record.id for record in plan.purged() if not plan.get(record.id)] + [edge.id for edge in plan.batch.unlink]
    if markers := list(map(_marker, ids)):
        await State(runtime, NAMESPACE).update(scope, KEY, lambda old: sorted({*markers, *(old or ())}))


async def unless_forgotten(runtime: Runtime, scope: Scope, changes: Changes) -> Changes:
    """The changes less what was once forgotten in this scope, if they may repeat old input."""
    may_repeat = changes.reason in REPLAYS or (changes.restore and changes.reason != ON_PURPOSE)
    if not may_repeat or not (entry := await State(runtime, NAMESPACE).get(scope, KEY)):
        return changes
    markers = set(entry.value)

    def is_new(*ids: str) -> bool:
        return markers.isdisjoint(map(_marker, ids))

    kept = {name: [record for record in getattr(changes, name) if is_new(record.id)] for name in ("add", "restore")}
    left_out = len(changes.add) + len(changes.restore) - sum(map(len, kept.values()))
    link = [edge for edge in changes.link if is_new(edge.id, edge.source, edge.target)]
    refused = changes.refused + ["it was forgotten"] * left_out
    return changes.model_copy(update={**kept, "link": link, "refused": refused})


def _marker(id: str) -> str:
    return stable_id(NAMESPACE, id)
