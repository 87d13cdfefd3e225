"""Summaries of clusters of facts and of old conversations. The originals stay."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from dormio import (
    Changes,
    Edge,
    Hit,
    Host,
    Layer,
    ModelError,
    Query,
    Record,
    Scope,
    Search,
    Sleep,
    stable_id,
    text,
    vocabulary,
)
from dormio_deep_sleep.asking import ask
from dormio_deep_sleep.entities import MENTIONS
from dormio_deep_sleep.links import CO_OCCURS, RECALLED_WITH
from dormio_deep_sleep.phase import FACTS, MADE, MESSAGES, BuiltIn, edges_of, hour_of, read, sittings
from dormio_deep_sleep.settings import Settings

SUMMARISES = "SUMMARISES"
MAX_FACTS = 12
MIN_MESSAGES = 4
MAX_MESSAGES = 60
SENTENCES = 3
MAX_TOKENS = 300

Group = list[Record]


class _Summaries(BuiltIn):
    """A summary's id comes from what it covers, so one whose sources change is replaced by a new one."""

    layer: Layer
    weight: float

    def extract(self, group: Group) -> tuple[str, Group]:
        """A summary by rules, and the records that it quotes."""
        raise NotImplementedError

    async def refresh(self, sleep: Sleep, groups: Sequence[Group], reason: str) -> Changes:
        by_model = self.settings(sleep).summariser == "model"
        stored = await read(sleep, Query(kinds=("summary",), layers=(self.layer,), hidden=True))
        stored = [record for record in stored if record.id.startswith(MADE)]
        wanted = await asyncio.to_thread(lambda: {_id_of(group): group for group in groups})
        taken = await self.forgotten(sleep) | {record.id for record in stored}
        new = {id: group for id, group in wanted.items() if id not in taken}
        written = {id: await ask(self.host, sleep, "summary", group) for id, group in new.items() if by_model}
        if not all(written.values()):
            raise ModelError("the model gave an empty summary")

        def build() -> Changes:
            add, link = [], []
            for id, group in new.items():
                extract, quoted = self.extract(group)
                add.append(self._summary(id, group, written.get(id, extract), searchable=by_model))
                link += [Edge(source=id, relation=SUMMARISES, target=r.id, weight=self.weight) for r in quoted]
            stale = [r for r in stored if r.id not in wanted and r.source == "derived" and not r.pinned]
            return Changes(add=add, delete=stale, link=link, reason=reason)

        return await asyncio.to_thread(build)

    def _summary(self, id: str, group: Group, summary: str, *, searchable: bool) -> Record:
        """An extract only repeats its sources, so it stays out of search, where it would take the place of one."""
        return Record(
            id=id,
            text=text.cut(summary, MAX_TOKENS),
            layer=self.layer,
            kind="summary",
            source="derived",
            derived_from=tuple(record.id for record in group),
            at=max(record.at for record in group),
            importance=0.3,
            searchable=searchable,
        )


