"""What is stored on a topic: the records that are surely about it, and what to take from each."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from dormio.contracts import vocabulary
from dormio.contracts.records import Changes, Excerpt, Record
from dormio.memory.checking import paced
from dormio.memory.forgetting import lookup
from dormio.memory.forgetting.claims import Claim, Rarity, Value
from dormio.memory.forgetting.copies import texts_of
from dormio.memory.forgetting.sources import stands_alone, stating, supports
from dormio.memory.forgetting.wording import (
    PEOPLE,
    WORDS,
    Holder,
    Span,
    Word,
    clauses,
    longest_words,
    party_of,
    sentences_of,
    shared,
    terms_of,
    without,
    words_of,
)
from dormio.memory.plan import Plan
from dormio.text import find_names

FACTS = ("fact", "event", "reminder", "note")
MAX_LEADS = 12


@dataclass(frozen=True)
class Topic:
    words: tuple[str, ...]
    terms: frozenset[str]
    is_name: bool
    """Whether it may be only a name, so that any sentence that spells it as one is about it."""

    @classmethod
    def of(cls, text: str) -> Topic:
        every = [word for word in words_of(text) if word.term]
        words = [word for word in every if word.text not in WORDS["filler"]]
        spelled = " ".join(text[word.start : word.end] for word in words)
        is_own = any(word.text in WORDS["possessive"] for word in words_of(text))
        is_name = bool(find_names(f"of {spelled}")) and spelled.istitle() and Value.of(spelled, main=True).rarity > 0
        is_name |= all(Value.of(word.text, main=True).rarity for word in words)
        return cls(tuple(word.text for word in words), frozenset(word.term for word in words), is_name and not is_own)

    def is_in(self, text: str) -> bool:
        return bool(self.terms) and shared(self.terms, terms_of(text)) == self.terms

    def is_subject_of(self, sentence: str, record: Record) -> bool:
        """Whether the sentence is surely about it: "my divorce", and not a sister's, or the divorce rate in Spain."""
        if not self.is_in(sentence):
            return False
        words, whose = words_of(sentence), self.terms & PEOPLE if self.terms - PEOPLE else frozenset[str]()
        if self.is_name and any(w.term in self.terms and sentence[w.start : w.end].istitle() for w in words):
            return True
        places = [index for index, word in enumerate(words) if shared(self.terms - whose, [word.term])]
        pronouns = frozenset() if whose else WORDS["second" if record.source == "assistant" else "first"]
        party = party_of(sentence, words, places[-1], Holder(pronouns, whose, self.terms))
        if whose:
            return party == "holder"
        if record.kind in FACTS:
            return party in (None, "holder") and record.subject in (None, record.speaker)
        phrase = _Phrase.around(words, places[0], places[-1])
        if phrase.opener in WORDS["possessive"]:
            return phrase.opener in pronouns
        if record.source != "user" or party == "person" or phrase.belongs_to_a_noun:
            return False
        if phrase.opener == "the" or phrase.is_modifier:
            is_definite = phrase.opener == "the" and not (phrase.modified or phrase.is_modifier)
            return is_definite and (party == "holder" or places[0] == 1)
        # "I have gambling debt" is the speaker's own, and "we pay down technical debt" is another thing.
        return party == "holder" and (not phrase.modified or phrase.is_had)


class _Phrase(NamedTuple):
    """The noun phrase around a topic's words."""

    opener: str
    modified: bool
    """Other words stand before them: "national debt"."""
    is_modifier: bool
    """They describe another noun: "divorce rate"."""
    is_had: bool
    belongs_to_a_noun: bool
    """As in "a film about divorce"."""

    @classmethod
    def around(cls, words: Sequence[Word], first: int, last: int) -> _Phrase:
        before = list(reversed(words[:first]))
        modifiers = [word.text for word in takewhile(lambda word: word.term, before)]
        rest = [word.text for word in before[len(modifiers) :]] + [""] * 3
        after = words[last + 1] if words[last + 1 :] and words[last + 1].start == words[last].end + 1 else None
        is_noun = rest[0] in ("a", "an", "the") and after is not None and (bool(after.term) or after.text == "of")
        is_had = not WORDS["having"].isdisjoint([*modifiers, *rest[:2]]) and "we" not in rest[:3]
        belongs = rest[0] in ("about", "on", "for") and rest[2] in ("a", "an", "the")
        return cls(rest[0], bool(modifiers) and rest[0] not in WORDS["first"], is_noun, is_had, belongs)


