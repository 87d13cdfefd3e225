"""A run as people read it. Each model's `model_dump(mode="json")` is what `dormio sleep --json` prints."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from dormio import PhaseReport, Record
from dormio_deep_sleep.deltas import METADATA, Delta
from dormio_deep_sleep.sentences import changed_fields, forgetting, quote, sentence


class Change(BaseModel):
    action: str
    """added, updated, deleted, linked or unlinked; in a dry run, also forgotten."""
    id: str
    kind: str
    """The record's kind, or `edge`."""
    description: str
    """A terse line that names fields and relations as they are stored."""
    sentence: str = ""
    """The same in plain words."""
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}


class PhaseRun(BaseModel):
    name: str
    title: str = ""
    about: str = ""
    """What the phase does, if it says."""
    plugin: str | None = None
    """None if no enabled plugin has the phase any more."""
    seconds: float
    reason: str = ""
    error: str | None = None
    counts: dict[str, int] = {}
    """How many changes of each action there were, however many `changes` lists."""
    changes: list[Change] = []


class Run(BaseModel):
    run: str
    scope: str
    at: datetime
    dry_run: bool = False
    nap: bool = False
    undone_at: datetime | None = None
    phases: list[PhaseRun] = []


class Undone(BaseModel):
    run: str
    reverted: int
    kept: int
    """Changes that stay, because what they touched has been edited or forgotten since."""


def outline(phase: PhaseReport) -> PhaseRun:
    actions = ("added", "updated", "deleted", "linked", "unlinked", "forgotten")
    counts = {action: count for action in actions if (count := len(getattr(phase.changes, action)))}
    seconds = round(phase.seconds, 4)
    return PhaseRun(name=phase.name, seconds=seconds, reason=phase.reason, error=phase.error, counts=counts)


def readable(delta: Delta, records: Mapping[str, Record]) -> Change:
    told: dict[str, Any] = {
        "action": delta.action,
        "id": delta.id,
        "sentence": sentence(delta, records),
    }
    if edge := delta.edge:
        source, target = (
            quote(records[end].text) if end in records else quote(end) if edge.pending else "(gone)"
            for end in (edge.source, edge.target)
        )
        description = f"{delta.action} {source} {edge.relation} {target}"
        return Change(**told, kind="edge", description=description)
    record = delta.record or records.get(delta.id)
    kind = record.kind if record else "record"
    description = f"{delta.action} {kind} {quote(record.text) if record else '(gone)'}"
    if fields := changed_fields(delta):
        description += ": " + ", ".join(_field(name, delta.before.get(name), delta.after.get(name)) for name in fields)
    return Change(**told, kind=kind, description=description, before=delta.before, after=delta.after)


def would_go(record: Record) -> Change:
    description = f"forgotten {record.kind} {quote(record.text)}"
    return Change(
        action="forgotten", id=record.id, kind=record.kind, description=description, sentence=forgetting(record)
    )


def _field(name: str, before: Any, after: Any) -> str:
    name = name.removeprefix(METADATA)
    if isinstance(before, float) and isinstance(after, float):
        return f"{name} {before:.2f} -> {after:.2f}"
    if after is True or isinstance(after, list | dict):
        return name
    return f"no {name}" if after is None or after is False else f"{name} {quote(str(after))}"
