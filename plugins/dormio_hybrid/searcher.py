"""The hybrid retriever's I/O: indexes, the query's vector, and the store's candidates."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.resources import files
from itertools import compress

import numpy as np

from dormio import Hit, Host, Search, Vectors

from .cache import CachedScope, IndexCache
from .cues import Cues
from .index import ScopeIndex
from .loading import Loader
from .passages import Noise, Passages
from .postings import codes
from .question import Question, read_question
from .ranking import rank
from .selection import Selection
from .settings import Settings
from .signals import BuiltIn
from .store_search import StoreSearch
from .table import Table

_QUICK_HITS = 100
_QUICK_BYTES = 32_000_000
"""Indexes up to this size are ranked in a few milliseconds, which a thread would only add to."""


class Searcher:
    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._noise: Noise | None = None
        self._scanner = ThreadPoolExecutor(1, "dormio-hybrid-scan")
        self._signals = [provided.item for provided in host.collect("signals")]
        self._cues = Cues([provided.item for provided in host.collect("languages")])
        self._loader = Loader(host.store, host.embedder, self._cues.analyser)
        self.cache = IndexCache(host.store, self._loader, int(host.settings.cache_mb * 1e6))

    async def search(self, search: Search) -> list[Hit]:
        entries = await self.cache.current(search.scope.lineage)
        indexes = [entry.index for entry in entries]
        if not any(indexes) and all(entry.whole for entry in entries):
            return []
        question = _question(search, indexes, self._cues)
        partial = [entry for entry in entries if not entry.whole]
        older, vector = await self._fetch(partial, search, question)
        if older and (better := _question(search, indexes + older, self._cues)) != question:
            # Only the older records know one of its words, or someone whom it names.
            if better.text != question.text:
                older, vector = await self._fetch(partial, search, better)
            question = better
        if self._is_quick(indexes := indexes + older, search):
            return self._hits(indexes, search, question, vector)
        return await asyncio.to_thread(self._hits, indexes, search, question, vector)

    def close(self) -> None:
        self._scanner.shutdown(wait=False)

    def _is_quick(self, indexes: list[ScopeIndex], search: Search) -> bool:
        """With conditions, it may have to look at every record."""
        is_plain = search.query.model_fields_set <= {"now"} and search.limit <= _QUICK_HITS
        is_free = not any(index.lock.locked() for index in indexes)
        is_known = all(isinstance(signal, BuiltIn) for signal in self._signals)
        return is_plain and is_free and is_known and sum(index.size for index in indexes) <= _QUICK_BYTES

    async def _fetch(
        self, partial: list[CachedScope], search: Search, question: Question
    ) -> tuple[list[ScopeIndex], Vectors | None]:
        """The store's candidates from the scopes that are held in part, and the query's vector."""
        if not partial:
            return [], await self._by_meaning(question, [])
        in_store = [StoreSearch(self._host.store, self._loader, entry, search, question) for entry in partial]
        vector, *_ = await asyncio.gather(self._by_meaning(question, in_store), *(a.by_words() for a in in_store))
        return [await each.indexed() for each in in_store], vector

    async def _by_meaning(self, question: Question, in_store: list[StoreSearch]) -> Vectors | None:
        """The query's vector, once the store has been searched with it."""
        vectors, model = await self._host.embed([question.text], query=True), self._host.embedder
        if vectors is None or model is None:
            return None
        self._noise = self._noise or await self._measure_noise()
        vector: Vectors = vectors[0]
        for older in in_store:
            await older.by_meaning(vector, model)
        return vector

    def _hits(self, indexes: list[ScopeIndex], search: Search, question: Question, vector: Vectors | None) -> list[Hit]:
        with ExitStack() as locks:
            for index in indexes:  # always from the root down, so no two searches can wait for each other
                locks.enter_context(index.lock)
            if not (table := Table(indexes, vector, self._scanner)):
                return []
            ranking = rank(Passages(search, table, question, self._noise or Noise()), self._signals, self._host.report)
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


def _question(search: Search, indexes: list[ScopeIndex], cues: Cues) -> Question:
    def used(terms: Sequence[str]) -> list[str]:
        words = codes(terms)
        return list(compress(terms, np.any([index.rows.postings.counts(words) for index in indexes], axis=0)))

    names = {name: speaker for index in indexes for name, speaker in index.names.items()}
    return read_question(search.text, names, used, search.now, cues)
