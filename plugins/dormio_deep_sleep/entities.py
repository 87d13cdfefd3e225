"""Makes entities of speakers and of the names that recur, and links them to what is said of them."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from dormio import Changes, Edge, Query, Record, Sleep, stable_id, vocabulary
from dormio.text.names import is_known_word
from dormio.text.telling import telling_start
from dormio_deep_sleep import names
from dormio_deep_sleep.asking import ask
from dormio_deep_sleep.merge import merge_edges, retired
from dormio_deep_sleep.people import People
from dormio_deep_sleep.phase import ENTITIES, FACTS, MADE, BuiltIn, edges_of, folded, read
from dormio_deep_sleep.settings import Settings

MENTIONS = vocabulary.MENTIONS
ABOUT = "ABOUT"
"""From a fact to whom it is about."""
SAID_BY = "SAID_BY"
"""From a message in which a named speaker tells of themselves, to that speaker."""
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
    links: dict[tuple[str, str], None] = field(default_factory=dict)
    """Each record that should lead to it, with the relation, in order."""

    @property
    def episodes(self) -> list[Record]:
        return [record for record in self.records.values() if record.layer == "episodic"]


class EntityLinks(BuiltIn):
    name = "entity_links"
    title = "People, places and things"
    about = (
        "Gives each speaker and each recurring name a node, and links it to what is said of them. A nickname "
        "joins its full name, and a word that proves to be no name loses its node."
    )
    after = ("soul_corrections",)

    async def run(self, sleep: Sleep) -> Changes:
        episodes = await read(sleep, Query(layers=("episodic",), sources=("user", "assistant", "document")))
        episodes = [record for record in episodes if record.searchable and record.kind != "summary"]
        facts = await read(sleep, FACTS)
        entities = await read(sleep, ENTITIES.replace(hidden=True))
        edges = await edges_of(sleep, entities)
        found = await self._find(sleep, episodes, facts)
        settings, forgotten = self.settings(sleep), await self.forgotten(sleep)
        changes = await asyncio.to_thread(_changes, episodes + facts, found, entities, edges, settings, forgotten)
        return changes.model_copy(update={"reason": f"named in {settings.entity_episodes} episodes or more"})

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


def _changes(
    records: Sequence[Record],
    found: Sequence[names.Names],
    entities: Sequence[Record],
    edges: Sequence[Edge],
    settings: Settings,
    forgotten: Set[str],
) -> Changes:
    people = People(records, found)
    gathered = _gather(records, found, people)
    named, wanted = _link(gathered, entities, settings.entity_episodes, forgotten)
    # For the entity of a nickname, that of the full name.
    full = {e.id: named.get(folded(people.full_name(e.text))) for e in entities if people.is_nickname(e.text)}
    heirs = {id: entity for id, entity in full.items() if entity and not entity.archived}

    def is_no_name(entity: Record) -> bool:
        """The rules cannot judge what another finder has found, and a word that they do not know may be a name."""
        name = gathered.get(folded(entity.text))
        by_rules = settings.entity_finder == "rules" and not entity.metadata.get("types")
        return by_rules and not (name and name.episodes) and all(map(is_known_word, entity.text.split()))

    gone = {e.id: e for e in _untouched(entities, edges) if e.id in heirs or is_no_name(e)}
    edges = [edge for edge in edges if edge.target not in gone]
    joined = merge_edges([edge for edge in edges if not _is_sleeps(edge)], {id: e.id for id, e in heirs.items()})
    stored = {(edge.source, edge.relation.upper(), edge.target) for edge in (*edges, *joined.link)}
    kept = {(edge.source, edge.relation, edge.target) for edge in wanted}
    unwanted = [edge for edge in edges if (edge.source, edge.relation, edge.target) not in kept]
    left_behind = [edge for edge in unwanted if _is_sleeps(edge) and edge.target in heirs]
    outdated = _outdated((edge for edge in unwanted if edge.target not in heirs), records, entities, gathered)
    changes = Changes(
        add=[entity for entity in named.values() if not entity.version],
        update=[retired(e, heirs[e.id]) for e in entities if e.id in heirs and not (e.id in gone or e.archived)],
        delete=list(gone.values()),
        link=[edge for edge in wanted if (edge.source, edge.relation, edge.target) not in stored],
        unlink=left_behind + outdated,
    )
    return changes + joined if heirs else changes


def _gather(records: Sequence[Record], found: Sequence[names.Names], people: People) -> dict[str, _Name]:
    """Each full name, with the records that hold it or a nickname for it, and those of whoever bears it."""
    gathered: dict[str, _Name] = {}

    def named(spelling: str) -> _Name:
        full = people.full_name(spelling)
        return gathered.setdefault(folded(full), _Name(full))

    for record, each in zip(records, found, strict=True):
        for spelling, kind in each.items():
            name = named(spelling)
            name.types.update([kind] if kind else [])
            name.records[record.id] = record
            if not people.is_addressed(spelling, record):
                name.links[record.id, MENTIONS] = None
        if record.layer == "semantic" and (subject := record.subject or people.speaker_of(record)):
            named(subject).links[record.id, ABOUT] = None
        elif record.source == "user" and record.speaker and telling_start(record.text) is not None:
            named(record.speaker).records[record.id] = record
            named(record.speaker).links[record.id, SAID_BY] = None
    return gathered


def _link(
    gathered: Mapping[str, _Name], entities: Sequence[Record], least: int, forgotten: Set[str]
) -> tuple[dict[str, Record], list[Edge]]:
    """The entity of each name that has or deserves one, and all the edges that should lead to them."""
    named = {folded(entity.text): entity for entity in sorted(entities, key=lambda e: (not e.archived, -e.position))}
    taken = forgotten | {entity.id for entity in entities}
    edges = []
    for key, name in gathered.items():
        if key not in named and len(name.episodes) >= least and (id := MADE + stable_id("entity", key)) not in taken:
            named[key] = _entity(id, name)
        if key in named and not named[key].archived:
            for source, relation in name.links:
                weight = 1 if relation == MENTIONS and len(name.records) <= COMMON else COMMON_WEIGHT
                edges.append(Edge(source=source, relation=relation, target=named[key].id, weight=weight))
    return named, edges


def _entity(id: str, name: _Name) -> Record:
    """Recall reaches it through its edges; as a hit, a bare name would only take a message's place."""
    return Record(
        id=id,
        text=name.spelling,
        kind="entity",
        source="derived",
        derived_from=tuple(record.id for record in name.episodes[:MAX_SOURCES]),
        at=min(record.at for record in name.episodes),
        importance=0.3,
        searchable=False,
        metadata={"types": sorted(name.types)},
    )


