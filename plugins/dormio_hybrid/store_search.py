"""The older part of a scope that is too large to hold whole, reached through the store's own indexes."""

import asyncio
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, zip_longest
from operator import attrgetter

from dormio import Match, Query, Record, Search, Store, Vectors

from .cache import EVERYTHING, CachedScope, IndexCache
from .cues import Cues
from .index import ScopeIndex
from .keywords import MAX_TERMS
from .question import Question
from .traits import Traits, traits_of

_CANDIDATES = 16
_WITH_NEIGHBOURS = 2
_AFTERMATH = timedelta(days=14)


class StoreSearch:
    """One query's search of it. Matches by words and by meaning are fetched apart, so that neither waits."""

    def __init__(self, store: Store, entry: CachedScope, search: Search, question: Question, cues: Cues) -> None:
        self._store, self._holding, self._search, self._question = store, entry, search, question
        self._scopes, self._limit = [entry.scope], max(_CANDIDATES, search.limit)
        self._filters = [search.query, *_dated(search.query, question)]
        self._cues = cues
        self._found: dict[str, Record] = {}
        self._traits: dict[tuple[str, int], list[Traits]] = {}

    async def by_words(self) -> None:
        terms = dict.fromkeys(self._question.terms[: 8 * MAX_TERMS], 1.0)
        records = await self._fetch(self._store.matching(self._scopes, terms, q, self._limit) for q in self._filters)
        await asyncio.to_thread(lambda: [self._read(record) for record in records])

    async def by_meaning(self, vector: Vectors, model: str) -> None:
        await self._fetch(self._store.nearest(self._scopes, vector, model, q, self._limit) for q in self._filters)

    async def indexed(self, cache: IndexCache) -> ScopeIndex:
        index = ScopeIndex(self._read, beside=self._holding.index)
        await cache.fill(index, self._holding.scope, sorted(self._found.values(), key=attrgetter("position")))
        return index

    async def _fetch(self, searches: Iterable[Awaitable[list[Match]]]) -> list[Record]:
        """The best matches that are not held, with the messages around them and the facts made from them."""
        held, find = self._holding.index.records, partial(self._store.find, self._scopes)
        if not (ids := tuple(id for id in _in_turn(await asyncio.gather(*searches)) if id not in held)):
            return []
        found = await find(_stored(ids=ids))
        best = [record for record in found if record.id in ids[:_WITH_NEIGHBOURS] and record.kind == "message"]
        queries = [_stored(past=max(0, record.position - 3), limit=5) for record in best]
        queries.append(_stored(derived_from=ids + _origins(found), kinds=("fact",)))
        found += chain(*await asyncio.gather(*map(find, queries)))
        if replaced := tuple({record.key for record in found if record.key and record.until}):
            found += await find(Query(keys=replaced, as_of=self._search.query.as_of, now=self._search.query.now))
        new = {record.id: record for record in found if record.id not in held}
        self._found |= new
        return list(new.values())

    def _read(self, record: Record) -> list[Traits]:
        if (key := (record.id, record.version)) not in self._traits:
            with_times = self._question.asks_when or bool(self._question.periods)
            self._traits[key] = traits_of(record, self._cues, with_times=with_times)
        return self._traits[key]


def _stored(**conditions: object) -> Query:
    return EVERYTHING.model_copy(update=conditions)


def _dated(query: Query, question: Question) -> list[Query]:
    """The query, narrowed to the first period that the question names and the days after it."""
    if not question.periods or query.after or query.before:
        return []
    try:
        start, end = (datetime.fromtimestamp(time, UTC) for time in question.periods[0])
        return [query.replace(after=start, before=end + _AFTERMATH)]
    except (OverflowError, ValueError, OSError):  # at the very edge of the calendar
        return []


def _in_turn(rankings: Iterable[list[Match]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(match.id for match in chain(*zip_longest(*rankings)) if match))


def _origins(records: list[Record]) -> tuple[str, ...]:
    return tuple(id for record in records if record.kind == "message" for id in record.derived_from)
