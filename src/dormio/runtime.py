"""The running parts behind a `Memory`: its store, embedder, models, plugins and background work."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from dormio.background import Background, log
from dormio.config import Settings
from dormio.embedding import Embedding
from dormio.errors import ConfigError, DormioError, ErasedError, describe
from dormio.events import Answered, Changed, Erased, Event, Exported
from dormio.hookspecs import PROTOCOLS
from dormio.protocols import Approver, Middleware, Observer, Step
from dormio.scope import Scope
from dormio.store import Fence, Head, Store

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from dormio.registry import Registry

T = TypeVar("T")
C = TypeVar("C")

OBSERVER_SECONDS = 10
OBSERVER_BACKLOG = 10_000
_PAST_SCHEME = re.compile(r"[^\w+.-].*", re.DOTALL)


class Begun(NamedTuple):
    """Where a scope stood when the current piece of work began."""

    runtime: Runtime
    fence: Fence
    revision: int


begun: ContextVar[Begun | None] = ContextVar("begun", default=None)


class Runtime:
    registry: Registry

    def __init__(self, settings: Settings, clock: Callable[[], datetime]) -> None:
        self.settings = settings
        self.clock = clock
        self.background = Background()
        self.embedding = Embedding(self, None)
        self._store: Store | None = None
        self._models: dict[int, BaseChatModel] = {}
        self._queues: dict[str, asyncio.Lock] = {}
        self._backlog: dict[str, int] = {}
        self._chains: dict[str, list[Middleware]] = {}

    @property
    def store(self) -> Store:
        if self._store is None:
            raise DormioError("the memory is not open; use `async with Memory.open(...)` or `async with Agent(...)`")
        return self._store

    @property
    def approver(self) -> Approver | None:
        return next(reversed(self.registry["approvers"]), None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self._store is not None:
            raise DormioError("the memory is open already")
        async with AsyncExitStack() as stack:
            store, embedder = self.settings.store, self.settings.embedder
            stack.callback(self._reset)
            self._store = await _enter(
                stack, store if hasattr(store, "apply") else self._open("backends", "store", store)
            )
            if embedder not in (None, "off"):
                default = "embedder" not in self.settings.model_fields_set
                ready = hasattr(embedder, "embed")
                opened = embedder if ready else self._open("embedders", "embedder", embedder, optional=default)
                self.embedding = Embedding(self, await _enter(stack, opened))
            stack.push_async_callback(self.background.flush)
            for item in {id(item): item for kind in PROTOCOLS for item in self.registry[kind]}.values():
                await _enter(stack, item)
            try:
                yield
            finally:
                self.embedding.closing = True
                await self.background.flush()

    def model(self, scope: Scope | None) -> BaseChatModel | None:
        settings = self.settings.for_scope(scope) if scope else self.settings
        if (settings.model, settings.model_options) == (self.settings.model, self.settings.model_options):
            settings = self.settings
        if not isinstance(settings.model, str):
            if settings.model is not None and not hasattr(settings.model, "astream"):
                raise ConfigError('"model" is a LangChain chat model or a string such as "openai:NAME"')
            return cast("BaseChatModel | None", settings.model)
        if id(settings) not in self._models:
            self._models[id(settings)] = self._open("providers", "model", ModelName(settings.model, settings))
        return self._models[id(settings)]

    def require_model(self, scope: Scope) -> BaseChatModel:
        if (model := self.model(scope)) is None:
            raise ConfigError('no chat model is set; give one as model = "provider:name" or DORMIO_MODEL')
        return model

    @asynccontextmanager
    async def fence(self, scope: Scope, reading: Awaitable[list[Head]] | None = None) -> AsyncIterator[None]:
        """`reading` is the lineage's heads, for work that began before it could enter here."""
        outer = begun.get()
        heads = await (reading or self.store.heads(scope.lineage))
        fence = Fence(scope, sum(head.erasures for head in heads))
        if outer and outer.runtime is self and outer.fence.scope.covers(scope):
            if sum(head.erasures for head in heads[: len(outer.fence.scope.lineage)]) != outer.fence.erasures:
                raise ErasedError("the scope was erased while this work was under way")
            fence = outer.fence if outer.fence.scope == scope else fence
        begun.set(Begun(self, fence, heads[-1].revision))
        try:
            yield
        finally:
            begun.set(outer)

    def fence_for(self, scope: Scope) -> Fence | None:
        work = begun.get()
        return work.fence if work and work.runtime is self and work.fence.scope.root == scope.root else None

    async def step(self, step: Step, work: Callable[[], Awaitable[T]]) -> T:
        for middleware in reversed(self._middleware("step")):
            work = partial(middleware.step, step, work)
        return await work()

    async def through(self, method: str, call: C, last: Callable[[C], Awaitable[T]]) -> T:
        """Pass a model call or a tool call through the middleware."""
        for middleware in reversed(self._middleware(method)):
            last = partial(_proceed, getattr(middleware, method), last)
        return await last(call)

    def emit(self, event: Event) -> None:
        for observer in self._observers(event):
            if self._backlog.get(observer.name, 0) < OBSERVER_BACKLOG or isinstance(
                event, Answered | Changed | Exported
            ):
                self._send(observer, event)

    async def erased(self, event: Erased) -> None:
        """Tell the observers and wait for them, so that their copies are gone when `erase` returns."""
        token = begun.set(None)
        deliveries = [self._send(observer, event) for observer in self._observers(event)]
        begun.reset(token)
        if deliveries:
            await asyncio.wait(deliveries, timeout=OBSERVER_SECONDS)

    def _observers(self, event: Event) -> list[Observer]:
        return [each for each in self.registry["observers"] if event.type in getattr(each, "types", (event.type,))]

    def _send(self, observer: Observer, event: Event) -> asyncio.Task[None]:
        self._backlog[observer.name] = self._backlog.get(observer.name, 0) + 1
        return self.background.spawn(self._deliver(observer, event))

    async def _deliver(self, observer: Observer, event: Event) -> None:
        try:
            async with self._queues.setdefault(observer.name, asyncio.Lock()), asyncio.timeout(OBSERVER_SECONDS):
                await observer.observe(event)
        except ErasedError:
            pass
        except Exception as error:
            log.warning('observer "%s" failed on a %s event: %s', observer.name, event.type, describe(error))
        finally:
            self._backlog[observer.name] -= 1

    def _middleware(self, method: str) -> list[Middleware]:
        if method not in self._chains:
            own = (
                m for m in self.registry["middleware"] if getattr(type(m), method) is not getattr(Middleware, method)
            )
            self._chains[method] = sorted(own, key=lambda middleware: middleware.innermost)
        return self._chains[method]

    def _open(self, kind: str, name: str, setting: object, *, optional: bool = False) -> Any:
        for opener in reversed(self.registry[kind]):
            if opener.accepts(setting):
                return opener.open(setting)
        if optional:
            return None
        # Only the scheme is quoted: the rest of a URL may hold a password.
        given = f'"{_PAST_SCHEME.sub("", setting)[:40]}"' if isinstance(setting, str) else type(setting).__name__
        known = ", ".join(opener.name for opener in self.registry[kind]) or "none"
        form = "; write it as provider:name" * (name == "model" and ":" not in str(setting))
        raise ConfigError(f"no enabled plugin provides the {name} {given}{form}; enabled: {known}")

    def _reset(self) -> None:
        """Drop all that is tied to the event loop, so that the memory can be opened again in another."""
        self._store = None
        self.embedding = Embedding(self, None)
        self._models.clear()
        self._queues.clear()


class ModelName(str):
    """The `model` setting as a provider gets it: the string, with that tenant's `model_options` as `options`."""

    options: dict[str, Any]

    def __new__(cls, name: str, settings: Settings) -> ModelName:
        self = super().__new__(cls, name)
        self.options = dict(settings.model_options)
        return self


async def _enter(stack: AsyncExitStack, item: T) -> T:
    if isinstance(item, AbstractAsyncContextManager):
        await stack.enter_async_context(item)
    return item


def _proceed(method: Callable[..., Awaitable[T]], inner: Callable[[C], Awaitable[T]], call: C) -> Awaitable[T]:
    return method(call, inner)