@dataclass
class Selection:
    """What to forget: whole records, and spans of messages."""

    plan: Plan
    records: dict[str, Record] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)
    doubtful: dict[str, Record] = field(default_factory=dict)

    async def add_topic(self, topic: Topic) -> None:
        """What is surely about it. Whatever else holds its words is doubtful."""
        async for record in paced(await lookup.holders(self.plan, topic.words) if topic.terms else ()):
            is_keyed = record.kind in FACTS and topic.is_in(record.key or "")
            is_keyed = is_keyed and Claim.of_fact(record).about_speaker and not _names_another(record, topic)
            spans = [s for s in sentences_of(record.text) if topic.is_subject_of(record.text[slice(*s)], record)]
            if record.kind == "message" and spans and record.source in ("user", "assistant"):
                await self.add_said(record, spans, topic)
            elif (record.kind in FACTS and (spans or is_keyed)) or (
                record.kind == "entity" and topic.is_name and spans
            ):
                await self.add(record)
            elif record.kind == "message" and not self.spans.keys().isdisjoint(record.derived_from):
                await self._add_answer(record, topic)
            elif not _is_part_of_a_message(record) and (topic.is_in(record.text) or topic.is_in(record.key or "")):
                self.doubtful[record.id] = record

    async def add(self, record: Record) -> None:
        """A record, and for a fact all that the user said along with it."""
        self.records[record.id] = record
        await self.plan.load(record.derived_from)
        for message in filter(None, map(self.plan.get, record.derived_from if record.kind in FACTS else ())):
            if message.kind == "message":
                # A loose paraphrase is filed as the assistant's word, and still came from this message.
                told = record.replace(source="user") if record.source == "assistant" and record.key else record
                spans = stating(message, told, await self._other_facts(message))
                await self.add_said(message, spans, fact=record)

    async def add_said(
        self, message: Record, spans: Sequence[Span], topic: Topic | None = None, *, fact: Record | None = None
    ) -> None:
        """These spans of a message, and whatever only goes on from them. They tell of the topic, or state the fact."""
        others = {other.id: (other, Claim.of_fact(other)) for other in await self._other_facts(message)}
        claims = [claim for _, claim in others.values()]
        text, going = message.text, list(self.spans.get(message.id, ()))
        for span in spans:
            parts = clauses(text, *span) if topic else [span]
            own = [part for part in parts if not topic or shared(topic.terms, terms_of(text[slice(*part)]))]
            lost = [part for part in parts if part in own or not stands_alone(text[slice(*part)], claims)]
            going += [span] if lost == parts else lost
        for span in sentences_of(text) if message.source == "user" and going else ():
            is_untouched = not any(start < span[1] and span[0] < end for start, end in going)
            going += [span] if is_untouched and not stands_alone(text[slice(*span)], claims) else []
        if going:
            self.spans[message.id] = going
        left = without(text, going)
        for other, claim in others.values():
            if going and not supports(left, [claim]) and (supports(text, [claim]) or not words_of(left)):
                is_only_here = other.derived_from == (message.id,) and not vocabulary.DIRECT.of(other)
                is_same = is_only_here and _is_same_matter(other, claim, topic, fact)
                (self.records if is_same else self.doubtful)[other.id] = other

    async def add_retellings(self) -> None:
        """Where the user told the same thing again, in other words."""
        said = [(self.plan.get(id), spans) for id, spans in self.spans.items()]
        told = " ".join(m.text[slice(*span)] for m, spans in said if m and m.source == "user" for span in spans)
        claims = [Claim.of_fact(record) for record in self.records.values() if record.kind in FACTS]
        claims += [Claim.of_sentence(told, next(m for m, _ in said if m))] if told and not claims else []
        for claim in claims:
            leads = [*claim.leads, *longest_words(claim.text, MAX_LEADS)]
            holders = [r for r in await lookup.holders(self.plan, leads) if r.source == "user" and self._is_apart(r)]
            uses = _uses(claim, holders)
            async for record in paced(holders):
                spans = [s for s in sentences_of(record.text) if _retells(record.text[slice(*s)], record, claim, uses)]
                if spans and record.kind == "message":
                    await self.add_said(record, spans)
                elif spans and record.kind in FACTS:
                    await self.add(record)

    def changes(self, only: Collection[str] | None = None, *, sparing: Collection[str] = ()) -> Changes:
        """A message of which nothing is left goes whole, with its replies, unless it is among those `sparing`."""
        forget = [record for id, record in self.records.items() if only is None or id in only]
        cut: list[Excerpt] = []
        staying = (r for r in self.doubtful.values() if r.kind in FACTS and r.id not in self.records)
        sparing = {*sparing, *(id for fact in staying for id in fact.derived_from)}
        for id, spans in self.spans.items():
            if (message := self.plan.get(id)) and (only is None or id in only):
                if words_of(without(message.text, spans)) or id in sparing or message.source != "user":
                    cut += [Excerpt(id=id, text=message.text[start:end]) for start, end in _merged(spans)]
                else:
                    forget.append(message)
        return Changes(forget=forget, cut=cut, reason="forget")

    def sure(self) -> list[Record]:
        return [*self.records.values(), *filter(None, map(self.plan.get, self.spans.keys() - self.records.keys()))]

    async def _add_answer(self, message: Record, topic: Topic) -> None:
        """In the turn that told of the topic, whatever names it takes it up."""
        if message.source == "tool" or vocabulary.TOOL_CALLS.of(message):
            self.records |= {message.id: message} if any(map(topic.is_in, texts_of(message))) else {}
        else:
            spans = [span for span in sentences_of(message.text) if topic.is_in(message.text[slice(*span)])]
            await self.add_said(message, spans)

    def _is_apart(self, record: Record) -> bool:
        chosen = self.records.keys() | self.spans.keys()
        return record.id not in chosen and not _is_part_of_a_message(record) and chosen.isdisjoint(record.derived_from)

    async def _other_facts(self, message: Record) -> list[Record]:
        facts = await self.plan.find(derived_from=(message.id,), kinds=FACTS, sources=("user",))
        return [fact for fact in facts if fact.id not in self.records]


