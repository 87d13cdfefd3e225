"""What else must go when a record is forgotten."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dormio.contracts import vocabulary
from dormio.contracts.records import Changes, Edge, Excerpt, Record
from dormio.memory.checking import paced
from dormio.memory.forgetting import lookup
from dormio.memory.forgetting.claims import Claim, Rarity, flat
from dormio.memory.forgetting.copies import Trail, as_cut, texts_of, without_quotes
from dormio.memory.forgetting.sources import stating, supports
from dormio.memory.forgetting.wording import CUT, WORDS, Span, sentences_of, terms_of, without, words_of
from dormio.memory.plan import Plan

_SAYS_NOTHING_ITSELF = ("message", "summary", "entity", "skill")
_FACTS = ("fact", "event", "reminder")


class Cascade:
    """One commit's forgetting, worked into its plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._gone: dict[str, Record] = {}
        self._cut: set[str] = set()
        self._lapsed: set[str] = set()
        self._claims: list[Claim] = []
        self._doubtful: dict[str, None] = {}
        # What is still to be followed: changed records to their dependants, and claims and quotes to their copies.
        self._changed: list[Record] = []
        self._trails: list[Trail] = []
        self._quotes: list[str] = []

    async def take(self, changes: Changes) -> None:
        """Work in `forget`, `cut` and `lapse`, and all that follows from them."""
        plan = self._plan
        await plan.load([excerpt.id for excerpt in changes.cut] + [record.id for record in changes.lapse])
        named = [current for record in changes.forget if (current := plan.get(record.id))]
        lapsed = [current for record in changes.lapse if (current := plan.get(record.id))]
        self._lapsed |= {record.id for record in lapsed}
        for record in (*named, *lapsed):
            self._delete(record)
        for record in named:
            if record.kind not in _SAYS_NOTHING_ITSELF and record.source != "derived":
                await self._take_back(record)
        for excerpt in changes.cut:
            self._cut_excerpt(excerpt)
        await self._follow_dependants()
        await self._take_earlier_values()
        for message in (record for record in named if record.kind == "message" and record.source == "user"):
            await self._take_back_message(message)
        while self._trails or self._quotes:
            await self._follow_copies()
            await self._follow_dependants()

    async def finish(self) -> None:
        """Remove the edges that rested on what went, and list what stays although it holds a forgotten value."""
        plan, touched = self._plan, self._gone.keys() | self._cut
        edges = await lookup.edges_from(plan.store, plan.scope, list(touched - self._lapsed))
        edges += await plan.edges(list(self._cut)) if self._cut else []
        await plan.load(end for edge in edges if not edge.pending for end in (edge.source, edge.target))
        plan.batch.unlink += {edge.id: edge for edge in edges if self._is_groundless(edge)}.values()
        plan.batch.link = [edge for edge in plan.batch.link if self._gone.keys().isdisjoint((edge.source, edge.target))]
        plan.result.doubtful += filter(None, map(plan.get, self._doubtful))

    def states(self, sentence: str) -> bool:
        note = Record(text=sentence, kind="note", source="derived")
        return any(claim.is_stated_in(sentence, claim.holder_in(note), implied=True) for claim in self._claims)

    def _delete(self, record: Record) -> None:
        self._plan.delete(record.id)
        self._plan.batch.purge.append(record.id)
        self._gone[record.id] = record
        self._changed.append(record)

    def _keep_cut(self, left: Record) -> None:
        self._changed.append(self._plan.put(left))
        self._plan.batch.purge.append(left.id)
        self._cut.add(left.id)

    def _cut_spans(self, message: Record, spans: Sequence[Span]) -> None:
        if spans:
            self._quote(*(message.text[start:end] for start, end in spans))
            self._keep_cut(as_cut(message, without(message.text, spans)))

    def _quote(self, *texts: str) -> None:
        parts = (text[start:end].rstrip(".") for text in texts for start, end in sentences_of(text))
        self._quotes += [part for part in parts if len(terms_of(part)) > 1]

    def _trail(self, claim: Claim, sources: Sequence[str], *, echoes_only: bool = False) -> None:
        self._trails.append(Trail(claim, frozenset(sources), echoes_only))
        self._claims += [] if echoes_only else [claim]

    def _cut_excerpt(self, excerpt: Excerpt) -> None:
        if (record := self._plan.get(excerpt.id)) and excerpt.text in record.text:
            self._keep_cut(as_cut(record, record.text.replace(excerpt.text, CUT)))
            self._quote(excerpt.text)
            for start, end in sentences_of(excerpt.text):
                self._trail(Claim.of_sentence(excerpt.text[start:end], record), [record.id], echoes_only=True)

    async def _take_earlier_values(self) -> None:
        """What an edited fact said before goes with it, but not from where it was said again."""
        for id, kind in [(id, record.kind) for id, record in self._gone.items() if vocabulary.EDITED_AT.of(record)]:
            for earlier in await self._plan.find(kinds=(kind,), metadata={vocabulary.EARLIER_VALUE_OF: id}):
                self._delete(earlier)
                if id not in self._lapsed:
                    await self._cut_from_sources(earlier)
                    self._trail(Claim.of_fact(earlier), earlier.derived_from, echoes_only=True)
        await self._follow_dependants()

    async def _take_back(self, record: Record) -> None:
        """Cut what a record stated from the messages that it came from, and look for its copies."""
        self._quote(record.text)
        if record.source == "document" and record.kind not in _FACTS:
            return
        await self._cut_from_sources(record)
        is_said = record.kind == vocabulary.STATEMENT
        self._trail(Claim.of_sentence(record.text, record) if is_said else Claim.of_fact(record), record.derived_from)

    async def _take_back_message(self, message: Record) -> None:
        """The assistant's echoes of what the user told of themselves. What they said again elsewhere is theirs."""
        self._quote(message.text)
        standing = [Claim.of_fact(fact) for fact in await self._facts_of(message.id)]
        for sentence in (message.text[start:end] for start, end in sentences_of(message.text)):
            is_own = any(word.text in WORDS["first"] for word in words_of(sentence)) and not sentence.endswith("?")
            if is_own and not supports(sentence, standing):
                self._trail(Claim.of_sentence(sentence, message), [message.id], echoes_only=True)

    async def _facts_of(self, id: str) -> list[Record]:
        return await self._plan.find(derived_from=(id,), kinds=_FACTS, sources=("user",))

    async def _cut_from_sources(self, fact: Record) -> None:
        await self._plan.load(fact.derived_from)
        for message in filter(None, map(self._plan.get, fact.derived_from)):
            if message.kind == "message":
                self._cut_spans(message, spans := stating(message, fact, await self._facts_of(message.id)))
                self._doubtful |= {} if spans or message.id in self._cut else {message.id: None}

    async def _follow_dependants(self) -> None:
        plan = self._plan
        while changed := self._changed:
            self._changed = []
            dependants = await plan.find(derived_from=tuple({record.id for record in changed}))
            for conversation in {record.conversation for record in changed if record.kind == "message"} - {None}:
                dependants += await plan.find(conversation=conversation, kinds=("summary",))
            async for id in paced(dict.fromkeys(record.id for record in dependants)):
                if record := plan.get(id):
                    self._review(record)

    def _review(self, record: Record) -> None:
        """Delete a record whose sources have all gone, or else strike those that have."""
        left = tuple(id for id in record.derived_from if self._still_rests(record, id))
        # What was learned from a message outlives the message's retention; a bare name does not.
        outlives = record.kind != "entity" and not self._lapsed.isdisjoint(record.derived_from)
        if record.kind == "summary" or not (left or outlives or vocabulary.DIRECT.of(record)):
            self._delete(record)
            lost = [source for id in record.derived_from if (source := self._gone.get(id))]
            if record.kind in _FACTS and record.source == "user" and any(s.kind == "message" for s in lost):
                self._quote(record.text)
                self._trail(Claim.of_fact(record), record.derived_from)
        elif left != record.derived_from:
            direct = {vocabulary.DIRECT: True} if outlives and left and record.kind == "fact" else {}
            self._plan.put(record, derived_from=left, metadata=record.metadata | direct)

    def _still_rests(self, record: Record, id: str) -> bool:
        if id not in self._cut or (source := self._plan.get(id)) is None:
            return id not in self._gone
        if record.kind in ("entity", vocabulary.STATEMENT):
            return record.text.casefold() in source.text.casefold()
        # A message's other facts and its replies stand on what is left of it. What the assistant inferred from it may
        # rest on the very words that went.
        return record.kind in ("message", "reminder", "skill") or record.source not in ("assistant", "derived")

    async def _follow_copies(self) -> None:
        plan, trails, self._trails = self._plan, self._trails, []
        leads = [lead for trail in trails for lead in trail.claim.leads]
        records = await lookup.holders(plan, leads, self._quotes)
        await plan.load(id for record in records if record.kind == "message" for id in record.derived_from)
        held: list[list[str]] = [[] for _ in trails]
        async for id, text in paced((record.id, flat(record)) for record in records):
            for trail, ids in zip(trails, held, strict=True):
                if trail.claim.may_be_in(text) and (record := plan.get(id)):
                    ids.append(id)
                    await self._follow(trail, record)
        quotes, self._quotes = list(dict.fromkeys(self._quotes)), []
        for result in (record for each in records if (record := plan.get(each.id)) and record.source == "tool"):
            if result.kind == "message" and (left := without_quotes(result, quotes)) is not result:
                self._keep_cut(left)
        for trail, ids in zip(trails, held, strict=True):
            self._review_holders(trail, list(filter(None, map(plan.get, ids))))

    async def _follow(self, trail: Trail, record: Record) -> None:
        question = self._plan.get(record.derived_from[0]) if record.derived_from else None
        left = trail.follow(record, question)
        if left is None:
            self._delete(record)
            self._quote(record.text)
            if record.kind in _FACTS:
                await self._cut_from_sources(record)
        elif left is not record:
            before, after = ({r.text[start:end] for start, end in sentences_of(r.text)} for r in (record, left))
            self._quote(*(before - after if record.source != "tool" else ()))
            self._keep_cut(left)

    def _review_holders(self, trail: Trail, survivors: Sequence[Record]) -> None:
        """An entity goes with the last record that named it. Whatever else still holds the value is doubtful."""
        for value in (value for value in trail.claim.values if value.main or value.rarity is Rarity.RARE):
            holders = [r for r in survivors if any(map(value.is_in, texts_of(r)))]
            others = [record for record in holders if record.kind != "entity"]
            for entity in (record for record in holders if record.kind == "entity" and self._plan.get(record.id)):
                name = replace(value, terms=tuple(terms_of(entity.text)))
                if not any(name.is_in(record.text) for record in others) and name.terms == value.terms:
                    self._delete(entity)
            self._doubtful |= dict.fromkeys(record.id for record in holders if not trail.echoes_only)

    def _is_groundless(self, edge: Edge) -> bool:
        source, target = self._plan.get(edge.source), self._plan.get(edge.target)
        if edge.relation == vocabulary.MENTIONS and source and target and source.id in self._cut:
            return target.text.casefold() not in source.text.casefold()
        if not edge.derived_from or not self._lapsed.isdisjoint(edge.derived_from):
            return False
        names = [end.text for end in (source, target) if end and end.kind == "entity"]
        named = any(value.main and value.is_in(name) for c in self._claims for value in c.values for name in names)
        return all(id in self._gone or (id in self._cut and (edge.pending or named)) for id in edge.derived_from)
