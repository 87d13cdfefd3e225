"""Phases that link records: facts that belong together, and edges that were waiting for an end."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import combinations

from dormio import Changes, Edge, Query, Record, Sleep
from dormio_deep_sleep.phase import ENTITIES, FACTS, BuiltIn, edges_of, folded, read
from dormio_deep_sleep.usage import Recall

CO_OCCURS = "CO_OCCURS"
RECALLED_WITH = "RECALLED_WITH"
# Only the best facts of a recall count as recalled together; the rest may be there to fill the page.
BEST_HITS = 5
TOGETHER = timedelta(minutes=10)


class Cooccurrence(BuiltIn):
    name = "cooccurrence"
    title = "Learned together"
    about = "Links the facts that were learned within minutes in one conversation, so that one recalls the other."
    after = ("merge",)
    nap = True

    async def run(self, sleep: Sleep) -> Changes:
        settings, facts = self.settings(sleep), await read(sleep, FACTS.replace(since=sleep.since))
        if facts and sleep.since:  # what was learned just before the last run may belong with what followed it
            facts = await sleep.find(FACTS.replace(order="-position", limit=len(facts) + settings.links_per_fact))
        edges = await edges_of(sleep, facts)
        pairs = await asyncio.to_thread(_learned_together, facts, settings.links_per_fact)
        links = await asyncio.to_thread(_link, pairs, edges, CO_OCCURS, 0.3, settings.links_per_fact)
        return Changes(link=links, reason="learned together")


class SyntheticLinks(BuiltIn):
    name = "synthetic_links"
    title = "Recalled together"
    about = "Links the facts that are often recalled for the same message."
    after = ("merge",)

    async def run(self, sleep: Sleep) -> Changes:
        settings, recalls = self.settings(sleep), await self.usage.recent(sleep)
        ids = tuple({id for recall in recalls for id in recall.weights})
        facts = await sleep.find(FACTS.replace(ids=ids)) if ids else []
        pairs = await asyncio.to_thread(_recalled_together, recalls, facts, settings.together_turns)
        links = _link(pairs, await edges_of(sleep, facts), RECALLED_WITH, 0.5, settings.links_per_fact)
        return Changes(link=links, reason=f"recalled together in {settings.together_turns} turns or more")


class PendingEdges(BuiltIn):
    name = "pending_edges"
    title = "Waiting links"
    about = "Completes the links that named something which was not yet stored."
    after = ("entity_links",)

    async def run(self, sleep: Sleep) -> Changes:
        pending = await sleep.edges(pending=True)
        ids = await _resolve(sleep, {end for edge in pending for end in (edge.source, edge.target)}) if pending else {}
        ready = [edge for edge in pending if edge.source in ids and edge.target in ids]
        ends = [(edge, ids[edge.source], ids[edge.target]) for edge in ready]
        done = [edge.replace(source=source, target=target, pending=False) for edge, source, target in ends]
        there = {edge.id for edge in await sleep.edges([edge.source for edge in done], pending=False)} if done else ()
        links = [edge for edge in done if edge.source != edge.target and edge.id not in there]
        return Changes(unlink=ready, link=links, reason="both ends exist now")


async def _resolve(sleep: Sleep, ends: set[str]) -> dict[str, str]:
    """The record that each end means: by its id, or else by an entity's name, or a fact's key or text."""
    everything = Query(ids=tuple(ends), history=True, hidden=True)
    inherited = [record for record in await sleep.memory.find(sleep.scope, everything) if record.scope != sleep.scope]
    exact = {record.id: record.id for record in (*inherited, *await sleep.find(everything))}
    facts, entities = await read(sleep, FACTS), await read(sleep, ENTITIES)

    def by_name() -> dict[str, str]:
        names = {_name(fact.text): fact.id for fact in facts}
        keys = Counter(fact.key for fact in facts)
        names |= {_name(fact.key): fact.id for fact in facts if fact.key and keys[fact.key] == 1}
        names |= {_name(entity.text): entity.id for entity in reversed(entities)}
        return {end: names[_name(end)] for end in ends if _name(end) in names}

    return await asyncio.to_thread(by_name) | exact


def _name(end: str) -> str:
    return folded(end.replace("_", " "))


def _learned_together(facts: Sequence[Record], most: int) -> list[tuple[str, str]]:
    """Pairs from one conversation and about one time, the closest first."""
    ordered = sorted(facts, key=lambda fact: (fact.conversation or "", fact.at, fact.position))
    return [
        (first.id, second.id)
        for gap in range(1, most + 1)
        for first, second in zip(ordered, ordered[gap:], strict=False)
        if first.conversation == second.conversation and second.at - first.at <= TOGETHER
    ]


def _recalled_together(recalls: Sequence[Recall], facts: Sequence[Record], turns: int) -> list[tuple[str, str]]:
    """Pairs, the most frequent first. A fact that an edge brought along is no evidence for another edge."""
    place, counts = {fact.id: fact.position for fact in facts}, Counter[tuple[str, str]]()
    for recall in recalls:
        best = [id for id, weight in recall.weights.items() if weight == 1 and id in place][:BEST_HITS]
        counts.update(combinations(sorted(best, key=place.__getitem__), 2))
    return [pair for pair, count in counts.most_common() if count >= turns]


def _link(
    pairs: Iterable[tuple[str, str]], edges: Sequence[Edge], relation: str, weight: float, most: int
) -> list[Edge]:
    """Edges for the pairs that lack one, until a fact has `most` of this relation."""
    linked = {frozenset((edge.source, edge.target)) for edge in edges if edge.relation == relation}
    degree, links = Counter(id for pair in linked for id in pair), []
    for source, target in pairs:
        if max(degree[source], degree[target]) < most and frozenset((source, target)) not in linked:
            degree.update((source, target))
            links.append(Edge(source=source, relation=relation, target=target, weight=weight))
    return links
