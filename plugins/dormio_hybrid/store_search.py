"""The older part of a scope that is too large to hold whole, reached through the store's own indexes."""

import asyncio
import math
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain

from dormio import Match, Query, Record, Search, Store, Vectors
from dormio.text.affixes import bare_forms

from . import weights as w
from .cache import CachedScope
from .index import ScopeIndex
from .keywords import MAX_TERMS
from .loading import Loader, stored
from .question import Question

CANDIDATES = 48
"""By words, and as many by meaning."""
BEFORE, AFTER = 3, 3
"""How many positions around a message are ranked with it."""
_AFTERMATH = timedelta(days=14)


class StoreSearch:
    """One query's search of it. Matches by words and by meaning are fetched apart, so that neither waits."""

    def __init__(self, store: Store, loader: Loader, entry: CachedScope, search: Search, question: Question) -> None:
        self._store, self._loader, self._search, self._question = store, loader, search, question
        self._scope, self._held = entry.scope, entry.index
        self._limit = max(CANDIDATES, search.limit)
        self._filters = [search.query, *_dated(search.query, question)]
        self._positions: set[int] = set()

    async def by_words(self) -> None:
        own = self._question.terms[: 8 * MAX_TERMS]
        terms = {form: w.BARE_SHARE for term in own for form in bare_forms(term)} | dict.fromkeys(own, 1.0)
        await self._locate(self._store.matching([self._scope], terms, q, self._limit) for q in self._filters)

    async def by_meaning(self, vector: Vectors, model: str) -> None:
        await self._locate(self._store.nearest([self._scope], vector, model, q, self._limit) for q in self._filters)

    async def indexed(self) -> ScopeIndex:
        first_held = self._held.positions[0] if self._held.positions else math.inf
        pages = await self._loader.at(self._scope, sorted(p for p in self._positions if 0 < p < first_held))
        return await asyncio.to_thread(ScopeIndex, pages, self._held)

    async def _locate(self, searches: Iterable[Awaitable[list[Match]]]) -> None:
        """Note the best matches, the messages around them, the facts made from them and those facts' new values."""
        find = partial(self._store.find, [self._scope])
        if not (ids := tuple({match.id for match in chain(*await asyncio.gather(*searches))})):
            return
        found = await find(stored(ids=ids))
        found += await find(stored(derived_from=ids + _origins(found), kinds=("fact",)))
        if replaced := tuple({record.key for record in found if record.key and record.until}):
            found += await find(Query(keys=replaced, as_of=self._search.query.as_of, now=self._search.query.now))
        for record in found:
            before, after = (BEFORE, AFTER) if record.kind == "message" else (0, 0)
            self._positions.update(range(record.position - before, record.position + after + 1))


def _dated(query: Query, question: Question) -> list[Query]:
    """The query, narrowed to the first period that the question names and the days after it."""
    if not question.periods or query.after or query.before:
        return []
    try:
        start, end = (datetime.fromtimestamp(time, UTC) for time in question.periods[0])
        return [query.replace(after=start, before=end + _AFTERMATH)]
    except (OverflowError, ValueError, OSError):  # at the very edge of the calendar
        return []


def _origins(records: list[Record]) -> tuple[str, ...]:
    return tuple(id for record in records if record.kind == "message" for id in record.derived_from)
