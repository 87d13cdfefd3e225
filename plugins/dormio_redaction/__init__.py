"""Keeps credentials, and personal data if asked to, out of memory three times: by the prompt, on write and on read."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Self, TypeVar

from pydantic import BaseModel, model_validator

from dormio import Changes, ConfigError, Edge, Host, Part, Record, Scope, Turn, hookimpl, vocabulary
from dormio_redaction.credentials import CREDENTIAL, Redactor
from dormio_redaction.personal import Kind, PersonalData

__all__: list[str] = []

V = TypeVar("V", bound=BaseModel)

_RULE = "Never store or repeat passwords, keys or card numbers."
_PERSONAL = {"email": "email addresses", "phone": "phone numbers", "iban": "IBANs", "national_id": "national ids"}
_RECORD_NAMES = ("key", "label", "subject", "speaker")
_EDGE_NAMES = ("source", "relation", "target")
_LONG = 50_000
_MANY = 200
_MOST_CLEAN = 20_000
_names_of = attrgetter(*_RECORD_NAMES)


class Settings(BaseModel):
    patterns: dict[str, re.Pattern[str]] = {}
    """More regular expressions, by the name that their mark will carry. A group `secret` narrows what is replaced."""
    personal: tuple[Kind, ...] = ()
    """The kinds of personal data to replace too."""
    regions: tuple[str, ...] = ("US",)
    """The countries whose national ids, and whose phone numbers without a `+`, are looked for."""

    @model_validator(mode="after")
    def _can_redact(self) -> Self:
        try:
            self.redactor()
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return self

    def redactor(self) -> Redactor:
        return Redactor(self.patterns, _personal_data(self.personal, self.regions) if self.personal else None)


_personal_data = cache(PersonalData)


class _Filter:
    name = "redaction"
    before = "*"  # so that no other filter sees a secret
    final = True

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        # Every turn reads the same history again. These are hashes, since no text may outlast an erasure.
        self._clean: set[int] = set()

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        redactor = self._host.settings_for(scope).redactor()
        if _is_much([*changes.add, *changes.update, *changes.restore], len(changes.link)):
            return await asyncio.to_thread(_changes, redactor, changes)
        return _changes(redactor, changes)

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        settings = self._host.settings_for(scope)
        if _is_much(records):
            return await asyncio.to_thread(_records, settings.redactor(), records)
        if len(self._clean) > _MOST_CLEAN:
            self._clean.clear()
        keys = [hash((id(settings), record.text, _names_of(record), repr(record.metadata))) for record in records]
        unseen = [at for at, key in enumerate(keys) if key not in self._clean]
        redacted = dict(zip(unseen, _records(settings.redactor(), [records[at] for at in unseen]), strict=True))
        self._clean.update(keys[at] for at in unseen if redacted[at] is records[at])
        return [redacted.get(at, record) for at, record in enumerate(records)]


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

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        kinds = ", ".join(_PERSONAL[kind] for kind in self._host.settings_for(turn.scope).personal)
        turn.parts.append(Part(_RULE + f" Never store {kinds}." * bool(kinds), place="fixed", order=50))


@hookimpl
def dormio_filters(host: Host[Settings]) -> list[_Filter]:
    return [_Filter(host)]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[_PromptRule]:
    return [_PromptRule(host)]
