"""Work that runs behind a reply."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any

from dormio.contracts.scope import Scope
from dormio.errors import ErasedError
from dormio.hosting.failures import Failures

_is_awaited: ContextVar[bool] = ContextVar("is_awaited", default=False)
_outer_tasks: ContextVar[frozenset[object]] = ContextVar("outer_tasks", default=frozenset())


class Background:
    def __init__(self, failures: Failures) -> None:
        self._failures = failures
        self._tasks: set[asyncio.Task[Any]] = set()
        self._awaited: dict[str, set[asyncio.Task[Any]]] = {}

    def spawn(self, work: Coroutine[Any, Any, Any], scope: Scope | None = None) -> asyncio.Task[Any]:
        """With `scope`, that scope's reads wait for the work."""
        token = _is_awaited.set(_is_awaited.get() or scope is not None)
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        _is_awaited.reset(token)
        self._tasks.add(task)
        if scope:
            self._awaited.setdefault(scope, set()).add(task)
        task.add_done_callback(lambda _: self._finish(task, scope))
        return task

    async def settle(self, scope: Scope) -> None:
        """Wait for what this scope's reads must see. That work never waits here itself, or it would deadlock."""
        if not _is_awaited.get() and (tasks := [t for s in scope.lineage for t in self._awaited.get(s, ())]):
            await asyncio.wait(tasks)

    def allow_flush_within(self) -> None:
        """Let what the current task starts, such as a tool, flush without waiting for this task in turn."""
        _outer_tasks.set(_outer_tasks.get() | {asyncio.current_task()})

    async def flush(self) -> None:
        while tasks := self._tasks - {asyncio.current_task()} - _outer_tasks.get():
            await asyncio.wait(tasks)

    def _finish(self, task: asyncio.Task[Any], scope: Scope | None) -> None:
        self._tasks.discard(task)
        if scope:
            self._awaited[scope].discard(task)
            if not self._awaited[scope]:
                del self._awaited[scope]
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ErasedError):
            self._failures.report(f"{task.get_name()} failed in the background", error)
