"""Joins duplicates. The copies are archived and point to the record that stays, so history is kept."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from dormio import Changes, Edge, Record, Sleep, stable_id, vocabulary
from dormio_deep_sleep.phase import ENTITIES, FACTS, BuiltIn, edges_of, folded, noting, read, resting_on
from dormio_deep_sleep.wording import gist


class Merge(BuiltIn):
    """A plugin with records of its own joins in by giving one of its phases `async duplicates(sleep) -> Changes`."""

    name = "merge"
    title = "Duplicates"
    about = "Joins the facts, names and links that say the same. The copies are archived, not deleted."
    after = ("soul_corrections", "entity_links", "pending_edges")

    async def run(self, sleep: Sleep) -> Changes:
        facts, entities = await read(sleep, FACTS), await read(sleep, ENTITIES)
        edges = await edges_of(sleep, facts + entities)
        changes = await asyncio.to_thread(_merge, facts, entities, edges)
        for plugin in sleep.memory.registry.plugins.values():
            for phase in plugin.provides["phases"]:
                if hasattr(phase, "duplicates"):
                    changes += await phase.duplicates(sleep)
        return changes


def _merge(facts: Sequence[Record], entities: Sequence[Record], edges: Sequence[Edge]) -> Changes:
    updates, moved = list[Record](), dict[str, str]()
    groups = _groups(facts, _claim) + _groups(entities, lambda entity: folded(entity.text))
    for kept, *copies in groups:
        # Two keys are two slots, each with a history of its own.
        if copies := [copy for copy in copies if copy.key is None]:
            updates += [_joined(kept, copies), *(retired(copy, kept) for copy in copies)]
            moved |= {copy.id: kept.id for copy in copies}
    changes = merge_edges(edges, moved).model_copy(update={"update": updates})
    return changes.model_copy(update={"reason": "duplicates" if changes else ""})


def _claim(fact: Record) -> Hashable:
    details = stable_id(fact.metadata["properties"]) if fact.metadata.get("properties") else None
    return gist(fact.text) or fact.text, folded(fact.subject or ""), fact.source, fact.until, fact.expires_at, details


def _groups(records: Iterable[Record], sameness: Callable[[Record], Hashable]) -> list[list[Record]]:
    """Sets of duplicates, each with the one to keep first. No label is the same as any label, but two labels differ."""
    alike: dict[Hashable, list[Record]] = {}
    for record in records:
        alike.setdefault(sameness(record), []).append(record)
    groups: list[list[Record]] = []
    for group in [group for group in alike.values() if len(group) > 1]:
        group.sort(
            key=lambda r: (not r.key, vocabulary.EDITED_AT not in r.metadata, not r.label, not r.searchable, r.position)
        )
        first = next((record.label for record in group if record.label), None)
        by_label: dict[str | None, list[Record]] = {}
        for record in group:
            by_label.setdefault(first if record.kind == "entity" else record.label or first, []).append(record)
        groups += by_label.values()
    return groups


def _joined(kept: Record, copies: Sequence[Record]) -> Record:
    group = [kept, *copies]
    evidence = [max(1, len(record.derived_from)) for record in group]
    confidence = sum(record.confidence * n for record, n in zip(group, evidence, strict=True)) / sum(evidence)
    sources = tuple(dict.fromkeys(id for record in group for id in record.derived_from if id != kept.id))
    metadata = dict(kept.metadata)
    if sources and any(not record.derived_from or vocabulary.DIRECT.of(record) for record in group):
        metadata[vocabulary.DIRECT] = True
    if any(vocabulary.VITAL.of(record) for record in group):
        metadata[vocabulary.VITAL] = True
    if types := {str(each) for record in group for each in record.metadata.get("types") or ()}:
        metadata["types"] = sorted(types)
    first = kept.at if kept.key else min(record.at for record in group)
    last = max(record.confirmed_at or record.at for record in group)
    return kept.replace(
        at=first,
        confirmed_at=last if last > first else None,
        label=kept.label or next((record.label for record in copies if record.label), None),
        confidence=round(confidence, 4),
        importance=max(record.importance for record in group),
        pinned=any(record.pinned for record in group),
        derived_from=sources,
        metadata=metadata,
    )


def retired(copy: Record, kept: Record) -> Record:
    return noting(resting_on(kept, copy), merged_into=kept.id).model_copy(update={"archived": True})


def merge_edges(edges: Sequence[Edge], moved: Mapping[str, str]) -> Changes:
    """Move the copies' edges to what stays, and join edges whose relations differ only in case or spacing."""
    alike: dict[tuple[str, str, str], list[Edge]] = {}
    for edge in edges:
        relation = re.sub(r"[\s_-]+", " ", edge.relation.casefold())
        ends = moved.get(edge.source, edge.source), moved.get(edge.target, edge.target)
        alike.setdefault((ends[0], relation, ends[1]), []).append(edge)
    link, unlink = [], []
    for (source, _, target), group in alike.items():
        if len(group) == 1 and (group[0].source, group[0].target) == (source, target):
            continue
        group.sort(key=lambda edge: ((edge.source, edge.target) != (source, target), edge.at, edge.relation))
        sources = tuple(dict.fromkeys(id for edge in group for id in edge.derived_from))
        joined = group[0].replace(
            source=source,
            target=target,
            weight=max(edge.weight for edge in group),
            derived_from=sources if all(edge.derived_from for edge in group) else (),
            metadata={name: value for edge in reversed(group) for name, value in edge.metadata.items()},
        )
        link += [joined] if source != target else []
        unlink += [edge for edge in group if source == target or edge.id != joined.id]
    return Changes(link=link, unlink=unlink)
