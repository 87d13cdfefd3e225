"""What memory is made of: records, edges, queries, and changes to them."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from dormio.contracts.times import UTC_OFFSET, Time, utcnow, with_offset
from dormio.contracts.where import Where
from dormio.errors import InputError, explain, suggest

Layer = Literal["semantic", "episodic", "working", "prospective", "procedural"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
Source = Literal["user", "assistant", "tool", "document", "derived"]


def stable_id(*parts: object) -> str:
    """An id that is the same whenever its parts are, which makes a write safe to repeat."""
    return hashlib.blake2b(json.dumps(parts, default=str).encode(), digest_size=12).hexdigest()


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    def replace(self, **fields: Any) -> Self:
        """A validated copy with these fields changed."""
        for name in fields.keys() - (known := type(self).model_fields):
            hint = suggest(name, known) or "; your own values go in metadata" * ("metadata" in known)
            raise InputError(f'a {type(self).__name__} has no field "{name}"{hint}')
        try:
            checked = self.model_validate(self.__dict__ | fields)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        return self.model_copy(update={name: getattr(checked, name) for name in fields})


class Record(Value):
    """One memory, in any layer.

    The kernel gives meaning to three kinds: a `fact` is deduplicated and replaced by key, a `message` is part of a
    conversation, and a `summary` is deleted when anything that it was derived from is forgotten.
    """

    text: str
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:24])
    scope: str = ""
    """Filled in when the record is committed."""
    layer: Layer = "semantic"
    kind: str = "fact"
    label: str | None = None
    key: str | None = None
    subject: str | None = None
    """Whom a fact is about; None is the scope's own user."""
    source: Source = "user"
    """Who said so."""
    speaker: str | None = None
    conversation: str | None = None
    message_id: str | None = None
    derived_from: tuple[str, ...] = ()
    """Ids of the records, in the same scope, that this one was made from."""
    at: Time = Field(default_factory=utcnow)
    """When it was said or became true."""
    until: Time | None = None
    """When it stopped being true."""
    confirmed_at: Time | None = None
    """When it was last said again."""
    learned_at: Time = Field(default_factory=utcnow)
    expires_at: Time | None = None
    importance: float = Field(default=0.5, ge=0, le=1)
    confidence: float = Field(default=1.0, ge=0, le=1)
    pinned: bool = False
    archived: bool = False
    searchable: bool = True
    """False keeps it out of recall; it can still be listed."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    position: int = 0
    """Set by the store: the scope's revision when the record was added. It orders a scope's records."""
    version: int = 0
    """Set by the store: the scope's revision when the record was last written. 0 means not stored yet."""

    @property
    def local_at(self) -> datetime:
        """`at` on the speaker's clock, where the record knows its offset; or else in UTC."""
        return with_offset(self.at, self.metadata.get(UTC_OFFSET))

    @classmethod
    def entity(cls, name: str, **fields: Any) -> Record:
        """A person, place or thing. Its id follows from its name, ignoring case, so a scope holds it once."""
        return cls(text=name, kind="entity", id=stable_id("entity", name.casefold()), **fields)


class Edge(Value):
    """A directed link between two records. A scope has at most one of each (source, relation, target)."""

    source: str
    relation: str
    target: str
    scope: str = ""
    weight: float = Field(default=1.0, ge=0, le=1)
    pending: bool = False
    """An end named no record when the edge was stated, and holds that name. The kernel sets this."""
    derived_from: tuple[str, ...] = ()
    at: Time = Field(default_factory=utcnow)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def id(self) -> str:
        return stable_id(self.source, self.relation, self.target)


