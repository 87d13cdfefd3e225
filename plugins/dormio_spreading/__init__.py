"""Spreading activation: what is linked to a good hit is recalled with it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel, Field

from dormio import Edge, Event, Hit, Hook, Host, Query, Reason, Record, Search, hookimpl
from dormio.text import Language
from dormio_spreading.bridges import bridged
from dormio_spreading.retellings import REPETITION, Gathering, Routine, gathered

__all__ = ["Spread"]

_SEEDS = 5
_GATHERED = 40
_MAX_EDGES = 500
_MAX_PER_HOP = 20
# Past this many links a record is a hub, and each of its links says less.
_FEW_LINKS = 3


class Settings(BaseModel):
    hops: int = Field(default=2, ge=0, le=6)
    """How many edges to follow from the best hits."""
    decay: float = Field(default=0.5, gt=0, le=1)
    """The share of a score that crosses an edge."""
    min_activation: float = Field(default=0.05, ge=0, le=1)
    """The score at which spreading stops."""


class Activation(NamedTuple):
    """A record that was reached: `path` runs from a hit to it, with the relations between the ids."""

    path: tuple[str, ...]
    level: float


@dataclass(frozen=True)
class Spread(Event):
    """The log of one recall's spreading, hop by hop. For observers only."""

    type = "spread"
    activations: tuple[Activation, ...]


class Spreading:
    name = "spreading"
    after = ("hybrid",)

    def __init__(self, host: Host[Settings], gathers: Gathering) -> None:
        self._host, self._gathers = host, gathers

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if hits and self._host.settings_for(search.scope).hops and self._gathers(search.text):
            best, rest = hits[:_GATHERED], hits[_GATHERED:]
            best = gathered(best, await self._edges(search, [hit.record.id for hit in best]))
            hits = sorted(best + rest, key=lambda hit: -hit.score)
        seeds = {hit.record.id: Activation((hit.record.id,), hit.score) for hit in hits[:_SEEDS] if not hit.outdated}
        log, edges = await self._spread(search, seeds)
        if not log:
            return hits
        hits = bridged(search.text, hits, edges)
        self._host.emit(Spread(tuple(activation for _, activation in log), scope=search.scope))
        wanted = [(r, activation) for r, activation in log if r.searchable and search.query.matches(r)]
        stale = await self._outdated(search, [record for record, _ in wanted])
        return _merged(hits, [(record, activation) for record, activation in wanted if record.id not in stale])

    async def _edges(self, search: Search, ids: list[str]) -> list[Edge]:
        edges = await self._host.store.edges(search.scope.lineage, touching=ids, pending=False, limit=_MAX_EDGES)
        when = search.query.as_of
        return [edge for edge in edges if when is None or edge.at <= when]

    async def _spread(
        self, search: Search, frontier: dict[str, Activation]
    ) -> tuple[list[tuple[Record, Activation]], list[Edge]]:
        """What the frontier activates, and the edges that were read on the way."""
        settings = self._host.settings_for(search.scope)
        levels = {id: seed.level for id, seed in frontier.items()}
        log: list[tuple[Record, Activation]] = []
        met: list[Edge] = []
        for _ in range(settings.hops):
            edges = await self._edges(search, list(frontier)) if frontier else []
            met += edges
            if not (reached := _hop(frontier, edges, levels, settings)):
                break
            # The path may cross records that the filter leaves out, but not those that are no longer true.
            current = Query(ids=tuple(reached), as_of=search.query.as_of, now=search.query.now)
            records = await self._host.store.find(search.scope.lineage, current)
            frontier = {record.id: reached[record.id] for record in records}
            levels |= {id: activation.level for id, activation in frontier.items()}
            log += [(record, reached[record.id]) for record in records]
        return log, met

    async def _outdated(self, search: Search, records: list[Record]) -> set[str]:
        """The ids of messages that stated a fact which has since changed."""
        if not (messages := tuple(record.id for record in records if record.kind == "message")):
            return set()
        query = Query(derived_from=messages, kinds=("fact",), history=True, hidden=True)
        when = search.query.as_of or search.query.now
        facts = await self._host.store.find(search.scope.lineage, query)
        return {id for fact in facts if fact.until and fact.until <= when for id in fact.derived_from}


def _hop(
    frontier: Mapping[str, Activation], edges: Iterable[Edge], levels: Mapping[str, float], settings: Settings
) -> dict[str, Activation]:
    """The records one edge away, in either direction, that this makes more active than they were."""
    links: defaultdict[str, list[tuple[str, Edge]]] = defaultdict(list)
    for edge in edges:
        if edge.relation not in REPETITION:  # likeness is what found the hits, so following it finds nothing new
            links[edge.source].append((edge.target, edge))
            links[edge.target].append((edge.source, edge))
    offers = []
    for id, origin in frontier.items():
        share = settings.decay / math.sqrt(max(len(links[id]) / _FEW_LINKS, 1))
        for other, edge in links[id]:
            level = origin.level * share * edge.weight
            if level >= settings.min_activation and level > levels.get(other, 0):
                offers.append(Activation((*origin.path, edge.relation, other), level))
    best = {offer.path[-1]: offer for offer in sorted(offers, key=lambda offer: (offer.level, offer.path))}
    return dict(sorted(best.items(), key=lambda item: -item[1].level)[:_MAX_PER_HOP])


def _merged(hits: list[Hit], reached: list[tuple[Record, Activation]]) -> list[Hit]:
    merged = {(hit.record.scope, hit.record.id): hit for hit in hits}
    origins = {id for hit in hits if hit.record.kind == "fact" for id in hit.record.derived_from}
    for record, activation in reached:
        reason = Reason(signal="spreading", score=round(activation.level, 3), path=activation.path)
        stated = record.kind == "fact" and any((record.scope, id) in merged for id in record.derived_from)
        if known := merged.get((record.scope, record.id)):
            lifted = {"score": max(known.score, activation.level), "why": (*known.why, reason)}
            merged[record.scope, record.id] = known.model_copy(update=lifted)
        elif not (stated or (record.kind == "message" and record.id in origins)):
            merged[record.scope, record.id] = Hit(record=record, score=activation.level, why=(reason,))
    return sorted(merged.values(), key=lambda hit: -hit.score)


@hookimpl
def dormio_hooks() -> list[Hook]:
    return [Hook("languages", provides=Language)]


@hookimpl
def dormio_languages() -> list[Language]:
    return Language.in_folder(files(__package__) / "languages", "spreading")


@hookimpl
def dormio_retrievers(host: Host[Settings]) -> list[Spreading | Routine]:
    gathers = Gathering(host)
    return [Spreading(host, gathers), Routine(gathers)]
