"""A commit as a list of single changes, which can be shown, stored and reversed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dormio import Committed, Edge, Record, stable_id

METADATA = "metadata."
MERGED_INTO = f"{METADATA}merged_into"
_PLACE = {"position", "version"}
# Fields whose values are times or Dormio's own words: never anything that a person said.
_BOOKKEEPING = frozenset(
    {"at", "until", "confirmed_at", "expires_at"}
    | {METADATA + name for name in ("risk", "decayed_at", "strengthened_at", "merged_into")}
)


class Delta(BaseModel):
    """One change. It holds a record's text only where undoing it needs that text."""

    model_config = ConfigDict(frozen=True)

    action: Literal["added", "updated", "deleted", "linked", "unlinked"]
    id: str
    digest: str | None = None
    """Of an added record, to tell whether it has been edited since."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    """The fields that an update changed. A metadata value is a field of its own, absent where it was not set."""
    record: Record | None = None
    edge: Edge | None = None

    @property
    def about(self) -> tuple[str, ...]:
        """The records whose content this holds: when one is forgotten, this must go too."""
        if self.record:
            return (self.id, *self.record.derived_from)
        if edge := self.edge:
            return (edge.source, edge.target, *edge.derived_from) if edge.pending or edge.metadata else ()
        values = [value for side in (self.before, self.after) for k, value in side.items() if k not in _BOOKKEEPING]
        if all(isinstance(value, int | float | None) for value in values):
            return ()
        return (self.id, *self.before.get("derived_from", ()), *self.after.get("derived_from", ()))


def deltas(committed: Committed) -> Iterator[Delta]:
    """In the order in which they took effect."""
    for edge in committed.unlinked:
        yield Delta(action="unlinked", id=edge.id, edge=edge)
    for record in committed.deleted:
        yield Delta(action="deleted", id=record.id, record=record)
    for record in committed.added:
        yield Delta(action="added", id=record.id, digest=digest(record))
    for old, new in committed.updated:
        before, after = flatten(old), flatten(new)
        yield Delta(action="updated", id=new.id, before=_without(before, after), after=_without(after, before))
    for edge in committed.linked:
        yield Delta(action="linked", id=edge.id, edge=edge)


def listed(committed: Committed) -> Iterator[Delta]:
    """In the order for reading, in which the many edges that went do not bury the few records."""
    return chain(deltas(replace(committed, unlinked=[])), deltas(Committed(unlinked=committed.unlinked)))


def digest(record: Record) -> str:
    return stable_id(sorted(flatten(record).items()))


def flatten(record: Record) -> dict[str, Any]:
    fields = record.model_dump(mode="json", exclude=_PLACE)
    return {METADATA + name: value for name, value in fields.pop("metadata").items()} | fields


def with_fields(record: Record, fields: Mapping[str, Any]) -> Record:
    """The reverse of `flatten`."""
    metadata = {name.removeprefix(METADATA): value for name, value in fields.items() if name.startswith(METADATA)}
    return record.replace(**{k: v for k, v in fields.items() if not k.startswith(METADATA)}, metadata=metadata)


def _without(fields: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in others or others[name] != value}
