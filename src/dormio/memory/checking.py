"""The scope rule and the limits, which every change must pass."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable
from datetime import datetime, timedelta
from typing import TypeVar

from dormio.contracts.limits import clean_json, clean_name, clean_text
from dormio.contracts.records import Changes, Edge, Record
from dormio.contracts.scope import Scope
from dormio.errors import InputError, ScopeError

T = TypeVar("T")

PACE = 200
WORKING_LIFE = timedelta(hours=24)
_NAMES = ("id", "kind", "label", "key", "subject", "speaker", "conversation", "message_id")


async def check(changes: Changes, scope: Scope, now: datetime) -> Changes:
    """The changes as they may be stored in this scope, or an error."""
    fields: dict[str, object] = {}
    for name, items in changes:
        if name not in ("reason", "refused", "proposed") and any(item.scope not in ("", scope) for item in items):
            raise ScopeError(f'"{scope}" can change only its own records and edges')
        if name in ("add", "update", "restore"):
            fields[name] = [_clean(record, scope, now, new=name == "add") async for record in paced(items)]
        elif name == "link":
            fields[name] = [_clean_edge(edge, scope, now) async for edge in paced(items)]
    return changes.model_copy(update=fields)


def _clean(record: Record, scope: Scope, now: datetime, *, new: bool) -> Record:
    fields = {"scope": str(scope), "text": clean_text(record.text), "metadata": clean_json(record.metadata, "metadata")}
    if not record.id or not (record.text.strip() or record.kind == "message"):
        raise InputError("a record needs an id and a text that are not empty")
    for name in _NAMES:
        if (value := getattr(record, name)) is not None and (cleaned := clean_name(value, f'"{name}"')) != value:
            fields[name] = cleaned
    if new:
        life = {"expires_at": now + WORKING_LIFE} if record.layer == "working" else {}
        fields |= {k: v for k, v in {"at": now, "learned_at": now, **life}.items() if k not in record.model_fields_set}
    return record.model_copy(update=fields)


def _clean_edge(edge: Edge, scope: Scope, now: datetime) -> Edge:
    fields = {name: clean_name(getattr(edge, name), f"an edge's {name}") for name in ("source", "relation", "target")}
    if not all(fields.values()):
        raise InputError("an edge needs a source, a relation and a target")
    at = edge.at if "at" in edge.model_fields_set else now
    metadata = clean_json(edge.metadata, "metadata")
    return edge.model_copy(update={**fields, "scope": str(scope), "at": at, "metadata": metadata})


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """The items, with pauses in which turns can go on while a large commit is worked out."""
    for count, item in enumerate(items, 1):
        if count % PACE == 0:
            await asyncio.sleep(0.002)
        yield item
