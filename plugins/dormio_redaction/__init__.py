"""Keeps credentials out of memory three times: by the prompt, on write and on read."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel

from dormio import Changes, Edge, Host, Part, Record, Scope, Turn, hookimpl, vocabulary
from dormio_redaction.credentials import CREDENTIAL, Redactor

__all__: list[str] = []

V = TypeVar("V", bound=BaseModel)

_RULE = Part("Never store or repeat passwords, keys or card numbers.", place="fixed", order=50)
_RECORD_NAMES = ("key", "label", "subject", "speaker")
_EDGE_NAMES = ("source", "relation", "target")
_LONG = 50_000
_MANY = 200


class Settings(BaseModel):
    patterns: dict[str, re.Pattern[str]] = {}
    """More regular expressions, by the name that their mark will carry. A group `secret` narrows what is replaced."""


class _Filter:
    name = "redaction"
    before = "*"  # so that no other filter sees a secret
    final = True

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        redactor = Redactor(self._host.settings_for(scope).patterns)
        if _is_much([*changes.add, *changes.update, *changes.restore], len(changes.link)):
            return await asyncio.to_thread(_changes, redactor, changes)
        return _changes(redactor, changes)

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        redactor = Redactor(self._host.settings_for(scope).patterns)
        if _is_much(records):
            return await asyncio.to_thread(_records, redactor, records)
        return _records(redactor, records)


def _is_much(records: Sequence[Record], edges: int = 0) -> bool:
    """Whether the work would hold up the event loop."""
    return len(records) + edges > _MANY or sum(len(record.text) for record in records) > _LONG


def _changes(redactor: Redactor, changes: Changes) -> Changes:
    records = {name: _records(redactor, getattr(changes, name)) for name in ("add", "update", "restore")}
    edges = [_edge(redactor, edge) for edge in changes.link]
    return _with(changes, {**records, "link": edges, "reason": redactor.text(changes.reason)})


def _with(item: V, fields: Mapping[str, object]) -> V:
    """The item itself, unless one of these fields differs."""
    changed = {name: value for name, value in fields.items() if value != getattr(item, name)}
    return item.model_copy(update=changed) if changed else item


def _records(redactor: Redactor, records: Sequence[Record]) -> list[Record]:
    # Most records are a text and a name or two, with nothing to replace.
    plain = [record for record in records if not (record.key or record.metadata)]
    texts = {text for record in plain for text in (record.text, record.label, record.subject, record.speaker) if text}
    spared = set(map(id, plain)) if texts and redactor.spares_all(list(texts)) else set()
    return [record if id(record) in spared else _record(redactor, record) for record in records]


def _record(redactor: Redactor, record: Record) -> Record:
    fields: dict[str, object] = {
        name: redactor.text(value) for name in _RECORD_NAMES if (value := getattr(record, name))
    }
    text = redactor.named(record.key, record.text) if record.key else redactor.text(record.text)
    metadata = record.metadata and redactor.value(record.metadata)
    if type(value := metadata.get(vocabulary.VALUE)) in (str, int) and str(value) not in text:
        # A fact's bare value has no words around it to tell what it is, so the fact's text and key decide.
        metadata[vocabulary.VALUE] = (
            CREDENTIAL if str(value) in record.text else redactor.value(value, record.key or "")
        )
    return _with(record, fields | {"text": text, "metadata": metadata})


def _edge(redactor: Redactor, edge: Edge) -> Edge:
    return _with(edge, {name: redactor.value(getattr(edge, name)) for name in (*_EDGE_NAMES, "metadata")})


class _PromptRule:
    name = "redaction_rule"

    async def prepare(self, turn: Turn) -> None:
        turn.parts.append(_RULE)


@hookimpl
def dormio_filters(host: Host[Settings]) -> list[_Filter]:
    return [_Filter(host)]


@hookimpl
def dormio_preparers() -> list[_PromptRule]:
    return [_PromptRule()]
