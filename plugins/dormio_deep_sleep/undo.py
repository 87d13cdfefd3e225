"""Works out the changes that reverse a run and leave later edits alone."""

from __future__ import annotations

from collections.abc import Sequence

from dormio import Changes, Edge, Record
from dormio_deep_sleep.deltas import Delta, digest, flatten, with_fields

_ABSENT = object()


class Reversal:
    """The touched records and edges, wound back one change at a time."""

    def __init__(self, records: Sequence[Record], edges: Sequence[Edge]) -> None:
        self._stored = {record.id: record for record in records}
        self._stored_edges = {edge.id: edge for edge in edges}
        self._records = dict(self._stored)
        self._edges = dict(self._stored_edges)

    def revert(self, deltas: Sequence[Delta]) -> int:
        """Take back these changes, the last first, and count those that could be."""
        return sum(self._revert(delta) for delta in reversed(deltas))

    def changes(self, scope: str) -> Changes:
        own = {id: record for id, record in self._stored.items() if record.scope == scope}
        return Changes(
            delete=[record for id, record in own.items() if id not in self._records],
            restore=[record for id, record in self._records.items() if id not in self._stored],
            update=[self._records[id] for id, record in own.items() if self._records.get(id, record) != record],
            link=[edge for id, edge in self._edges.items() if self._stored_edges.get(id) != edge],
            unlink=[edge for id, edge in self._stored_edges.items() if id not in self._edges],
            reason="undo_sleep",
        )

    def _revert(self, delta: Delta) -> bool:
        if delta.edge:
            return self._unlink(delta.edge) if delta.action == "linked" else self._link(delta.edge)
        current = self._records.get(delta.id)
        if delta.record:
            if current is None:
                self._records[delta.id] = delta.record
            return current is None
        if current is None:
            return False
        if delta.action == "added":
            return digest(current) == delta.digest and bool(self._records.pop(delta.id))
        return self._restore_fields(current, delta)

    def _restore_fields(self, record: Record, delta: Delta) -> bool:
        fields, changed = flatten(record), delta.before | delta.after
        untouched = [name for name in changed if fields.get(name, _ABSENT) == delta.after.get(name, _ABSENT)]
        fields = {name: value for name, value in fields.items() if name not in untouched}
        fields |= {name: delta.before[name] for name in untouched if name in delta.before}
        self._records[record.id] = with_fields(record, fields)
        return len(untouched) == len(changed)

    def _unlink(self, edge: Edge) -> bool:
        return self._edges.get(edge.id) == edge and bool(self._edges.pop(edge.id))

    def _link(self, edge: Edge) -> bool:
        ends = sum(end in self._records for end in (edge.source, edge.target))
        if edge.id in self._edges or not (edge.pending or ends == 2):
            return False
        self._edges[edge.id] = edge
        return True
