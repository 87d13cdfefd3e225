"""The phase that drafts skills."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence, Set
from datetime import timedelta

from dormio import Changes, ConflictError, Host, Query, Record, Sleep, stable_id
from dormio_skills.requests import MASK, request_for, shared_terms
from dormio_skills.sequences import Steps, Success, recurring, sittings, words_of
from dormio_skills.skill import MAX_REQUESTS, SKILLS, Settings, identities, merge_duplicates

# Of a sequence's successes, how many of the latest are searched for requests.
SAMPLE = 20


class ProceduralPromotion:
    name = "procedural_promotion"
    title = "Skill drafts"
    about = "Drafts a skill from tool calls that have worked several times. A draft waits for approval."
    after = ("merge", "prune_orphans")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def run(self, sleep: Sleep) -> Changes:
        settings = self._host.settings_for(sleep.scope)
        recent = Query(kinds=("message",), layers=("episodic",), after=sleep.now - timedelta(days=settings.window_days))
        if not await sleep.find(recent.replace(sources=("tool",), limit=1)):
            return Changes()
        skills = await sleep.find(SKILLS.replace(hidden=True))
        skills += [record for record in await sleep.memory.find(sleep.scope, SKILLS) if record.scope != sleep.scope]
        known = {steps for record in skills for steps in identities(record)}
        read_only = {name for name, tool in sleep.memory.registry.tools.items() if tool.read_only}
        messages = await sleep.find(recent)
        drafts = await asyncio.to_thread(_drafts, messages, read_only, known, settings.successes)
        if quoted := {id for draft in drafts for id in draft.derived_from}:
            current = await sleep.find(recent.replace(ids=tuple(quoted)))
            if {(m.id, m.text) for m in current} != {(m.id, m.text) for m in messages if m.id in quoted}:
                raise ConflictError("a message that a draft quotes has been changed or forgotten")
        return Changes(add=drafts, reason=f"worked {settings.successes} times in {settings.window_days:g} days")

    async def duplicates(self, sleep: Sleep) -> Changes:
        """The `merge` phase calls this."""
        return merge_duplicates(await sleep.find(SKILLS))


def _drafts(messages: Sequence[Record], read_only: Set[str], known: Set[Steps], times: int) -> list[Record]:
    conversations = sittings(messages, read_only)
    found = recurring(conversations, times, known)
    shared = shared_terms(conversations) if found else set()
    return [_draft(steps, successes, shared) for steps, successes in found.items()]


def _draft(steps: Steps, successes: Sequence[Success], shared: Set[str]) -> Record:
    asked = dict(filter(None, (request_for(steps, success, shared) for success in successes[-SAMPLE:])))
    requests = sorted(asked, key=lambda request: request.count(MASK))[:MAX_REQUESTS]
    origins = {request: asked[request].id for request in requests}
    *first, last = map(words_of, steps)
    return Record(
        id=stable_id("skill", steps),
        text=f"{last.capitalize()}: first {', then '.join(first)}, then {last}.",
        layer="procedural",
        kind="skill",
        source="derived",
        derived_from=tuple(dict.fromkeys(origins.values())),
        searchable=False,
        metadata={
            "status": "draft",
            "enabled": True,
            "steps": list(steps),
            "requests": requests,
            "origins": origins,
            "successes": len(successes),
        },
    )
