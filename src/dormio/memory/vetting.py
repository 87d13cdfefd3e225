"""What a model proposes to remember, and the rules by which that becomes `Changes`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from dormio.contracts import vocabulary
from dormio.contracts.limits import MAX_NAME
from dormio.contracts.protocols import Exchange
from dormio.contracts.records import Changes, Edge, Layer, Query, Record, Value
from dormio.contracts.times import Time
from dormio.errors import InputError
from dormio.memory.attribution import Attribution, says_the_same, words_of

if TYPE_CHECKING:
    from dormio.memory.facade import Memory

ALIAS = vocabulary.Key[str]("alias")
"""The id that a model gave a fact which was held already, under another key or none. It may use that id again."""
_BARRED = vocabulary.VOUCHED | {ALIAS}
_STANDING = frozenset({vocabulary.ALWAYS, vocabulary.VITAL})
_LAYERS: dict[str, Layer] = {"event": "episodic", "note": "working", "reminder": "prospective", "skill": "procedural"}


class Proposal(Value):
    """One thing that a model wants remembered. It cannot say whose word it is, or name a record's id or scope."""

    kind: Literal["fact", "entity", "event", "note", "reminder", "skill", "edge", "retraction", "forget"] = "fact"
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


async def vet(exchange: Exchange, proposals: Sequence[Proposal], *, memory: Memory | None = None) -> Changes:
    """The changes that a model's proposals may make. Outside a turn, pass the `memory`.

    Each record gets the source whose words support it. What is known already gets no second wording, only the user's
    word replaces the user's, and a retraction closes a record of the exchange's own scope. To `forget`, the
    user's own message must ask for it.
    """
    if (memory := exchange.turn.memory if exchange.turn else memory) is None:
        raise InputError("outside a turn, vet needs the memory: vet(exchange, proposals, memory=memory)")
    if not (proposals and any(message.source == "user" for message in exchange.messages)):
        return Changes()
    if requests := [(p.key or p.text, p.subject) for p in proposals if p.kind == "forget"]:
        changes = await vet(exchange, [p for p in proposals if p.kind != "forget"], memory=memory)
        if exchange.turn is None:
            return changes + Changes(refused=["a request to forget is carried out only within a turn"])
        from dormio.memory.forgetting.requests import vet_requests

        return changes + await vet_requests(exchange, exchange.turn, requests)
    current = await _named(memory, exchange, proposals)
    # In a thread, because it reads every tool result and pasted text of the conversation.
    return await asyncio.to_thread(_vetted, exchange, proposals, memory, current)


def _vetted(exchange: Exchange, proposals: Sequence[Proposal], memory: Memory, current: list[Record]) -> Changes:
    vetting = _Vetting(exchange, memory, current)
    for proposal in sorted(proposals, key=lambda p: (p.kind != "retraction", p.kind == "edge")):
        vetting.consider(proposal)
    return vetting.changes


async def _named(memory: Memory, exchange: Exchange, proposals: Sequence[Proposal]) -> list[Record]:
    """The records that the proposals name, as they stood when the user spoke."""
    names = {name for p in proposals for name in (p.key, *(p.ends or ())) if name}
    entities = [Record.entity(name).id for name in (*names, *(p.text for p in proposals if p.kind == "entity"))]
    then = Query(as_of=None if exchange.turn else exchange.messages[-1].at)
    found = await memory.find(exchange.scope, then.replace(keys=tuple(names))) if names else []
    for name in names - {record.key for record in found}:
        found += await memory.find(exchange.scope, then.replace(kinds=("fact",), metadata={ALIAS: name}))
    # Of a batch that is not stored yet, the facts are newer than those in the store.
    coming = [r for r in exchange.known if not r.version and names & {r.key, ALIAS.of(r)}]
    found = [old for old in found if not any(_same_slot(old, new) for new in coming)] + coming
    return found + (await memory.find(exchange.scope, Query(ids=tuple(entities))) if entities else [])


