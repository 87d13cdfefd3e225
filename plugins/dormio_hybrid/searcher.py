"""The hybrid retriever's I/O: shelves, the query's vector, and the store's candidates."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.resources import files

import numpy as np

from dormio import Hit, Host, Search, Vectors

from .archive import Archive
from .library import Library
from .question import Question, read_question
from .ranking import Noise, rank
from .selection import Selection
from .settings import Settings
from .shelf import Shelf
from .table import Table


class Searcher:
    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._noise: Noise | None = None
        self._scanner = ThreadPoolExecutor(1, "dormio-hybrid-scan")
        self.library = Library(host.store, host.embedder, int(host.settings.cache_mb * 1e6))

    async def search(self, search: Search) -> list[Hit]:
        holdings = await self.library.current(search.scope.lineage)
        shelves = [holding.shelf for holding in holdings]
        if not any(shelves):
            return []
        question = _question(search, shelves)
        if archives := [Archive(self._host.store, each, search, question) for each in holdings if not each.whole]:
            vector, *_ = await asyncio.gather(self._by_meaning(question, archives), *(a.by_words() for a in archives))
            shelves += [await archive.shelved(self.library) for archive in archives]
        else:
            vector = await self._by_meaning(question, [])
        return await asyncio.to_thread(self._hits, shelves, search, question, vector)

    def close(self) -> None:
        self._scanner.shutdown(wait=False)

    async def _by_meaning(self, question: Question, archives: list[Archive]) -> Vectors | None:
        """The query's vector, once the archives have been searched with it."""
        vectors, model = await self._host.embed([question.text], query=True), self._host.embedder
        if vectors is None or model is None:
            return None
        self._noise = self._noise or await self._measure_noise()
        vector: Vectors = vectors[0]
        for archive in archives:
            await archive.by_meaning(vector, model)
        return vector

    def _hits(self, shelves: list[Shelf], search: Search, question: Question, vector: Vectors | None) -> list[Hit]:
        with ExitStack() as locks:
            for shelf in shelves:  # always from the root down, so no two searches can wait for each other
                locks.enter_context(shelf.lock)
            if not (table := Table(shelves, vector, self._scanner)).live:
                return []
            ranking = rank(table, question, self._noise or Noise())
            return Selection(table, ranking, search, question).hits(self._host.settings_for(search.scope))

    async def _measure_noise(self) -> Noise | None:
        """Embedders differ widely in how alike they find unrelated texts, so each is tried on a few."""
        texts = files(__package__).joinpath("unrelated.txt").read_text(encoding="utf-8").splitlines()
        if (vectors := await self._host.embed(texts)) is None:
            return None
        similarities = (vectors @ vectors.T)[np.triu_indices(len(texts), 1)]
        mean = float(similarities.mean())
        if mean > 0.99:  # it knows none of these words
            return Noise()
        return Noise(mean, max(float(similarities.std()), Noise().deviation * (1 - mean)))


def _question(search: Search, shelves: list[Shelf]) -> Question:
    def is_used(term: str) -> bool:
        return any(term in shelf.rows.postings for shelf in shelves)

    names = {name: speaker for shelf in shelves for name, speaker in shelf.names().items()}
    return read_question(search.text, names, is_used, search.query.as_of or search.query.now)