class MetaNodes(_Summaries):
    name = "meta_nodes"
    title = "Summaries of facts"
    about = "Summarises each group of linked facts, and replaces a summary whose facts have changed. The facts stay."
    after = ("merge", "cooccurrence", "synthetic_links")
    layer = "semantic"
    weight = 0.3

    async def run(self, sleep: Sleep) -> Changes:
        least = self.settings(sleep).cluster_size
        facts = [fact for fact in await read(sleep, FACTS) if fact.searchable and not fact.expires_at]
        clusters = await asyncio.to_thread(_clusters, facts, await edges_of(sleep, facts), max(least, MAX_FACTS))
        return await self.refresh(sleep, [c for c in clusters if len(c) >= least], f"clusters of {least} facts or more")

    def extract(self, group: Group) -> tuple[str, Group]:
        by_subject: dict[str, list[str]] = {}
        for fact in group:
            said = text.cut(" ".join(fact.text.split()), MAX_TOKENS // len(group)).rstrip(".")
            by_subject.setdefault(f"{fact.subject}: " if fact.subject else "", []).append(said)
        return " ".join(f"{subject}{'; '.join(facts)}." for subject, facts in by_subject.items()), group


class EpisodicSummary(_Summaries):
    name = "episodic_summary"
    title = "Summaries of conversations"
    about = "Summarises old conversations. Their messages stay."
    after = ("entity_links",)
    layer = "episodic"
    weight = 0.1  # too weak for recall to spread along: a conversation holds much that is beside the point

    async def run(self, sleep: Sleep) -> Changes:
        days = self.settings(sleep).summary_days
        messages = await read(sleep, MESSAGES.replace(sources=("user", "assistant")))
        sound = [message for message in messages if message.searchable and not vocabulary.FLAGGED.of(message)]
        parts = await asyncio.to_thread(sittings, sound, MIN_MESSAGES, MAX_MESSAGES)
        cutoff = hour_of(sleep) - timedelta(days=days)
        old = [part for part in parts if len(part) >= MIN_MESSAGES and part[-1].at <= cutoff]
        return await self.refresh(sleep, old, f"conversations older than {days:g} days")

    def extract(self, group: Group) -> tuple[str, Group]:
        """The sentences that best cover what the conversation kept returning to, in the order they were said."""
        said = [(m, m.text[start:end]) for m in group for start, end in text.sentences(m.text[:2000])]
        terms = [set(text.terms(sentence)) for _, sentence in said]
        weights = {term: math.log(1 + n) for term, n in Counter(t for each in terms for t in each).items()}

        def worth(index: int) -> float:
            message, sentence = said[index]
            trust = (1 if message.source == "user" else 0.5) * (0.5 if sentence.endswith("?") else 1)
            return trust * math.fsum(weights[term] for term in terms[index]) / math.sqrt(4 + len(terms[index]))

        left, chosen = list(range(len(said))), list[int]()
        while left and len(chosen) < SENTENCES:
            chosen.append(best := max(left, key=worth))
            left.remove(best)
            weights |= dict.fromkeys(terms[best], 0.0)
        lines = (f"{said[i][0].speaker or said[i][0].source}: {text.cut(said[i][1], 80)}" for i in sorted(chosen))
        heading = f"Conversation of {group[0].local_at:%Y-%m-%d}, {len(group)} messages."
        return " ".join([heading, *lines]), [said[index][0] for index in chosen]


class CurrentSummaries:
    """Drops from recall a summary of facts that have changed since the last sleep."""

    name = "current_summaries"
    after = ("hybrid", "spreading", "routine", "rerank")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        stale = []
        for record in (hit.record for hit in hits):
            if record.id.startswith(MADE) and (record.kind, record.layer, record.source) == _CLUSTER:
                current = Query(ids=record.derived_from, now=search.query.now, as_of=search.query.as_of)
                sources = await self._host.store.find([Scope(record.scope)], current)
                stale += [record] if _id_of(sources) != record.id else []
        return [hit for hit in hits if hit.record not in stale] if stale else hits


_CLUSTER = ("summary", "semantic", "derived")


def _id_of(group: Group) -> str:
    return MADE + stable_id("summary", sorted((record.id, record.text) for record in group))


def _clusters(facts: Sequence[Record], edges: Sequence[Edge], most: int) -> list[Group]:
    """Join facts along their links, the strongest and oldest first, so that new facts rarely disturb old clusters."""
    place = {fact.id: index for index, fact in enumerate(facts)}
    ties: list[tuple[int, int, int]] = []
    mentions: dict[str, list[int]] = {}
    for edge in edges:
        if edge.source in place and edge.target in place:
            first, second = sorted((place[edge.source], place[edge.target]))
            ties.append(({RECALLED_WITH: 2, CO_OCCURS: 3}.get(edge.relation, 0), second, first))
        elif edge.relation == MENTIONS and edge.source in place:
            mentions.setdefault(edge.target, []).append(place[edge.source])
    ties += [(1, second, first) for each in mentions.values() for first, second in pairwise(sorted(each))]
    cluster = [[index] for index in range(len(facts))]
    for _, second, first in sorted(ties):
        if cluster[first] is not cluster[second] and len(joined := cluster[first] + cluster[second]) <= most:
            joined.sort()
            for index in joined:
                cluster[index] = joined
    return [[facts[i] for i in members] for index, members in enumerate(cluster) if members[0] == index]