class _Vetting:
    def __init__(self, exchange: Exchange, memory: Memory, current: list[Record]) -> None:
        self.changes = Changes(proposed=True)
        self._exchange, self._scope, self._current = exchange, exchange.scope, current
        self._last = next(message for message in reversed(exchange.messages) if message.source == "user")
        ids = {message.id for message in exchange.messages}
        earlier = [record for record in exchange.turn.history if record.id not in ids] if exchange.turn else []
        self._attribution = Attribution(exchange.messages, earlier, (*exchange.known, *current))
        self._ids = {name: r.id for r in current for name in (r.key or r.text.casefold(), ALIAS.of(r)) if name}
        profiles = (domain.profile for domain in memory.registry["domains"] if domain.profile)
        self._fields = {name for profile in profiles for name in profile.model_fields}

    def consider(self, proposal: Proposal) -> None:
        if proposal.kind == "retraction":
            self._retract(proposal)
        elif not proposal.text.strip():
            self.changes.refused.append(f"a proposed {proposal.kind} has no text")
        elif proposal.ends:
            source, target = (self._end(name) for name in proposal.ends)
            edge = Edge(source=source, relation=proposal.text, target=target, derived_from=(self._last.id,))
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
        source, message = self._attribution.of(proposal.text, value, requested=proposal.kind in ("reminder", "skill"))
        barred = _BARRED if source == "user" and proposal.kind == "fact" else _BARRED | _STANDING
        layer = _LAYERS.get(proposal.kind, "semantic")
        return Record(
            text=proposal.text.strip(),
            layer=layer,
            kind=proposal.kind,
            key=proposal.key or None,
            label=proposal.label or None,
            subject=proposal.subject or None,
            source=source,
            conversation=message.conversation if proposal.kind == "note" else None,
            derived_from=(message.id,),
            # A keyed record dated ahead would be hidden until then.
            at=min(proposal.at or message.at, message.at),
            confidence=1.0 if source == "user" else 0.6,
            # The procedural layer tells the agent how to act, so a model cannot put its own words there into use.
            searchable=layer != "procedural",
            metadata={name: item for name, item in proposal.metadata.items() if name not in barred},
        )

    def _file_fact(self, fact: Record) -> None:
        rivals = [old for old in self._current if old.kind == "fact" and _same_slot(old, fact)]
        twin = self._twin(fact, rivals)
        if twin is None and fact.source != "user" and any(old.source == "user" for old in rivals):
            self.changes.refused.append("a fact that the user did not state would have replaced one that they did")
            return
        if twin is None:
            self._add(fact)
        else:
            self._name(fact, twin.id)
            self._repeat(fact, twin)
        for old in rivals:  # the kernel replaces a value under the same key, but not one under an alias
            if old is not twin and old.key != (twin or fact).key and fact.source == "user":
                self._close(old)

    def _twin(self, fact: Record, rivals: Sequence[Record]) -> Record | None:
        """The record that says this already."""
        # A key that has a value, or that a profile waits for, must be filled whatever other facts say.
        peers = rivals if rivals or fact.key in self._fields else (*self._exchange.known, *self.changes.add)
        for old in peers:
            is_current = not (old.until and old.until <= fact.at) and not self._is_closing(old)
            if not (old.kind == "fact" and is_current and _same_subject(old, fact)):
                continue
            if rivals and self._is_from_this_message(old):
                value = words_of(str(vocabulary.VALUE.of(fact) or ""))
                same = says_the_same(fact.text, old.text) or value == words_of(str(vocabulary.VALUE.of(old)))
            elif rivals and fact.source == "user":  # "Has a cat" after "Has a cat and a dog" is news
                same = says_the_same(fact.text, old.text) and says_the_same(old.text, fact.text)
            else:
                same = says_the_same(fact.text, old.text)
            if same:
                return old
        return None

    def _repeat(self, fact: Record, twin: Record) -> None:
        """In the stored words, the kernel takes it as said again, and keeps what its metadata adds."""
        if fact.source != "user" or not self._is_own(twin):
            return
        alias = {ALIAS: fact.key} if fact.key and fact.key != twin.key else {}
        if alias or vocabulary.ALWAYS.of(fact) or not self._is_from_this_message(twin):
            same = {"text": twin.text, "key": twin.key, "label": twin.label}
            self.changes.add.append(fact.replace(**same, metadata=fact.metadata | alias))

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
        named = [record for record in self._current if _same_slot(record, proposal)]
        if not named:
            self.changes.refused.append("a retraction names nothing that is current")
        for record in named:
            if record.source == "user" and not self._attribution.may_end(record):
                self.changes.refused.append("a retraction of the user's word may rest on a tool or a document")
            elif not self._is_from_this_message(record) and not self._close(record):
                self.changes.refused.append("a retraction names a record that is an ancestor's")

    def _close(self, record: Record) -> bool:
        may = self._is_own(record)
        if may and not self._is_closing(record):
            # Outside a turn the message may be years old, and the record ended then.
            self.changes.close.append(record if self._exchange.turn else record.replace(until=self._last.at))
        return may

    def _is_own(self, record: Record) -> bool:
        return record.scope == self._scope or not record.version

    def _is_closing(self, record: Record) -> bool:
        return any(closed.id == record.id for closed in self.changes.close)

    def _add(self, record: Record) -> None:
        self.changes.add.append(record)
        self._name(record, record.id)

    def _name(self, record: Record, id: str) -> None:
        self._ids |= dict.fromkeys(filter(None, (record.key, record.text.casefold())), id)

    def _end(self, name: str) -> str:
        return self._ids.get(name) or self._ids.get(name.casefold(), name)

    def _is_from_this_message(self, record: Record) -> bool:
        return self._last.id in record.derived_from


def _same_subject(old: Record, new: Record | Proposal) -> bool:
    return (old.subject or "").casefold() == (new.subject or "").casefold()


def _same_slot(old: Record, new: Record | Proposal) -> bool:
    return new.key is not None and new.key in (old.key, ALIAS.of(old)) and _same_subject(old, new)
