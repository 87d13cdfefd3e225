"""What the parts of the conformance suite share: fixtures, short ways to write, and the definition of ranking."""

from __future__ import annotations

import math
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pytest_asyncio

from dormio.contracts.records import Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Match, Passage, Store, Vectors

Connect = Callable[[], AbstractAsyncContextManager[Store]]

ORG = Scope("org:acme")
ANA = Scope("org:acme/user:ana")
BEN = Scope("org:acme/user:ben")
OTHER = Scope("org:other")
MODEL = "model"
K1 = 1.2
B = 0.75


class Fixtures:
    @pytest_asyncio.fixture
    async def db(self, connect: Connect) -> AsyncIterator[Store]:
        async with connect() as store:
            yield store

    @pytest_asyncio.fixture
    async def replica(self, db: Store, connect: Connect) -> AsyncIterator[Store]:
        """A second handle on the data of `db`."""
        async with connect() as store:
            yield store


def day(number: int) -> datetime:
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)


def note(id: str, text: str = "a note", **fields: Any) -> Record:
    return Record(id=id, text=text, **fields)


def indexed(record: Record) -> tuple[Record, list[Passage]]:
    """Each line is a passage and each word a term, so that the suite does not depend on the analyser."""
    return record, [Passage(0, len(line), line, line.split()) for line in record.text.splitlines()]


async def put(store: Store, scope: Scope, *records: Record) -> list[Record]:
    return await store.apply(scope, Batch(put=[indexed(record) for record in records]))


async def put_embedded(store: Store, scope: Scope, **angles: float) -> list[Record]:
    """Records by id, each with a unit vector at that many degrees."""
    records = await put(store, scope, *map(note, angles))
    await store.attach(scope, MODEL, [(record, towards(angles[record.id])) for record in records])
    return records


def towards(*degrees: float) -> Vectors:
    radians = np.radians(degrees)
    return np.stack([np.cos(radians), np.sin(radians), np.zeros_like(radians)], axis=1).astype(np.float32)


def ids(found: Iterable[Record | Match]) -> list[str]:
    return [each.id for each in found]


def scores(matches: Iterable[Match]) -> dict[tuple[str, str, int], float]:
    return {(match.scope, match.id, match.passage): match.score for match in matches}


def bm25(records: Iterable[Record], terms: Mapping[str, float]) -> dict[tuple[str, str, int], float]:
    """The score of each passage that holds one of the terms, where the records are all that the scopes hold."""
    passages = {
        (record.scope, record.id, index): passage.terms
        for record in records
        for index, passage in enumerate(indexed(record)[1])
    }
    found: dict[tuple[str, str, int], float] = {}
    total_length = sum(map(len, passages.values()))
    for term, weight in terms.items():
        holders = {place: words for place, words in passages.items() if term in words}
        rarity = math.log(1 + (len(passages) - len(holders) + 0.5) / (len(holders) + 0.5))
        for place, words in holders.items():
            frequency, length = words.count(term), len(words) * len(passages) / total_length
            share = rarity * frequency * (K1 + 1) / (frequency + K1 * (1 - B + B * length))
            found[place] = found.get(place, 0) + weight * share
    return found