class Query(Value):
    """Which records to find. Every condition that is set must hold; `matches` is the definition."""

    ids: tuple[str, ...] | None = None
    layers: tuple[Layer, ...] | None = None
    kinds: tuple[str, ...] | None = None
    keys: tuple[str, ...] | None = None
    sources: tuple[Source, ...] | None = None
    label: str | None = None
    """A prefix of the label."""
    conversation: str | None = None
    derived_from: tuple[str, ...] | None = None
    """Made from any of these."""
    metadata: dict[str, Any] | None = None
    """Top-level metadata values that must be equal."""
    where: Annotated[dict[str, Any], AfterValidator(Where)] | None = None
    """Conditions on metadata, such as `{"OR": [{"n": {"gt": 1}}, {"topic": {"in": ["sport", "food"]}}]}`."""
    min_importance: float | None = None
    after: Time | None = None
    before: Time | None = None
    as_of: Time | None = None
    """What was true then, instead of what is true now."""
    history: bool = False
    """Also closed and future facts."""
    hidden: bool = False
    """Also archived and expired records."""
    since: int | None = None
    """Written after this revision of their scope."""
    past: int | None = None
    """Added after this position in their scope: a cursor for `order="position"`."""
    now: Time = Field(default_factory=utcnow)
    order: Literal["position", "-position", "at", "-at", "version"] = "position"
    """Ties go by position in the same direction, then by scope."""
    offset: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=0)

    def matches(self, record: Record) -> bool:
        when = self.as_of or self.now
        begun = record.at <= when or (self.as_of is None and record.key is None)
        return (
            (self.ids is None or record.id in self.ids)
            and (self.layers is None or record.layer in self.layers)
            and (self.kinds is None or record.kind in self.kinds)
            and (self.keys is None or record.key in self.keys)
            and (self.sources is None or record.source in self.sources)
            and (self.label is None or (record.label is not None and record.label.startswith(self.label)))
            and (self.conversation is None or record.conversation == self.conversation)
            and (self.derived_from is None or not set(self.derived_from).isdisjoint(record.derived_from))
            and all(k in record.metadata and record.metadata[k] == v for k, v in (self.metadata or {}).items())
            and (not self.where or Where.of(self.where).holds(record.metadata))
            and (self.min_importance is None or record.importance >= self.min_importance)
            and (self.after is None or record.at >= self.after)
            and (self.before is None or record.at < self.before)
            and (self.history or (begun and (record.until is None or record.until > when)))
            and (self.hidden or not (record.archived or (record.expires_at and record.expires_at <= self.now)))
            and (self.since is None or record.version > self.since)
            and (self.past is None or record.position > self.past)
        )


class Excerpt(Value):
    """Words of a stored record, exactly as they stand in its text."""

    id: str
    text: str = Field(min_length=1)
    scope: str = ""


class Changes(Value):
    """What a plugin wants done to one scope. Only the kernel commits it, whole or not at all."""

    add: list[Record] = Field(default_factory=list)
    """New records. An id that the scope already holds is skipped, and a keyed fact takes its place in its history.

    A fact with neither key nor id of its own gets an id from its text; edges in the same changes follow it.
    """
    update: list[Record] = Field(default_factory=list)
    """Stored records, edited. Each must still be at the version that was read; of two edits of one, the last wins."""
    close: list[Record] = Field(default_factory=list)
    """Records that stop being true: at their `until` if it is set, or else now."""
    delete: list[Record] = Field(default_factory=list)
    """Records to remove with their edges, and nothing else."""
    forget: list[Record] = Field(default_factory=list)
    """Records to remove for good, with what was derived from them alone and the sentences that stated them.

    Records updated in the same changes count as cut: their earlier text is purged too.
    """
    cut: list[Excerpt] = Field(default_factory=list)
    """Words to forget, with the assistant's echoes of them. The rest of their record stays."""
    lapse: list[Record] = Field(default_factory=list)
    """Records to remove for good, with the summaries that drew on them. What was learned from them stays."""
    restore: list[Record] = Field(default_factory=list)
    """Records to write exactly as given, unless their id is taken: for imports of an export, and for undo."""
    link: list[Edge] = Field(default_factory=list)
    """Edges to add or replace."""
    unlink: list[Edge] = Field(default_factory=list)
    reason: str = ""
    refused: list[str] = Field(default_factory=list)
    """What could not be made into a change, and why; never its content."""
    proposed: bool = False
    """Whether a model proposed these, so that a filter can hold them to stricter rules."""

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in _LISTS)

    def __add__(self, other: Changes) -> Changes:
        merged = {name: getattr(self, name) + getattr(other, name) for name in (*_LISTS, "refused")}
        reason = "; ".join(filter(None, (self.reason, other.reason)))
        return self.model_copy(update=merged | {"reason": reason, "proposed": self.proposed or other.proposed})


