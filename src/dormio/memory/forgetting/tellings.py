"""Which earlier message a user means by "that money thing", when nothing was filed under the model's id."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from statistics import median

from dormio.contracts.records import Record
from dormio.hosting.runtime import Runtime
from dormio.memory.forgetting import lookup
from dormio.memory.forgetting.sources import stands_alone
from dormio.memory.forgetting.topics import FACTS, Selection, Topic
from dormio.memory.forgetting.wording import WORDS, Holder, party_of, sentences_of, shared, terms_of, words_of
from dormio.memory.plan import EVERYTHING, Plan

CANDIDATES = 20
# A telling's score is how much nearer to the request it is than is usual, and these for each other sign of it.
NAMED, CONFIDED, SHARED = 0.2, 0.15, 0.05
# The score that it needs, with another sign and with none, and how far ahead of the next it must be.
SURE, SURE_BY_MEANING, LEAD = 0.25, 0.35, 0.05
# What is usual differs by embedder, and a small scope has too few records to show it.
_EVERYDAY = ("I had toast for breakfast.", "My train is late again.", "Can you fix this sentence?", "I like walking.")


@dataclass(frozen=True)
class Telling:
    record: Record
    words: frozenset[str]
    confiding: re.Pattern[str]

    async def add_to(self, selection: Selection) -> None:
        if self.record.kind != "message":
            return await selection.add(self.record)
        text = self.record.text
        spans = {span: text[slice(*span)] for span in sentences_of(text)}
        meant = [s for s, said in spans.items() if shared(self.words, terms_of(said)) or self.confiding.search(said)]
        # A sentence that confides, such as "Between us.", may only lead up to the thing itself.
        if not any(shared(self.words, terms_of(spans[span])) for span in meant):
            meant = [s for s, said in spans.items() if s in meant or _is_own(said) or not stands_alone(said, ())]
        return await selection.add_said(self.record, meant or list(spans))


async def likeliest(
    runtime: Runtime, plan: Plan, topic: Topic, request: Record, own: Collection[str], confiding: re.Pattern[str]
) -> Telling | None:
    """The one message or fact that several signs point to, if there is one."""
    similarity = await _similarity(runtime, plan, topic, request, own)
    await plan.load(similarity)
    records = [*filter(None, map(plan.get, similarity)), *await lookup.holders(plan, topic.words)]
    asked = Topic.of(request.text).terms - topic.terms

    def score(record: Record) -> float:
        parts = [record.text[slice(*span)] for span in sentences_of(record.text)]
        is_named = any(topic.is_in(part) and not _is_anothers(part, topic) for part in parts)
        named = NAMED * (is_named + any(topic.is_subject_of(part, record) for part in parts) / 2)
        others = SHARED * min(2, len(shared(asked, terms_of(record.text))))
        signs, near = named + CONFIDED * bool(confiding.search(record.text)) + others, similarity.get(record.id, 0)
        return near + signs if signs or near >= SURE_BY_MEANING else min(near, SURE - LEAD)

    best: dict[str, tuple[float, Record]] = {}  # a fact competes in the name of its message
    for record in records:
        told = record.id if record.kind == "message" else next(iter(record.derived_from), record.id)
        is_told = record.kind in (*FACTS, "message")
        if (
            is_told
            and record.source == "user"
            and told not in own
            and (points := score(record)) > best.get(told, (0,))[0]
        ):
            best[told] = points, record
    ranked = sorted(best.values(), key=lambda scored: -scored[0])
    if not ranked or ranked[0][0] < SURE or (ranked[1:] and ranked[0][0] - ranked[1][0] < LEAD):
        return None
    return Telling(ranked[0][1], topic.terms | asked, confiding)


async def _similarity(
    runtime: Runtime, plan: Plan, topic: Topic, request: Record, own: Collection[str]
) -> dict[str, float]:
    """By id, how much nearer to the request each of the nearest records is than is usual."""
    named = " ".join(topic.words)
    await runtime.embedding.fill(plan.scope, 1)
    vectors = await runtime.embedding.embed([f"my {named}", f"{named}: {request.text[:500]}"], query=True)
    everyday = await runtime.embedding.embed(_EVERYDAY)
    if vectors is None or everyday is None or not (model := runtime.embedding.name):
        return {}
    told = EVERYTHING.model_copy(update={"sources": ("user",), "kinds": ("message", *FACTS)})
    margins: dict[str, float] = {}
    for vector in vectors:
        matches = await plan.store.nearest([plan.scope], vector, model, told, CANDIDATES)
        scores = {match.id: match.score for match in reversed(matches) if match.id not in own}
        usual = median(scores.values()) if len(scores) > CANDIDATES / 2 else float(max(everyday @ vector))
        margins |= {id: max(margins.get(id, 0), score - usual) for id, score in scores.items()}
    return margins


def _is_own(text: str) -> bool:
    return any(word.text in WORDS["first"] for word in words_of(text))


def _is_anothers(sentence: str, topic: Topic) -> bool:
    words = words_of(sentence)
    place = next(index for index, word in enumerate(words) if shared(topic.terms, [word.term]))
    return party_of(sentence, words, place, Holder(WORDS["first"], frozenset(), topic.terms)) == "person"
