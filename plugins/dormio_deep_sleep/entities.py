"""Makes entities of the names that recur, and links what mentions them."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from dormio import Changes, Edge, Query, Record, Sleep, stable_id, vocabulary
from dormio_deep_sleep import names
from dormio_deep_sleep.asking import ask
from dormio_deep_sleep.phase import ENTITIES, FACTS, MADE, BuiltIn, edges_of, folded, read

MENTIONS = vocabulary.MENTIONS
MAX_SOURCES = 20
MODEL_BATCH = 25
# A name in more records than this ties none to another, so its links are too weak for recall to spread along.
COMMON, COMMON_WEIGHT = 20, 0.05

_ANSWER = re.compile(r"^\W*(\w[\w ]{0,29}):[ \t]*(\S.{0,79}?)[`\s]*$", re.MULTILINE)


@dataclass
class _Name:
    spelling: str
    types: set[str] = field(default_factory=set)
    records: dict[str, Record] = field(default_factory=dict)


class EntityLinks(BuiltIn):
    name = "entity_links"
    after = ("soul_corrections",)

    async def run(self, sleep: Sleep) -> Changes:
        episodes = await read(sleep, Query(layers=("episodic",), sources=("user", "assistant", "document")))
        episodes = [record for record in episodes if record.searchable and record.kind != "summary"]
        facts = await read(sleep, FACTS)
        entities = await read(sleep, ENTITIES.replace(hidden=True))
        edges = await edges_of(sleep, entities)
        found = await self._find(sleep, episodes, facts)
        least, forgotten = self.settings(sleep).entity_episodes, await self.forgotten(sleep)
        changes = await asyncio.to_thread(_link, episodes + facts, found, entities, edges, least, forgotten)
        return changes.model_copy(update={"reason": f"named in {least} episodes or more"})

    async def _find(self, sleep: Sleep, episodes: list[Record], facts: list[Record]) -> list[names.Names]:
        """The names in each episode, and then in each fact."""
        settings, texts = self.settings(sleep), [record.text for record in (*episodes, *facts)]
        if settings.entity_finder == "rules":
            # Facts are phrased by extractors, so their capitals say nothing about the episodes'.
            said = await asyncio.to_thread(names.by_rules, texts[: len(episodes)])
            return said + await asyncio.to_thread(names.by_rules, texts[len(episodes) :])
        if settings.entity_finder == "spacy":
            return await asyncio.to_thread(names.by_spacy, texts, settings.spacy_model)
        found, known = [], names.Names()
        for start in range(0, len(episodes), MODEL_BATCH):
            batch = episodes[start : start + MODEL_BATCH]
            answer = await ask(self.host, sleep, "names", batch, days=365)
            listed = {name: kind.strip().lower() for kind, name in _ANSWER.findall(answer)}
            found += [_among(listed, record.text) for record in batch]
            known |= listed
        return found + await asyncio.to_thread(lambda: [_among(known, fact.text) for fact in facts])


def _among(listed: names.Names, passage: str) -> names.Names:
    """Only names that the text really holds: a model may make one up."""
    held = (name for name in listed if name in passage)
    return {name: listed[name] for name in held if re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![a-z])", passage)}


def _link(
    records: Sequence[Record],
    found: Sequence[names.Names],
    entities: Sequence[Record],
    edges: Sequence[Edge],
    least: int,
    forgotten: Set[str],
) -> Changes:
    known = {folded(entity.text): entity for entity in sorted(entities, key=lambda e: (not e.archived, -e.position))}
    taken = forgotten | {entity.id for entity in entities}
    linked = {(edge.source, edge.target) for edge in edges if edge.relation.upper() == MENTIONS}
    add, link = [], []
    for key, name in _gather(records, found).items():
        entity = known.get(key)
        episodes = [record for record in name.records.values() if record.layer == "episodic"]
        if entity is None and len(episodes) >= least and (id := MADE + stable_id("entity", key)) not in taken:
            add.append(entity := _entity(id, name, episodes))
        if entity and not entity.archived:
            unlinked = (id for id in name.records if (id, entity.id) not in linked)
            weight = COMMON_WEIGHT if len(name.records) > COMMON else 1
            link += [Edge(source=id, relation=MENTIONS, target=entity.id, weight=weight) for id in unlinked]
    return Changes(add=add, link=link, unlink=_outdated(edges, records, entities))


def _gather(records: Sequence[Record], found: Sequence[names.Names]) -> dict[str, _Name]:
    gathered: dict[str, _Name] = {}
    for record, each in zip(records, found, strict=True):
        for spelling, kind in each.items():
            name = gathered.setdefault(folded(spelling), _Name(spelling))
            name.types.update([kind] if kind else [])
            name.records[record.id] = record
    return gathered


def _entity(id: str, name: _Name, episodes: Sequence[Record]) -> Record:
    """Recall reaches it through its edges; as a hit, a bare name would only take a message's place."""
    return Record(
        id=id,
        text=name.spelling,
        kind="entity",
        source="derived",
        derived_from=tuple(record.id for record in episodes[:MAX_SOURCES]),
        at=min(record.at for record in episodes),
        importance=0.3,
        searchable=False,
        metadata={"types": sorted(name.types)},
    )


def _outdated(edges: Sequence[Edge], records: Sequence[Record], entities: Sequence[Record]) -> list[Edge]:
    """Mentions that an edit, or the cutting of a forgotten sentence, has taken out of a text."""
    changed = {r.id: folded(r.text) for r in records if vocabulary.CUT.of(r) or vocabulary.EDITED_AT in r.metadata}
    named = {entity.id: folded(entity.text) for entity in entities if entity.source == "derived"}
    mentions = (edge for edge in edges if edge.relation == MENTIONS and edge.source in changed and edge.target in named)
    return [edge for edge in mentions if named[edge.target] not in changed[edge.source]]
