"""The Deep Sleep phase that makes facts of the consolidated statements that have lasted."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from dormio import Changes, Query, Record, Sleep, stable_id, vocabulary
from dormio_active_memory.names import relations_in
from dormio_active_memory.notes import PASSAGE, SECTION, content_of, fingerprint, heading_of, statements


class PromoteActiveMemories:
    """A statement has lasted if its section still says it. A fact is closed once no section does.

    Each passage lists its facts in `metadata["promoted"]`, so one that was merged or forgotten is not made again.
    """

    name = "promote_active_memories"
    title = "Facts from active memories"
    about = "Files what has lasted in an active memory as facts, and closes those that it no longer states."
    before = ("entity_links", "merge", "cooccurrence", "tag_risk", "meta_nodes")

    async def run(self, sleep: Sleep) -> Changes:
        if not (passages := await sleep.find(Query(kinds=(PASSAGE,)))):
            return Changes()
        sections = {s.id: statements(content_of(s)) for s in await sleep.find(Query(kinds=(SECTION,)))}
        facts = _Facts(await sleep.find(Query(derived_from=tuple(p.id for p in passages), kinds=("fact",))), sleep.now)
        changed = []
        for passage in passages:
            section = next((sections[id] for id in passage.derived_from if id in sections), None)
            before: dict[str, str] = passage.metadata.get("promoted", {})
            # A deleted active memory leaves word on its passages of what it had stopped saying.
            dropped = passage.metadata.get("dropped", ())
            promoted = {
                key: before.get(key) or facts.promote(statement, passage)
                for key, statement in statements(content_of(passage)).items()
                if (key not in dropped if section is None else key in section)
            }
            facts.standing.update(promoted.values())
            facts.withdrawn.update(id for key, id in before.items() if key not in promoted)
            if promoted != before:
                changed.append(passage.replace(metadata=passage.metadata | {"promoted": promoted}))

        added, closed = [fact for fact in facts.written.values() if not fact.version], list(facts.lapsed())
        merged = [fact for fact in facts.written.values() if fact.version]
        reason = f"{len(added)} statements promoted, {len(merged)} merged, {len(closed)} no longer stated"
        return Changes(add=added, update=changed + merged, close=closed, reason=reason)


class _Facts:
    def __init__(self, stored: list[Record], now: datetime) -> None:
        self._now = now
        self._by_wording = {fingerprint(fact.text): fact for fact in stored}
        self.written: dict[str, Record] = {}
        self.standing: set[str] = set()
        self.withdrawn: set[str] = set()

    def promote(self, statement: str, passage: Record) -> str:
        """The id of the fact that says this, made or joined."""
        # A statement that relates two names stands alone; any other needs its heading to mean anything.
        text = statement if relations_in(statement) else f"{heading_of(passage)} {statement}".strip()
        key = fingerprint(text)
        origin = {name: passage.metadata.get(name) for name in ("active_memory", "section")}
        fact = self._by_wording.get(key) or Record(
            id=stable_id(passage.id, key, self._now),
            text=text,
            source=passage.source,
            at=passage.at,
            metadata=origin | {"statement_start": len(text) - len(statement)},
        )
        entry = origin | {"consolidated_at": passage.at.isoformat(), "promoted_at": self._now.isoformat()}
        self._by_wording[key] = self.written[fact.id] = fact.replace(
            derived_from=tuple(dict.fromkeys((*fact.derived_from, passage.id))),
            metadata=fact.metadata | {"promotions": [*fact.metadata.get("promotions", ()), entry]},
        )
        return fact.id

    def lapsed(self) -> Iterator[Record]:
        for fact in self._by_wording.values():
            vouched_for = (
                fact.pinned or fact.confirmed_at or fact.metadata.keys() & {vocabulary.EDITED_AT, vocabulary.DIRECT}
            )
            if fact.id in self.withdrawn and fact.id not in self.standing and not vouched_for:
                yield fact
