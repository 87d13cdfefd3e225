"""Phases that weigh records by their use: strengthening, fading and clearing away."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from dormio import Changes, InputError, Query, Record, Sleep, as_time
from dormio_deep_sleep.phase import FACTS, BuiltIn, edges_of, hour_of, noting, read
from dormio_deep_sleep.settings import VITAL_IMPORTANCE, Settings
from dormio_deep_sleep.vital import is_vital

# Importance falls in weekly steps, so that an unused fact is not rewritten every night.
STEP = timedelta(days=7)
FLOOR = 0.05
GAIN = 0.1
# Use alone never makes a fact vital.
CEILING = 0.85


class Strengthen(BuiltIn):
    name = "strengthen"
    title = "Facts in use"
    about = "Raises the importance of the facts that were recalled lately."
    after = ("merge",)
    nap = True

    async def run(self, sleep: Sleep) -> Changes:
        settings, uses = self.settings(sleep), dict[str, list[tuple[float, float]]]()
        for recall in await self.usage.recent(sleep):
            for id, weight in recall.weights.items():
                uses.setdefault(id, []).append((recall.at, weight))
        often = tuple(id for id, each in uses.items() if sum(w for _, w in each) >= settings.strengthen_recalls)
        updates = []
        for fact in await sleep.find(FACTS.replace(ids=often)) if often else ():
            counted = _noted(fact, "strengthened_at")
            fresh = sum(weight for at, weight in uses[fact.id] if counted is None or at > counted.timestamp())
            raised = round(min(CEILING, fact.importance + GAIN), 4)
            if fresh >= settings.strengthen_recalls and raised > fact.importance:
                last = datetime.fromtimestamp(max(at for at, _ in uses[fact.id]), UTC)
                updates.append(noting(fact, strengthened_at=last.isoformat()).replace(importance=raised))
        return Changes(update=updates, reason=f"recalled {settings.strengthen_recalls:g} times or more lately")


class DecayImportance(BuiltIn):
    name = "decay_importance"
    title = "Fading"
    about = (
        "Lowers the importance of the facts that have long gone unused. Profile, pinned and vital facts keep theirs."
    )
    after = ("strengthen", "tag_risk", "soul_corrections")

    async def run(self, sleep: Sleep) -> Changes:
        settings, used = self.settings(sleep), await self.usage.last_used(sleep)
        facts = await read(sleep, FACTS.replace(before=hour_of(sleep) - timedelta(days=settings.decay_days)))
        faded = await asyncio.to_thread(_fade, facts, used, settings, hour_of(sleep))
        return Changes(update=faded, reason=f"unused for {settings.decay_days:g} days")


class PruneOrphans(BuiltIn):
    name = "prune_orphans"
    title = "Leftovers"
    about = "Archives what sleep or the assistant made, once it is unimportant, unlinked and long unused."
    after = ("decay_importance", "meta_nodes", "episodic_summary")

    async def run(self, sleep: Sleep) -> Changes:
        settings, used = self.settings(sleep), await self.usage.last_used(sleep)
        cutoff = hour_of(sleep) - timedelta(days=settings.prune_days)
        derived = Query(layers=("semantic",), sources=("derived", "assistant"), before=cutoff)
        idle = [
            record
            for record in await read(sleep, derived)
            if record.importance <= settings.prune_importance
            and _last_use(record, used) < cutoff
            and not _is_exempt(record)
        ]
        linked = {end for edge in await edges_of(sleep, idle) for end in (edge.source, edge.target)}
        orphans = [record.model_copy(update={"archived": True}) for record in idle if record.id not in linked]
        return Changes(
            update=orphans, reason=f"derived, unimportant, unlinked, unused for {settings.prune_days:g} days"
        )


class WorkingTtl(BuiltIn):
    name = "working_ttl"
    title = "Expired notes"
    about = "Deletes the notes in working memory whose time has run out."

    async def run(self, sleep: Sleep) -> Changes:
        working = await read(sleep, Query(layers=("working",), history=True, hidden=True))
        expired = [record for record in working if record.expires_at and record.expires_at <= sleep.now]
        return Changes(delete=expired, reason="expired working memory")


def _fade(facts: Sequence[Record], used: Mapping[str, float], settings: Settings, now: datetime) -> list[Record]:
    faded = []
    for fact in facts:
        idle_from = _last_use(fact, used) + timedelta(days=settings.decay_days)
        steps = _steps(idle_from, now) - _steps(idle_from, _noted(fact, "decayed_at"))
        if steps > 0 and fact.importance > FLOOR and not _is_exempt(fact):
            importance = max(FLOOR, fact.importance * 0.5 ** (steps * STEP.days / settings.half_life_days))
            faded.append(noting(fact, decayed_at=now.isoformat()).model_copy(update={"importance": importance}))
    return faded


def _steps(start: datetime, end: datetime | None) -> int:
    return 0 if end is None or end < start else math.floor((end - start) / STEP) + 1


def _last_use(record: Record, used: Mapping[str, float]) -> datetime:
    recalled = (datetime.fromtimestamp(used[id], UTC) for id in (record.id, *record.derived_from) if id in used)
    return max(filter(None, (record.at, record.confirmed_at, _noted(record, "edited_at"), *recalled)))


def _is_exempt(record: Record) -> bool:
    profile = (record.label or "").startswith("PROFILE")
    return record.pinned or profile or record.importance >= VITAL_IMPORTANCE or is_vital(record)


def _noted(record: Record, name: str) -> datetime | None:
    try:
        return as_time(record.metadata[name]) if name in record.metadata else None
    except InputError:
        return None
