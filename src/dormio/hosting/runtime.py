"""Holds the running parts behind a `Memory`, and opens and closes them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from datetime import datetime
from typing import TypeVar, cast

from dormio.contracts.hooks import PROTOCOLS
from dormio.contracts.protocols import Embedder
from dormio.contracts.settings import Settings
from dormio.contracts.store import Store
from dormio.errors import DormioError
from dormio.hosting.background import Background
from dormio.hosting.embedding import Embedding
from dormio.hosting.failures import Failures
from dormio.hosting.fences import Fences
from dormio.hosting.filtering import FilteredStore
from dormio.hosting.middleware import Chains
from dormio.hosting.models import Models
from dormio.hosting.observers import Observers
from dormio.hosting.openers import open_setting
from dormio.hosting.registry import Registry
from dormio.hosting.snapshots import MirroredStore

T = TypeVar("T")

NOT_OPEN = "the memory is not open; use `async with Memory.open(...)` or `async with Agent(...)`"


class Runtime:
    def __init__(self, settings: Settings, clock: Callable[[], datetime], admit: Callable[[Runtime], Registry]) -> None:
        """`admit` gets this object before it is whole, because each plugin's host holds it."""
        self.settings = settings
        self.clock = clock
        self.failures = Failures(settings.tracebacks)
        self.background = Background(self.failures)
        self.fences = Fences(lambda: self.store)
        self._opened: tuple[Store, Embedding] | None = None
        self.registry = admit(self)
        self.middleware = Chains(self.registry["middleware"])
        self.observers = Observers(self.registry, self.background, self.failures)
        self.models = Models(settings, self.registry, self.middleware, self.observers)

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    @property
    def store(self) -> Store:
        return self._parts()[0]

    @property
    def embedding(self) -> Embedding:
        return self._parts()[1]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.is_open:
            raise DormioError("the memory is open already")
        async with AsyncExitStack() as stack:
            stack.callback(self._reset)
            mirrored = cast(Store, MirroredStore(await _enter(stack, self._make_store())))
            store = cast(Store, FilteredStore(mirrored))
            self._opened = store, Embedding(await _enter(stack, self._make_embedder()), store, self.background)
            stack.push_async_callback(self.background.flush)
            for item in {id(item): item for kind in PROTOCOLS for item in self.registry[kind]}.values():
                await _enter(stack, item)
            try:
                yield
            finally:
                self.embedding.closing = True
                await self.background.flush()

    def _parts(self) -> tuple[Store, Embedding]:
        if self._opened is None:
            raise DormioError(NOT_OPEN)
        return self._opened

    def _make_store(self) -> Store:
        given = self.settings.store
        store: Store = given if hasattr(given, "apply") else open_setting(self.registry["backends"], "store", given)
        return store

    def _make_embedder(self) -> Embedder | None:
        embedder: Embedder | None = None if self.settings.embedder == "off" else self.settings.embedder
        if embedder is not None and not hasattr(embedder, "embed"):
            default = "embedder" not in self.settings.model_fields_set
            embedder = open_setting(self.registry["embedders"], "embedder", embedder, optional=default)
        return embedder

    def _reset(self) -> None:
        """Drop all that is tied to the event loop, so that the memory can be opened again in another."""
        self._opened = None
        self.models.reset()
        self.observers.reset()


async def _enter(stack: AsyncExitStack, item: T) -> T:
    if isinstance(item, AbstractAsyncContextManager):
        await stack.enter_async_context(item)
    return item