def _is_same_matter(other: Record, claim: Claim, topic: Topic | None, fact: Record | None) -> bool:
    """Whether another fact of the same sentence goes too. A rule's is exact, but a model's may be in other words."""
    if fact:
        return bool(shared(Claim.of_fact(fact).words - PEOPLE - claim.names, claim.words))
    return topic is None or vocabulary.QUOTE_SPAN not in other.metadata


def _is_part_of_a_message(record: Record) -> bool:
    return record.kind == vocabulary.STATEMENT and bool(record.derived_from)


def _names_another(fact: Record, topic: Topic) -> bool:
    return bool(set(terms_of(fact.key or "")) & PEOPLE - topic.terms)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _uses(claim: Claim, records: Sequence[Record]) -> dict[str, int]:
    """In how many other conversations the user has used each of the claim's words."""
    seen: dict[str, set[str | None]] = {term: set() for term in claim.words}
    for record in records:
        for term in claim.words.intersection(terms_of(record.text)):
            seen[term] |= {record.conversation} if record.kind == "message" else set()
    return {term: len(conversations) for term, conversations in seen.items()}


def _retells(sentence: str, record: Record, claim: Claim, uses: dict[str, int]) -> bool:
    """Whether it has more of the claim than chance would give: a value that is its alone, or several of its words."""
    words, holder = words_of(sentence), claim.holder_in(record)
    found = claim.words.intersection(word.term for word in words) - PEOPLE - claim.names
    if not found:
        return False
    last = max(index for index, word in enumerate(words) if word.term in found)
    if party_of(sentence, words, last, holder) == "person":
        return False
    own = {term for term in found if uses[term] <= 1}
    for value in (value for value in claim.values if value.is_in(sentence)):
        is_amount = value.rarity is Rarity.RARE and value.terms[0][0].isdigit()
        is_unusual = value.rarity is Rarity.RARE or (value.rarity is Rarity.NAME and value.text.islower())
        is_particular = is_amount or (value.main and ((is_unusual and value.text.islower()) or len(value.terms) > 1))
        if (is_particular and own.issuperset(set(value.terms) - PEOPLE)) or (is_unusual and own - set(value.terms)):
            return True
    return len(own) > 1 and len(found) > 2 and 2 * len(found) >= len(claim.words - PEOPLE)