_LISTS = ("add", "update", "close", "delete", "forget", "cut", "lapse", "restore", "link", "unlink")


@dataclass
class Committed:
    """What a commit did, or in a dry run would do."""

    added: list[Record] = field(default_factory=list)
    updated: list[tuple[Record, Record]] = field(default_factory=list)
    """Each record before and after."""
    deleted: list[Record] = field(default_factory=list)
    linked: list[Edge] = field(default_factory=list)
    unlinked: list[Edge] = field(default_factory=list)
    """Edges as they were before they were removed or replaced, those of deleted records included."""
    forgotten: list[str] = field(default_factory=list)
    """Ids of the records that forgetting deleted or cut. They are in no other list, and cannot be undone."""
    known: list[Record] = field(default_factory=list)
    """The stored records that made an addition needless."""
    refused: list[str] = field(default_factory=list)
    doubtful: list[Record] = field(default_factory=list)
    """Records that hold a forgotten value and were left, because they may be about someone or something else."""

    def __bool__(self) -> bool:
        return bool(self.added or self.updated or self.deleted or self.linked or self.unlinked or self.forgotten)


@dataclass(frozen=True)
class Forgotten:
    """What `Memory.forget_about` found. Each record is as it was before."""

    sure: list[Record]
    """What is surely about the topic. A message loses only its sentences on it."""
    along: list[Record]
    """What goes, or loses a sentence, with those: replies, summaries, copies."""
    doubtful: list[Record]
    """What may be about it, and stays."""
    forgotten: list[str]
    """Ids of the records that were deleted or cut; none in a dry run."""


class Reason(Value):
    """One signal that found or moved a hit."""

    signal: str
    score: float = 0.0
    path: tuple[str, ...] = ()
    """The records and relations that led here, from the first match."""


class Hit(Value):
    record: Record
    score: float
    why: tuple[Reason, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()
    """The passages of a long record that matched, best first."""
    outdated: bool = False
    """A fact that this message stated has since been replaced."""
    part: Literal["relevant", "standing", "background"] = "relevant"
    """Why a briefing holds it: it bears on the message, it applies to every answer, or there was room for it."""
    shown_with: tuple[str, ...] = ()
    """Ids of later hits that may have changed it. A briefing shows it only together with them."""
    also_relevant: bool = False
    """A standing hit bears on the message too."""

    @property
    def is_relevant(self) -> bool:
        return self.part == "relevant" or self.also_relevant


class Briefing(str):
    """What to know before answering a message. It is its own text: the standing part, and then the rest."""

    standing: str
    """What applies to every answer. It changes seldom, so it belongs where a provider's cache hits."""
    recalled: str
    hits: tuple[Hit, ...]
    """What it shows, the relevant ones first."""
    left_out: tuple[Hit, ...]
    """What was next in line, and found no room."""

    def __new__(
        cls, standing: str = "", recalled: str = "", hits: Sequence[Hit] = (), left_out: Sequence[Hit] = ()
    ) -> Self:
        self = super().__new__(cls, "\n".join(filter(None, (standing, recalled))))
        self.standing, self.recalled, self.hits, self.left_out = standing, recalled, tuple(hits), tuple(left_out)
        return self

    def best(self) -> tuple[Hit, ...]:
        """An answer for want of a model: the current hits that bear on the message, or else what is known."""
        current = [hit for hit in self.hits if not hit.outdated]
        if relevant := [hit for hit in current if hit.is_relevant]:
            return tuple(sorted(relevant, key=lambda hit: not hit.also_relevant)[:5])
        return tuple([hit for hit in current if hit.record.kind != "message"] or current)[:20]
