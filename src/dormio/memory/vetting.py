"""What a model proposes to remember, and the rules by which that becomes `Changes`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from dormio.contracts import vocabulary
from dormio.contracts.limits import MAX_NAME
from dormio.contracts.protocols import Exchange
from dormio.contracts.records import Changes, Edge, Layer, Query, Record, Source, Value
from dormio.contracts.times import Time
from dormio.contracts.turn import Turn
from dormio.errors import InputError
from dormio.memory.attribution import says_the_same, supporter, words_of

_LAYERS: dict[str, Layer] = {"event": "episodic", "note": "working", "reminder": "prospective", "skill": "procedural"}


class Proposal(Value):
    """One thing that a model wants remembered. It cannot say whose word it is, or name a record's id or scope."""

    kind: Literal["fact", "entity", "event", "note", "reminder", "skill", "edge", "retraction"] = "fact"
    text: str = Field(default="", max_length=4000)
    """For an edge, its relation."""
    key: str | None = Field(default=None, max_length=MAX_NAME)
    label: str | None = Field(default=None, max_length=MAX_NAME)
    subject: str | None = Field(default=None, max_length=MAX_NAME)
    at: Time | None = None
    ends: tuple[str, str] | None = None
    """An edge's source and target, each a key or an entity's name."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """A fact's bare `value` goes here."""


async def vet(exchange: Exchange, proposals: Sequence[Proposal]) -> Changes:
    """The changes that a model's proposals in a turn may make.

    Each record gets the source whose words support it. What is known already gets no second wording, only the user's
    word replaces the user's, and a retraction closes a record of the turn's own scope.
    """
    if (turn := exchange.turn) is None:
        raise InputError("proposals can be vetted only within a turn")
    if not (proposals and any(message.source == "user" for message in exchange.messages)):
        return Changes()
    names = [name for p in proposals for name in (p.key, *(p.ends or ())) if name]
    entities = [Record.entity(name).id for name in (*names, *(p.text for p in proposals if p.kind == "entity"))]
    current = await turn.memory.find(turn.scope, Query(keys=tuple(names))) if names else []
    current += await turn.memory.find(turn.scope, Query(ids=tuple(entities))) if entities else []
    vetting = _Vetting(exchange, turn, current)
    for proposal in sorted(proposals, key=lambda p: (p.kind != "retraction", p.kind == "edge")):
        vetting.consider(proposal)
    return vetting.changes


