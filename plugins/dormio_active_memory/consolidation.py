"""From sections to short-term memory: passages of what is new in them, with their entities and relationships."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from dormio import Changes, Edge, Memory, Query, Record, Scope, stable_id, vocabulary
from dormio.text import passages
from dormio_active_memory.names import names_in, relations_in
from dormio_active_memory.notes import PASSAGE, content_of, heading_of, statements

MENTIONS = vocabulary.MENTIONS


async def consolidated(memory: Memory, scope: Scope, sections: Sequence[Record], now: datetime) -> Changes:
    """The changes that consolidate these sections and reset their counts."""
    query = Query(kinds=(PASSAGE,), derived_from=tuple(section.id for section in sections), hidden=True)
    earlier = await memory.find(scope, query, inherited=False)
    added = [passage for section in sections for passage in _new_passages(section, earlier, now)]
    reset = [section.replace(metadata=section.metadata | {"update_count": 0}) for section in sections]
    changes = Changes(add=added, update=reset, reason="consolidate")
    return changes + await _graph(memory, scope, added) if added else changes


def _new_passages(section: Record, earlier: Sequence[Record], now: datetime) -> list[Record]:
    kept = {key for passage in earlier if section.id in passage.derived_from for key in statements(content_of(passage))}
    new = "\n".join(statement for key, statement in statements(content_of(section)).items() if key not in kept)
    return [
        Record(
            text=f"{heading_of(section)}\n{new[start:end]}",
            layer="episodic",
            kind=PASSAGE,
            source=section.source,
            derived_from=(section.id,),
            at=now,
            metadata={name: section.metadata[name] for name in ("active_memory", "section")},
        )
        for start, end in passages(new)
    ]


async def _graph(memory: Memory, scope: Scope, added: Sequence[Record]) -> Changes:
    stored = {e.text.casefold(): e for e in await memory.find(scope, Query(kinds=("entity",)), inherited=False)}
    said = [(passage, each) for passage in added for each in statements(content_of(passage)).values()]
    known = stored.keys() | {name.casefold() for _, statement in said for name in names_in(statement)}
    entities: dict[str, Record] = {}
    edges: list[Edge] = []
    for passage, statement in said:
        for name in names_in(statement, known):
            key = name.casefold()
            entity = entities.get(key) or stored.get(key) or _entity(name, passage)
            if entity.derived_from and passage.id not in entity.derived_from:
                entity = entity.replace(derived_from=(*entity.derived_from, passage.id))
            entities[key] = entity
            edges.append(Edge(source=passage.id, relation=MENTIONS, target=entity.id, derived_from=(passage.id,)))
        for source, relation, target in relations_in(statement, known):
            ends = entities[source.casefold()].id, entities[target.casefold()].id
            edges.append(Edge(source=ends[0], relation=relation, target=ends[1], derived_from=(passage.id,)))

    linked = {edge.id: edge for edge in await memory.edges(scope, [e.id for e in entities.values()], inherited=False)}
    for edge in edges:
        if (old := linked.setdefault(edge.id, edge)).derived_from:
            linked[edge.id] = old.replace(derived_from=tuple(dict.fromkeys(old.derived_from + edge.derived_from)))
    return Changes(
        add=[entity for key, entity in entities.items() if key not in stored],
        update=[entity for key, entity in entities.items() if key in stored and entity != stored[key]],
        link=[linked[id] for id in dict.fromkeys(edge.id for edge in edges)],
    )


def _entity(name: str, passage: Record) -> Record:
    return Record(
        id=stable_id(passage.id, name.casefold()),
        text=name,
        kind="entity",
        source="derived",
        derived_from=(passage.id,),
        metadata={"types": []},
    )
