"""Keeps work that began before an erasure from writing after it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from dormio.contracts.scope import Scope
from dormio.contracts.store import Fence, Head, Store
from dormio.errors import ErasedError


class _Start(NamedTuple):
    """Where a scope stood when the current piece of work began."""

    owner: Fences
    fence: Fence
    revision: int
    removals: int


# Not an argument, because a plugin's own writes must be fenced without its help.
_start: ContextVar[_Start | None] = ContextVar("start", default=None)


class Fences:
    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store

    @asynccontextmanager
    async def around(self, scope: Scope, reading: Awaitable[list[Head]] | None = None) -> AsyncIterator[None]:
        """`reading` is the lineage's heads, for work that began before it could enter here."""
        before, outer = _start.get(), self._own()
        heads = await (reading or self._store().heads(scope.lineage))
        fence = Fence(scope, sum(head.erasures for head in heads))
        if outer and outer.fence.scope.covers(scope):
            if sum(head.erasures for head in heads[: len(outer.fence.scope.lineage)]) != outer.fence.erasures:
                raise ErasedError("the scope was erased while this work was under way")
            fence = outer.fence if outer.fence.scope == scope else fence
        _start.set(_Start(self, fence, heads[-1].revision, sum(head.removals for head in heads)))
        try:
            yield
        finally:
            _start.set(before)

    def current(self, scope: Scope) -> Fence | None:
        """The fence that a write to this scope must pass."""
        start = self._own()
        return start.fence if start and start.fence.scope.root == scope.root else None

    def revision(self, scope: Scope) -> int | None:
        """The scope's revision when the current work began, if it began in this scope."""
        start = self._own()
        return start.revision if start and start.fence.scope == scope else None

    def removals(self, scope: Scope) -> int | None:
        """The removals of the scope's lineage when the current work began, if it began in this scope."""
        start = self._own()
        return start.removals if start and start.fence.scope == scope else None

    def _own(self) -> _Start | None:
        start = _start.get()
        return start if start and start.owner is self else None


@contextmanager
def unfenced() -> Iterator[None]:
    token = _start.set(None)
    try:
        yield
    finally:
        _start.reset(token)