class _Vetting:
    def __init__(self, exchange: Exchange, turn: Turn, current: list[Record]) -> None:
        self.changes = Changes(proposed=True)
        self._exchange, self._turn, self._current = exchange, turn, current
        self._said = [message for message in exchange.messages if message.source == "user"]
        self._outside = [r for r in (*exchange.messages, *exchange.known) if r.source in ("tool", "document")]
        self._ids = {record.key or record.text.casefold(): record.id for record in current}
        profiles = (domain.profile for domain in turn.memory.registry["domains"] if domain.profile)
        self._fields = {name for profile in profiles for name in profile.model_fields}

    def consider(self, proposal: Proposal) -> None:
        if proposal.kind == "retraction":
            self._retract(proposal)
        elif not proposal.text.strip():
            self.changes.refused.append(f"a proposed {proposal.kind} has no text")
        elif proposal.ends:
            source, target = (self._end(name) for name in proposal.ends)
            edge = Edge(source=source, relation=proposal.text, target=target, derived_from=(self._said[-1].id,))
            self.changes.link.append(edge)
        elif proposal.kind == "edge":
            self.changes.refused.append("a proposed edge has no ends")
        elif proposal.kind == "fact":
            self._file_fact(self._record(proposal))
        else:
            self._file_other(self._record(proposal))

    def _record(self, proposal: Proposal) -> Record:
        value = proposal.metadata.get(vocabulary.VALUE)
        value = "" if value is None or isinstance(value, bool | dict) else str(value)
        message = supporter(proposal.text, value, self._said, asked=proposal.kind in ("reminder", "skill"))
        source: Source = "user"
        if message is None:
            outside = supporter(proposal.text, value, self._outside)
            source, message = outside.source if outside else "assistant", self._said[-1]
        layer = _LAYERS.get(proposal.kind, "semantic")
        return Record(
            text=proposal.text.strip(),
            layer=layer,
            kind=proposal.kind,
            key=proposal.key or None,
            label=proposal.label or None,
            subject=proposal.subject or None,
            source=source,
            conversation=self._turn.conversation if proposal.kind == "note" else None,
            derived_from=(message.id,),
            # A keyed record dated ahead would be hidden until then.
            at=min(proposal.at or message.at, message.at),
            confidence=1.0 if source == "user" else 0.6,
            # The procedural layer tells the agent how to act, so a model cannot put its own words there into use.
            searchable=layer != "procedural",
            metadata={name: item for name, item in proposal.metadata.items() if name not in vocabulary.VOUCHED},
        )

    def _file_fact(self, fact: Record) -> None:
        rivals = [old for old in self._current if old.kind == "fact" and _same_slot(old, fact)]
        known = (*self._exchange.known, *self.changes.add)
        # A key that has a value, or that a profile waits for, must be filled whatever other facts say.
        peers = rivals if rivals or fact.key in self._fields else [r for r in known if r.kind == "fact" and not r.until]
        twins = (old for old in peers if _same_subject(old, fact) and says_the_same(fact.text, old.text))
        twin = next(twins, None) or next(filter(self._is_from_this_message, rivals), None)
        if twin and twin not in self.changes.close:
            self._name(fact, twin.id)
            if fact.source == "user" and twin.scope == self._turn.scope and not self._is_from_this_message(twin):
                # In the stored words, the kernel takes it as said again.
                self.changes.add.append(fact.replace(text=twin.text, key=twin.key, label=twin.label))
        elif fact.source != "user" and any(old.source == "user" for old in rivals):
            self.changes.refused.append("a fact that the user did not state would have replaced one that they did")
        else:
            self._add(fact)

    def _file_other(self, record: Record) -> None:
        if record.kind == "entity":
            record = record.replace(id=Record.entity(record.text).id)
        rivals = [old for old in self._current if old.kind == record.kind and _same_slot(old, record)]
        for old in rivals:
            same_day = record.kind != "event" or old.at.date() == record.at.date()
            if old.text == record.text and record.metadata.items() <= old.metadata.items() and same_day:
                self._name(record, old.id)
                return
        if record.kind in ("note", "reminder", "skill"):
            for old in rivals:
                if record.source == "user" or old.source != "user":
                    self._close(old)
        self._add(record)

    def _retract(self, proposal: Proposal) -> None:
        subject = (proposal.subject or "").casefold()
        keyed = [r for r in self._current if r.key and r.key == proposal.key]
        named = [r for r in keyed if (r.subject or "").casefold() == subject]
        if not named:
            self.changes.refused.append("a retraction names nothing that is current")
        said = words_of(" ".join(message.text for message in self._said))
        for record in named:
            if self._outside and record.source == "user" and said.isdisjoint(words_of(f"{record.key} {record.text}")):
                self.changes.refused.append("a retraction of the user's word may rest on a tool or a document")
            elif not self._is_from_this_message(record) and not self._close(record):
                self.changes.refused.append("a retraction names a record that is an ancestor's")

    def _close(self, record: Record) -> bool:
        may = record.scope == self._turn.scope
        if may and record not in self.changes.close:
            self.changes.close.append(record)
        return may

    def _add(self, record: Record) -> None:
        self.changes.add.append(record)
        self._name(record, record.id)

    def _name(self, record: Record, id: str) -> None:
        self._ids |= dict.fromkeys(filter(None, (record.key, record.text.casefold())), id)

    def _end(self, name: str) -> str:
        return self._ids.get(name) or self._ids.get(name.casefold(), name)

    def _is_from_this_message(self, record: Record) -> bool:
        return self._said[-1].id in record.derived_from


def _same_subject(one: Record, other: Record) -> bool:
    return (one.subject or "").casefold() == (other.subject or "").casefold()


def _same_slot(one: Record, other: Record) -> bool:
    return one.key is not None and one.key == other.key and _same_subject(one, other)
