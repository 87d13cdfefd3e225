"""One search over active, short-term and long-term memory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dormio import Hit, Host, InputError, Memory, Query, Record, Scope
from dormio.text import brief
from dormio_active_memory.consolidation import MENTIONS
from dormio_active_memory.values import Entity, Found, Pointer, Relationship, Tier

MAX_LIMIT = 100
MAX_GRAPH = 50
MAX_POINTER = 2000
SYNTHESIS_TOKENS = 3000
_TIERS: dict[str, Tier] = {"working": "active", "episodic": "short_term"}


async def search(host: Host[Any], scope: Scope, query: str, limit: int, synthesise: bool) -> Found:
    if not 1 <= limit <= MAX_LIMIT:
        raise InputError(f"limit must be between 1 and {MAX_LIMIT}")
    hits = await host.memory.recall(scope, query, limit=2 * limit)
    named = [hit.record for hit in hits if hit.record.kind == "entity"]
    hits = [hit for hit in hits if hit.record.kind != "entity"][:limit]
    entities, relationships = await _graph(host.memory, scope, [hit.record for hit in hits], named)
    synthesis = None
    if synthesise and hits:
        prompt = Path(__file__).with_name("synthesis.txt").read_text("utf-8")
        notes, _ = brief(hits, SYNTHESIS_TOKENS)
        synthesis = await host.ask(scope, prompt.format(notes=notes, query=query), purpose="synthesis")
    return Found(
        passages=list(map(_pointer, hits)), entities=entities, relationships=relationships, synthesis=synthesis
    )


def _pointer(hit: Hit) -> Pointer:
    record, text = hit.record, hit.record.text
    if len(text) > MAX_POINTER:
        text = " … ".join(text[start:end] for start, end in hit.spans[:3]) or f"{text[:MAX_POINTER]}…"
    origin = {
        name: value for name in ("active_memory", "section") if isinstance(value := record.metadata.get(name), str)
    }
    tier = _TIERS.get(record.layer, "long_term")
    return Pointer(
        id=record.id,
        tier=tier,
        text=text,
        score=hit.score,
        at=record.at,
        source=record.source,
        key=record.key,
        **origin,
    )


async def _graph(
    memory: Memory, scope: Scope, found: list[Record], named: list[Record]
) -> tuple[list[Entity], list[Relationship]]:
    """The entities that were hit or that the hits mention, and their relationships."""

    async def entities_among(ids: set[str]) -> dict[str, Record]:
        return {e.id: e for e in await memory.find(scope, Query(ids=tuple(ids), kinds=("entity",)))} if ids else {}

    sources = list({id for record in found for id in (record.id, *record.derived_from)})
    mentions = [edge for edge in await memory.edges(scope, sources) if edge.relation == MENTIONS] if sources else []
    said = " ".join(record.text.casefold() for record in found)
    mentioned = await entities_among({edge.target for edge in mentions})
    core = {e.id: e for e in [*named, *(e for e in mentioned.values() if e.text.casefold() in said)][:MAX_GRAPH]}
    edges = [edge for edge in await memory.edges(scope, list(core)) if edge.relation != MENTIONS] if core else []
    ends = await entities_among({end for edge in edges for end in (edge.source, edge.target)})
    edges = sorted((e for e in edges if e.source in ends and e.target in ends), key=lambda e: -e.weight)[:MAX_GRAPH]
    shown = core | {end: ends[end] for edge in edges for end in (edge.source, edge.target)}
    return (
        [Entity(id=e.id, name=e.text, types=list(map(str, e.metadata.get("types") or ()))) for e in shown.values()],
        [Relationship(source=ends[e.source].text, relation=e.relation, target=ends[e.target].text) for e in edges],
    )
