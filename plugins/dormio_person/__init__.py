"""Knows the person: keeps their own sentences, notices what has changed, and fills a briefing. It calls no model."""

from __future__ import annotations

import asyncio
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormio import Command, Event, Hit, Host, Scope, Search, events, hookimpl
from dormio_console import Screen

from .extractor import EarlierStatements, Statements

if TYPE_CHECKING:
    from .briefer import Briefer

__all__: list[str] = []


class Person:
    """The last link of the recall chain. It acts only for a briefing."""

    name = "person"
    after = ("hybrid", "spreading", "routine", "rerank", "current_summaries", "vital_facts")

    def __init__(self, host: Host[Any]) -> None:
        self._host = host
        self.briefer: Briefer | None = None

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        self.briefer = None

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if search.standing_tokens is None:
            return hits
        if self.briefer is None:
            module = await asyncio.to_thread(import_module, ".briefer", __name__)  # NumPy is slow to import
            self.briefer = self.briefer or module.Briefer(self._host)
        return await self.briefer.hits(search, hits)


class CacheCleaner:
    """Drops the cached text of what was erased or forgotten, without waiting for a briefing to notice."""

    name = "person"
    types = ("changed", "erased")

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def observe(self, event: Event) -> None:
        if isinstance(event, events.Erased) or (isinstance(event, events.Changed) and event.forgotten):
            for retriever in self._host.memory.registry["retrievers"]:
                if isinstance(retriever, Person) and retriever.briefer:
                    retriever.briefer.cache.drop(Scope(event.scope))


@hookimpl
def dormio_extractors() -> list[Statements]:
    return [Statements()]


@hookimpl
def dormio_retrievers(host: Host[Any]) -> list[Person]:
    return [Person(host)]


@hookimpl
def dormio_observers(host: Host[Any]) -> list[CacheCleaner]:
    return [CacheCleaner(host)]


@hookimpl
def dormio_phases() -> list[EarlierStatements]:
    return [EarlierStatements()]


@hookimpl
def dormio_commands() -> list[Command]:
    from .command import briefing

    return [Command("briefing", briefing)]


@hookimpl
def dormio_routes() -> list[object]:
    from .routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    return [Screen("person", "Person", Path(__file__).with_name("screen"), icon="user", group="Memory", order=-10)]
