"""Recall by keywords, meaning, conversation, speaker and time, with no model call."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING

from dormio import Event, Hit, Hook, Host, Scope, Search, events, hookimpl
from dormio.text import Language

from .protocols import Candidates, Signal
from .settings import Settings

if TYPE_CHECKING:
    from .searcher import Searcher

__all__ = ["Candidates", "Signal"]


class Hybrid:
    name = "hybrid"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._searcher: Searcher | None = None

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        if self._searcher:
            self._searcher.close()
        self._searcher = None

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if self._searcher is None:
            module = await asyncio.to_thread(import_module, ".searcher", __name__)  # NumPy is slow to import
            self._searcher = self._searcher or module.Searcher(self._host)
        found = await self._searcher.search(search)
        best = {(hit.record.scope, hit.record.id): hit for hit in sorted(hits + found, key=lambda hit: hit.score)}
        return sorted(best.values(), key=lambda hit: -hit.score) if hits else found

    async def evict(self, event: Event) -> None:
        """Drop the cached text of what the event erased or forgot."""
        if self._searcher and isinstance(event, events.Erased):
            self._searcher.cache.drop(Scope(event.scope), below=True)
        elif self._searcher and isinstance(event, events.Changed) and event.forgotten:
            await self._searcher.cache.purge(Scope(event.scope))


class CacheCleaner:
    """Drops the cached text of what was erased or forgotten, without waiting for a search to notice."""

    name = "hybrid"
    types = ("changed", "erased")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def observe(self, event: Event) -> None:
        for retriever in self._host.memory.registry["retrievers"]:
            if isinstance(retriever, Hybrid):
                await retriever.evict(event)


@hookimpl
def dormio_hooks() -> list[Hook]:
    return [Hook("signals", provides=Signal), Hook("languages", provides=Language)]


@hookimpl
def dormio_languages() -> list[Language]:
    return Language.in_folder(files(__package__) / "languages", "hybrid")


@hookimpl
def dormio_signals() -> Sequence[object]:
    from .signals import BUILT_IN

    return BUILT_IN


@hookimpl
def dormio_retrievers(host: Host[Settings]) -> list[Hybrid]:
    return [Hybrid(host)]


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[CacheCleaner]:
    return [CacheCleaner(host)]
