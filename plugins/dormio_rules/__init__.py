"""Turns plain first-person statements into keyed facts, with no model. It would sooner miss one than invent one."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from dormio import Changes, Exchange, Host, Query, Record, hookimpl
from dormio_rules.filing import RECENT, Filing, Reading, spellings

__all__: list[str] = []

_USER_MESSAGES = Query(kinds=("message",), sources=("user",), order="-at", limit=RECENT)
_BRIEF_CHARACTERS = 500
"""So little is read sooner than it could be handed to a thread."""
_INSTANT = timedelta(microseconds=1)


class _Rules:
    name = "rules"
    early = True

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def extract(self, exchange: Exchange) -> Changes:
        own = sorted((message for message in exchange.messages if message.source == "user"), key=lambda m: m.at)
        is_much = sum(len(message.text) for message in own) > _BRIEF_CHARACTERS
        if not (readings := await asyncio.to_thread(_read, own) if is_much else _read(own)):
            return Changes()
        store, scope = self._host.store, [exchange.scope]
        keys = tuple({key for reading in readings for each in reading.statements for key in spellings(each.key)})
        takes_back = any(reading.takes_back for reading in readings)
        stored = await store.find(scope, Query(keys=None if takes_back else keys, kinds=("fact",), history=True))
        recent = _USER_MESSAGES.replace(before=own[0].at + _INSTANT, conversation=own[0].conversation)
        earlier = await store.find(scope, recent) if takes_back else []
        filing = Filing([fact for fact in stored if fact.key], [*reversed(earlier), *own])
        for reading in readings:
            filing.take(reading)
        return filing.changes


def _read(messages: Sequence[Record]) -> list[Reading]:
    return [reading for reading in map(Reading.of, messages) if reading.statements or reading.corrections]


@hookimpl
def dormio_extractors(host: Host[Any]) -> list[_Rules]:
    return [_Rules(host)]