def _is_sleeps(edge: Edge) -> bool:
    return edge.relation in (MENTIONS, ABOUT, SAID_BY) and not (edge.derived_from or edge.metadata)


def _untouched(entities: Sequence[Record], edges: Sequence[Edge]) -> list[Record]:
    """The entities that sleep made, and that no one has edited or linked to anything since."""
    used = {end for edge in edges if not _is_sleeps(edge) for end in (edge.source, edge.target)}
    made = (entity for entity in entities if entity.id.startswith(MADE) and entity.source == "derived")
    return [entity for entity in made if not (entity.pinned or entity.archived or entity.label or entity.id in used)]


def _outdated(
    edges: Iterable[Edge], records: Sequence[Record], entities: Sequence[Record], gathered: Mapping[str, _Name]
) -> list[Edge]:
    """Of the edges that are not wanted: greetings, and what an edit or a forgetting has taken out of a text."""
    changed = {r.id: folded(r.text) for r in records if vocabulary.CUT.of(r) or vocabulary.EDITED_AT in r.metadata}
    keys = {entity.id: folded(entity.text) for entity in entities}
    derived = {entity.id for entity in entities if entity.source == "derived"}

    def is_outdated(edge: Edge) -> bool:
        key = keys[edge.target]
        is_greeting = edge.relation == MENTIONS and key in gathered and edge.source in gathered[key].records
        return is_greeting or (edge.target in derived and key not in changed.get(edge.source, key))

    return [edge for edge in edges if _is_sleeps(edge) and edge.target in keys and is_outdated(edge)]
