"""Records with their analyses and vectors: as the store keeps them, or else analysed here."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from itertools import chain, groupby

import numpy as np

from dormio import Query, Record, Scope, Store, Vectors
from dormio.text.analysis import Analysed, Analyser, analysis_of

from .postings import ranges

EVERYTHING = Query(history=True, hidden=True)
PAGE = 2000
BRIEF = 2000
"""Up to this many characters are handled on the event loop, which is quicker than handing them to a thread."""


def _finds_what_it_keeps(store: Store) -> bool:
    """A wrapper or a subclass with a `find` of its own must not be gone around through another's `analysed`."""
    nearest = next((vars(each) for each in store.__class__.__mro__ if {"find", "analysed"} & vars(each).keys()), ())
    return "analysed" in nearest


class Loader:
    def __init__(self, store: Store, model: str | None, analyser: Analyser | None) -> None:
        """With an `analyser`, what the store keeps is of no use."""
        self._store, self.model = store, model
        self._analyse = analyser.analyse if analyser else analysis_of
        self._stored = getattr(store, "analysed", None) if not analyser and _finds_what_it_keeps(store) else None

    async def newest(self, scope: Scope) -> Analysed:
        """The last page of a scope, in order. It is cut if there may be older records."""
        page = await self._page(scope, stored(order="-position", limit=PAGE))
        counts = np.array(page.embedded, np.intp)
        rows = ranges((counts.cumsum() - counts)[::-1], counts[::-1])
        ids, positions, bodies, analyses, embedded, vectors, is_cut = page
        is_cut |= len(ids) == PAGE
        return Analysed(ids[::-1], positions[::-1], bodies[::-1], analyses[::-1], embedded[::-1], vectors[rows], is_cut)

    async def pages(self, scope: Scope, query: Query, *, below: int | None = None) -> AsyncIterator[Analysed]:
        """All that the query matches, in order. With `below`, it may stop once it has reached that position."""
        past = 0
        while limit := PAGE if below is None else min(PAGE, max(below - past - 1, 0)):
            yield (page := await self._page(scope, query.model_copy(update={"past": past, "limit": limit})))
            if not (page.is_cut or len(page.ids) == limit):
                return
            past = page.positions[-1]

    async def at(self, scope: Scope, positions: Sequence[int]) -> list[Analysed]:
        """The records at these positions, which are in order."""
        if self._stored:
            pages = [await self._stored(scope, EVERYTHING, self.model, positions)]
            while pages[-1].is_cut:
                pages.append(await self._stored(scope, stored(past=pages[-1].positions[-1]), self.model, positions))
            return pages
        runs = [[each for _, each in run] for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
        queries = (stored(past=run[0] - 1, limit=len(run)) for run in runs)
        found = {r.position: r for r in chain(*await asyncio.gather(*(self._store.find([scope], q) for q in queries)))}
        return [await self.of(scope, [found[position] for position in positions if position in found])]

    async def of(self, scope: Scope, records: Sequence[Record]) -> Analysed:
        """Records that have been read already."""

        def analyse() -> tuple[list[bytes], list[bytes]]:
            bodies = [record.model_dump_json(exclude_none=True).encode() for record in records]
            return bodies, [self._analyse(record) for record in records]

        is_brief = sum(len(record.text) + 100 for record in records) <= BRIEF
        texts = analyse() if is_brief else await asyncio.to_thread(analyse)
        vectors = await self._vectors(scope, [record.id for record in records if record.searchable])
        ids = [record.id for record in records]
        return Analysed(ids, [record.position for record in records], *texts, *_end_to_end(ids, vectors))

    async def vectors(self, scope: Scope, ids: Sequence[str]) -> tuple[list[str], list[int], Vectors]:
        """Those of the records that have vectors, how many each has, and the vectors."""
        vectors = await self._vectors(scope, ids)
        return list(vectors), *_end_to_end(list(vectors), vectors)

    async def _vectors(self, scope: Scope, ids: Sequence[str]) -> dict[str, Vectors]:
        return await self._store.vectors(scope, ids, self.model) if self.model and ids else {}

    async def _page(self, scope: Scope, query: Query) -> Analysed:
        if self._stored:
            page: Analysed = await self._stored(scope, query, self.model)
            return page
        return await self.of(scope, await self._store.find([scope], query))


def stored(**conditions: object) -> Query:
    """A query for records in any state."""
    return EVERYTHING.model_copy(update=conditions)


def _end_to_end(ids: Sequence[str], vectors: dict[str, Vectors]) -> tuple[list[int], Vectors]:
    blocks = [vectors[id] for id in ids if id in vectors]
    return [len(vectors.get(id, ())) for id in ids], np.concatenate(blocks or [np.zeros((0, 0), np.float32)])
