"""A skill, and how it is kept in a procedural record."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, NonNegativeInt

from dormio import Changes, Query, Record, vocabulary

Status = Literal["draft", "approved", "rejected"]
STATUSES: tuple[Status, ...] = get_args(Status)
SKILLS = Query(kinds=("skill",), layers=("procedural",))
MAX_REQUESTS = 5


class Settings(BaseModel, frozen=True):
    auto_approve: bool = False
    """Approve every new draft, unless a tool or a document worded it."""
    successes: int = Field(default=3, ge=1)
    """How often a sequence must have worked."""
    window_days: float = Field(default=30, gt=0, le=36_500)
    """Within how long."""
    per_turn: NonNegativeInt = 3
    """The most skills in one prompt."""


class Skill(BaseModel, frozen=True):
    id: str
    scope: str
    text: str
    status: Status
    enabled: bool
    steps: tuple[str, ...]
    """The names of the tools to call, in order."""
    requests: tuple[str, ...]
    """What users asked when it was needed."""
    successes: int
    """How often it had worked when it was drafted."""
    at: datetime

    @classmethod
    def of(cls, record: Record) -> Self:
        metadata = record.metadata
        # One with no status was written through `remember`; that is a person's approval only if a person wrote it.
        by_hand = record.source == "user" and not record.derived_from and vocabulary.SKILL_STATUS not in metadata
        successes = metadata.get("successes")
        return cls(
            id=record.id,
            scope=record.scope,
            text=record.text,
            status="approved"
            if by_hand
            else metadata[vocabulary.SKILL_STATUS]
            if metadata.get(vocabulary.SKILL_STATUS) in STATUSES
            else "draft",
            enabled=bool(metadata.get(vocabulary.SKILL_ENABLED, True)),
            steps=strings(metadata.get(vocabulary.SKILL_STEPS)),
            requests=strings(metadata.get(vocabulary.SKILL_REQUESTS)),
            successes=successes if isinstance(successes, int) else 0,
            at=record.at,
        )

    @property
    def active(self) -> bool:
        return self.status == "approved" and self.enabled


def strings(value: object) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list | tuple) else ()


def amended(record: Record, **metadata: Any) -> Record:
    """The record with this metadata, its status spelt out, and in recall only while it is active."""
    skill = Skill.of(record.model_copy(update={"metadata": record.metadata | metadata}))
    metadata = (
        record.metadata | metadata | {vocabulary.SKILL_STATUS: skill.status, vocabulary.SKILL_ENABLED: skill.enabled}
    )
    return record.model_copy(update={"metadata": metadata, "searchable": skill.active})


def identity(record: Record) -> tuple[str, ...]:
    """What two skills share if they are the same: their steps, or their wording if they have none."""
    return strings(vocabulary.SKILL_STEPS.of(record)) or (" ".join(record.text.casefold().split()).rstrip("."),)


def identities(record: Record) -> set[tuple[str, ...]]:
    """Also what it was before a person edited it, so that the unedited skill is not proposed again."""
    return {identity(record), strings(record.metadata.get("drafted_as"))} - {()}


def merge_duplicates(records: Iterable[Record]) -> Changes:
    """Fold each set of equal skills into the one that a person has judged, or else the oldest."""
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(identity(record), []).append(record)
    updates = []
    for group in groups.values():
        kept, *others = sorted(group, key=lambda record: (Skill.of(record).status == "draft", record.position))
        if copies := [record for record in others if _is_redundant(record, kept)]:
            skills = [Skill.of(record) for record in (kept, *copies)]
            origins = {k: v for record in (*copies, kept) for k, v in record.metadata.get("origins", {}).items()}
            requests = list(dict.fromkeys(request for skill in skills for request in skill.requests))[:MAX_REQUESTS]
            successes = max(skill.successes for skill in skills)
            origins = {request: id for request, id in origins.items() if request in requests}
            joined = amended(kept, requests=requests, successes=successes, origins=origins)
            updates += [_also_from(joined, origins.values()), *(_retired(record, kept) for record in copies)]
    return Changes(update=updates, reason="skills with the same steps" if updates else "")


def _also_from(record: Record, messages: Iterable[str]) -> Record:
    """Naming the messages that it now quotes lets forgetting reach the log of the merge too."""
    sources = tuple(dict.fromkeys([*record.derived_from, *messages]))
    if sources and not record.derived_from:
        record = amended(record, direct=True)
    return record.replace(derived_from=sources)


def _retired(copy: Record, kept: Record) -> Record:
    """The copy, archived and derived from the kept skill alone, so that forgetting that one forgets both."""
    metadata = {
        name: value for name, value in amended(copy, merged_into=kept.id).metadata.items() if name != vocabulary.DIRECT
    }
    return copy.replace(archived=True, derived_from=(kept.id,), metadata=metadata)


def _is_redundant(record: Record, kept: Record) -> bool:
    """A person's verdict or wording is never folded into a different one."""
    skill, other = Skill.of(record), Skill.of(kept)
    if skill.status == "draft":
        return vocabulary.EDITED_AT not in record.metadata or skill.text == other.text
    return (skill.status, skill.enabled, skill.text.casefold()) == (other.status, other.enabled, other.text.casefold())
