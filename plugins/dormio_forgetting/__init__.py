"""Cuts a forgotten fact from the messages that state it, so that no transcript brings it back."""

from __future__ import annotations

import asyncio
from typing import Any

from dormio import Changes, Host, Query, Record, Scope, hookimpl
from dormio.text import terms
from dormio_forgetting.cutting import blanked, without

__all__: list[str] = []

ECHO_SHARE = 0.6
"""How much of a fact's wording a reply elsewhere must share to count as repeating it."""
MAX_ECHOES = 5000
_EVERYTHING = Query(history=True, hidden=True)
_REPLIES = _EVERYTHING.replace(kinds=("message",), sources=("assistant",))


class Forgetting:
    name = "forgetting"

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        return records

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        if not (going := {record.id for record in changes.forget}):
            return changes
        updated = {record.id: record for record in changes.update}
        for record in await self._find(scope, ids=tuple(going)):
            if record.kind not in ("message", "summary", "entity", "skill") and record.source != "derived":
                await self._cut(scope, record, going, updated)
        return changes.replace(update=[record for id, record in updated.items() if id not in going])

    async def _cut(self, scope: Scope, fact: Record, going: set[str], updated: dict[str, Record]) -> None:
        words = set(terms(fact.text)) - set(terms(fact.subject or ""))
        stated = await self._find(scope, ids=fact.derived_from, kinds=("message",))
        near = await self._find(scope, derived_from=tuple(message.id for message in stated))
        staying = (other for other in near if other.kind == "fact" and other.id not in going)
        own = words - {word for other in staying for word in terms(other.text)} or words

        def cut(message: Record, words: set[str], needed: float) -> bool:
            if changed := without(updated.get(message.id, message), words, needed):
                updated[message.id] = changed
            return bool(changed)

        for message in stated:
            if without(message, own, 1):
                cut(message, own, 1)
            else:  # it said so in other words, which cannot be told from the rest
                updated[message.id] = blanked(message)
        done = {m.id for m in near if m.kind == "message" and cut(m, own, 1)} | {m.id for m in stated}
        echoes = [message for message in await self._echoes(scope, words) if message.id not in done] if words else []
        await asyncio.to_thread(lambda: [cut(message, words, len(words) * ECHO_SHARE) for message in echoes])

    async def _echoes(self, scope: Scope, words: set[str]) -> list[Record]:
        matches = await self._host.store.matching([scope], dict.fromkeys(words, 1.0), _REPLIES, MAX_ECHOES)
        matched = {match.id for match in matches}
        # Tool results and replies that are kept out of recall are in no index, but they are in the conversation.
        said = await self._find(scope, kinds=("message",), sources=("assistant", "tool"))
        return [message for message in said if message.id in matched or not message.searchable]

    async def _find(self, scope: Scope, **conditions: Any) -> list[Record]:
        return await self._host.store.find([scope], _EVERYTHING.replace(**conditions))


@hookimpl
def dormio_filters(host: Host[Any]) -> list[Forgetting]:
    return [Forgetting(host)]
