"""From one operation, native or legacy, to proposals."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from dormio import InputError, Proposal, as_time, vocabulary

Fields = dict[str, Any]

MAX_DEPTH = 12
_LEGACY = {
    "upsert_node": "upsert_node",
    "create_event": "create_event",
    "set_trigger": "set_trigger",
    "register_skill": "store_skill",
    "retract_node": "delete_node",
}
_LAYERS = {
    "upsert_node": ("semantic", "episodic", "working"),
    "create_event": ("episodic",),
    "set_trigger": ("prospective",),
    "store_skill": ("procedural",),
}
_CLAIM = re.compile(r"_*(?:scopes?|tenants?|provenance|derived_?from)(?:[_-]?(?:id|ids|path|key|name))?", re.I)
_STATEMENTS = ("text", "content", "fact", "statement", "summary", "description")
_ENTITY_TYPES = frozenset(
    {"entity", "person", "pet", "organization", "organisation", "company", "place", "location", "product", "project"}
)
_OWN_USER = ("user", "the user", "me", "i", "self")


class Refusal(Exception):
    """Why an operation is left out. It never quotes the operation."""


def dialect_of(operation: object) -> str | None:
    if not isinstance(operation, dict):
        return None
    return "native" if "action" in operation else "legacy" if {"type", "operation_type"} & operation.keys() else None


def claims_authority(value: object) -> bool:
    """Whether a name anywhere in it says where a memory belongs or where it came from."""
    is_edge = isinstance(value, dict) and value.get("action") == "create_edge"
    return any(
        _CLAIM.fullmatch(name) or (name == "source" and inner in ("user", "system") and not is_edge)
        for level in _levels(value)
        for item in level
        if isinstance(item, dict)
        for name, inner in item.items()
    )


def _levels(value: object) -> list[list[object]]:
    levels = [[value]]
    while levels[-1] and len(levels) <= MAX_DEPTH:
        holders = (item for item in levels[-1] if isinstance(item, dict | list))
        levels.append([inner for item in holders for inner in (item.values() if isinstance(item, dict) else item)])
    return levels


def proposals_of(operation: Any) -> list[Proposal]:
    if (dialect := dialect_of(operation)) is None:
        raise Refusal('it is not a JSON object with an "action" or a "type"')
    if _levels(operation)[-1]:
        raise Refusal(f"it is nested more than {MAX_DEPTH} deep")
    if claims_authority(operation):
        raise Refusal("it claims a scope, tenant or provenance")
    fields = _native(operation) if dialect == "legacy" else operation
    if not isinstance(action := fields["action"], str) or action not in _READERS:
        raise Refusal("its action is unknown")
    if action in _LAYERS and fields.get("layer") not in (None, *_LAYERS[action]):
        raise Refusal("its layer does not fit its action")
    if "payload" in fields or not isinstance(fields.get("properties", {}), dict):
        raise Refusal("its fields are not where its dialect has them")
    try:
        return _READERS[action](fields.get("properties", {}) | fields)
    except ValidationError:
        raise Refusal("one of its fields is too long or of the wrong type") from None


def _native(operation: Fields) -> Fields:
    kind, payload = (
        operation.get("type", operation.get("operation_type")),
        operation.get("payload", operation.get("data")),
    )
    if not isinstance(kind, str) or kind not in _LEGACY:
        raise Refusal("its type is unknown")
    if not isinstance(payload, dict) or not isinstance(payload.get("properties", {}), dict):
        raise Refusal("it has no payload, or one of the wrong shape")
    label = operation.get("label") or _string(payload, "name", "id")[:256] or None
    if kind == "upsert_node":
        named = {name: payload[name] for name in ("id", "name", "type") if name in payload}
        others = {name: value for name, value in payload.items() if name not in (*named, "properties")}
        payload = named | {"properties": others | payload.get("properties", {})}
    return payload | {"action": _LEGACY[kind], "layer": operation.get("layer"), "label": label}


def _node(fields: Fields) -> list[Proposal]:
    name, key = _string(fields, "name"), _string(fields, "key", "id")
    proposals = []
    is_entity = bool(name) and _string(fields, "type").lower() in _ENTITY_TYPES
    if is_entity:
        types = {"types": [_string(fields, "type").lower()]}
        proposals.append(Proposal(kind="entity", text=name, key=key or None, label=fields.get("label"), metadata=types))
    own = ("key", "id", "label", "subject", "type", "always", *(["name"] if is_entity else []))
    properties = {k: v for k, v in fields.get("properties", {}).items() if k not in own and v not in (None, "")}
    properties |= {"value": fields["value"]} if fields.get("value") is not None else {}
    if is_entity and not properties:
        return proposals

    value = properties.get("value", next(iter(properties.values())) if len(properties) == 1 else None)
    if text := _string(fields, *_STATEMENTS):
        value = properties.get("value")
    elif properties.keys() == {"value"}:
        text = f"{name or key.replace('_', ' ')}: {_plain(value)}".removeprefix(": ")
    else:
        details = "; ".join(f"{k.replace('_', ' ')}: {_plain(v)}" for k, v in properties.items())
        text = ", ".join(filter(None, ("" if "name" in properties else name, details)))
    if not text:
        raise Refusal("it states nothing")
    fact = {
        "kind": {"episodic": "event", "working": "note"}.get(fields.get("layer") or "", "fact"),
        "text": text,
        "key": key or None,
        "label": fields.get("label"),
        "subject": _subject(fields),
        "metadata": ({} if value is None else {vocabulary.VALUE: value}) | _always(fields),
    }
    return [Proposal.model_validate(fact), *proposals]


def _event(fields: Fields) -> list[Proposal]:
    at: datetime | None = None
    with suppress(InputError):
        at = as_time(_string(fields, "timestamp"))
    metadata = {"timestamp": at.isoformat()} if at else {}
    return [_proposal(fields, kind="event", text=_needed(fields, "summary"), at=at, metadata=metadata)]


def _reminder(fields: Fields) -> list[Proposal]:
    when = _needed(fields, "due", "condition")
    try:
        as_time(when)
        metadata = {"due": when}  # as written: a time with no offset is in the user's zone, which is not known here
    except InputError:
        if not _string(fields, "condition"):
            raise Refusal('its "due" is not an ISO 8601 time') from None
        metadata = {"condition": _string(fields, "condition")}
    return [_proposal(fields, kind="reminder", text=_needed(fields, "task"), metadata=metadata)]


def _skill(fields: Fields) -> list[Proposal]:
    if not (isinstance(steps := fields.get("steps"), list) and steps):
        raise Refusal('it has no list of "steps"')
    steps, context = [_plain(step) for step in steps], _plain(fields.get("context") or "")
    text = f"{context or _string(fields, 'name', 'id')}: {'; '.join(steps)}".removeprefix(": ")
    return [_proposal(fields, kind="skill", text=text, metadata={vocabulary.SKILL_STEPS: steps, "context": context})]


def _retraction(fields: Fields) -> list[Proposal]:
    return [Proposal(kind="retraction", key=_needed(fields, "key", "id"), subject=_subject(fields))]


def _forget(fields: Fields) -> list[Proposal]:
    return [Proposal(kind="forget", key=_needed(fields, "key", "id"), subject=_subject(fields))]


def _edge(fields: Fields) -> list[Proposal]:
    ends = _needed(fields, "source", "source_id", "from"), _needed(fields, "target", "target_id", "to")
    relation = _needed(fields, "relation", "relationship", "type", "label")
    if max(map(len, (*ends, relation))) > 256:
        raise Refusal("one of its names is too long")
    return [Proposal(kind="edge", text=relation, ends=ends)]


def _proposal(fields: Fields, **given: Any) -> Proposal:
    return Proposal(key=_string(fields, "id") or None, label=fields.get("label"), **given)


def _always(fields: Fields) -> Fields:
    """Only true counts: a model's false must not keep an allergy out of the standing part."""
    return {vocabulary.ALWAYS: True} if _plain(fields.get("always")).lower() == "true" else {}


def _subject(fields: Fields) -> str | None:
    subject = _string(fields, "subject")
    return subject if subject and subject.lower() not in _OWN_USER else None


def _string(fields: Fields, *names: str) -> str:
    """The first of these fields that holds a text or a whole number."""
    values = (str(fields[name]).strip() for name in names if type(fields.get(name)) in (str, int))
    return next(filter(None, values), "")


def _needed(fields: Fields, *names: str) -> str:
    if not (value := _string(fields, *names)):
        raise Refusal(f"it has no {' or '.join(names)}")
    return value


def _plain(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_READERS: dict[str, Callable[[Fields], list[Proposal]]] = {
    "upsert_node": _node,
    "create_event": _event,
    "set_trigger": _reminder,
    "store_skill": _skill,
    "delete_node": _retraction,
    "create_edge": _edge,
    "forget": _forget,
    "noop": lambda fields: [],
}
_PLAIN = {"noop", "forget"}  # ordinary words, which are an action only where they are quoted as one
ACTIONS = re.compile(rf"\b(?:{'|'.join({*_READERS, *_LEGACY} - _PLAIN)})\b|\"action\"\s*:\s*\"(?:noop|forget)\"")
