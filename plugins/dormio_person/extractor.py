"""Keeps the person's own sentences where no rule has read them."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from dormio import Changes, Exchange, Query, Record, Sleep, stable_id, vocabulary
from dormio.text import terms

from .statements import statements

PAGE = 1000
_MANY = 4
_LEFT_OUT = 1


class Statements:
    name = "statements"
    after = ("rules",)
    early = True

    async def extract(self, exchange: Exchange) -> Changes:
        if len(exchange.messages) > _MANY:
            return Changes(add=await asyncio.to_thread(_statements_in, exchange.messages, exchange.known))
        return Changes(add=_statements_in(exchange.messages, exchange.known))


class EarlierStatements:
    """Reads the messages from before the scope's first statement: those of an older store, or of an import of one."""

    name = "earlier_statements"
    title = "Their own sentences"
    about = "Keeps the sentences in which the person tells of themselves, from messages not yet read for them."
    before = "*"
    nap = True

    async def run(self, sleep: Sleep) -> Changes:
        first = await sleep.find(Query(kinds=(vocabulary.STATEMENT,), history=True, hidden=True, order="at", limit=1))
        unread = Query(kinds=("message",), layers=("episodic",), sources=("user",), since=sleep.since, limit=PAGE)
        unread, found, past = unread.replace(before=first[0].at if first else None), [], None
        while messages := await sleep.find(unread.replace(past=past)):
            past, ids = messages[-1].position, tuple(message.id for message in messages)
            filed = await sleep.find(Query(derived_from=ids, layers=("semantic",), history=True, hidden=True))
            found += await asyncio.to_thread(_statements_in, messages, filed)
        return Changes(add=found, reason="the person's own sentences, from messages that were not read for them")


def _statements_in(messages: Sequence[Record], filed: Sequence[Record]) -> list[Record]:
    said = [message for message in messages if message.source == "user" and message.searchable]
    if len({message.speaker for message in said} - {None}) > 1:  # a chat among people has no one person
        return []
    quoting: defaultdict[str, list[Record]] = defaultdict(list)
    for record in filter(vocabulary.QUOTE_SPAN.of, filed):
        for id in record.derived_from:
            quoting[id].append(record)
    return [_record(each, span) for each in said for span in statements(each.text, _read(each, quoting[each.id]))]


def _read(message: Record, filed: Sequence[Record]) -> list[tuple[int, int]]:
    """The quoted spans that these facts tell all of. "Has a brother named Fintan" leaves out where he lives."""
    told = {term for record in filed for term in terms(f"{record.text} {(record.key or '').replace('_', ' ')}")}
    spans = [(span[0], span[1]) for record in filed if (span := vocabulary.QUOTE_SPAN.of(record))]
    return [span for span in spans if len(set(terms(message.text[slice(*span)])) - told) <= _LEFT_OUT]


def _record(message: Record, span: tuple[int, int]) -> Record:
    text = message.text[slice(*span)]
    return Record(
        id=stable_id(vocabulary.STATEMENT, message.id, text),
        text=text,
        kind=vocabulary.STATEMENT,
        speaker=message.speaker,
        conversation=message.conversation,
        message_id=message.message_id,
        derived_from=(message.id,),
        at=message.at,
        metadata={vocabulary.QUOTE_SPAN: list(span)},
    )
