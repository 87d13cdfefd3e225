"""All that is known of a person, as a briefing sees it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from pydantic import BaseModel

from dormio import Hit, Memory, Query, Record, Scope, vocabulary

from .topics import TITLES, topics_of

MOST = 2500
ALL_TOKENS = 200_000
"""A budget in which a briefing holds all that it weighs, and so tells of each whether it may have changed."""

_KNOWN = Query(kinds=("fact", "event", vocabulary.STATEMENT), order="-at")


class Known(BaseModel):
    record: Record
    topic: str
    stands: str | None = None
    """Why every answer gets it: `chosen`, `instruction`, `safety`, `profile`, or another plugin's word."""
    outdated: bool = False
    """It is nearly certain to be no longer true."""
    later: Record | None = None
    """If it is outdated, what was said afterwards. A prompt gets the two together."""
    earlier: list[Record] = []
    """The wordings or values that it replaced, the latest first."""


class Overview(BaseModel):
    topics: list[str]
    items: list[Known]
    """The latest first."""
    more: bool
    """Older records are left out."""
    max_tokens: int
    """What a turn in this scope may spend on memory."""


async def overview(memory: Memory, scope: Scope) -> Overview:
    budget = memory.settings.for_scope(scope).max_memory_tokens
    usual = (await memory.briefing(scope, max_tokens=budget)).hits if budget else ()
    standing = {_place(hit.record): hit for hit in usual if hit.part == "standing"}
    weighed = {_place(hit.record): hit for hit in (await memory.briefing(scope, max_tokens=ALL_TOKENS)).hits}
    found = await memory.find(scope, _KNOWN.replace(limit=MOST + 1))
    listed = {_place(record): record for record in (*found[:MOST], *(hit.record for hit in standing.values()))}
    past = await memory.find(
        scope, Query(kinds=("fact", vocabulary.STATEMENT), history=True, order="-at", limit=4 * MOST)
    )
    earlier = _by_successor([record for record in past if record.until and record.until <= memory.now()])

    items = []
    records = list(listed.values())
    for record, topic in zip(records, await topics_of(memory.host("person"), records), strict=True):
        item = Known(record=record, topic=topic, earlier=earlier.get(_slot(record), []))
        if hit := standing.get(_place(record)):
            item.stands = _why_it_stands(hit)
        elif (hit := weighed.get(_place(record))) and hit.outdated:
            item.outdated = True
            item.later = next(filter(None, (listed.get((record.scope, id)) for id in hit.shown_with)), None)
        items.append(item)
    return Overview(topics=list(TITLES), items=items, more=len(found) > MOST, max_tokens=budget)


def _place(record: Record) -> tuple[str, str]:
    return record.scope, record.id


def _slot(record: Record) -> Hashable:
    """What a record shares with those that it replaced: its key, or else the id that an edit keeps."""
    if record.key:
        return record.scope, (record.subject or "").casefold(), record.key
    return record.scope, vocabulary.EARLIER_VALUE_OF.of(record) or record.id


def _by_successor(closed: Sequence[Record]) -> dict[Hashable, list[Record]]:
    found: dict[Hashable, list[Record]] = {}
    for record in closed:
        found.setdefault(_slot(record), []).append(record)
    return found


def _why_it_stands(hit: Hit) -> str:
    if hit.record.pinned or vocabulary.ALWAYS.of(hit.record):
        return "chosen"
    return hit.why[0].signal if hit.why else "plugin"
