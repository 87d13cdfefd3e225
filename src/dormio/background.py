"""Work that runs behind a reply."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine
from contextvars import ContextVar
from typing import Any

from dormio.errors import ErasedError, describe
from dormio.scope import Scope

log = logging.getLogger("dormio")
_behind: ContextVar[bool] = ContextVar("behind", default=False)
_enclosing: ContextVar[frozenset[object]] = ContextVar("enclosing", default=frozenset())


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._awaited: dict[str, set[asyncio.Task[Any]]] = {}

    def spawn(self, work: Coroutine[Any, Any, Any], scope: Scope | None = None) -> asyncio.Task[Any]:
        """With `scope`, that scope's reads wait for the work."""
        token = _behind.set(_behind.get() or scope is not None)
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        _behind.reset(token)
        self._tasks.add(task)
        if scope:
            self._awaited.setdefault(scope, set()).add(task)
        task.add_done_callback(lambda _: self._finish(task, scope))
        return task

    async def settle(self, scope: Scope) -> None:
        """Wait for what this scope's reads must see. That work never waits here itself, or it would deadlock."""
        if not _behind.get() and (tasks := [t for s in scope.lineage for t in self._awaited.get(s, ())]):
            await asyncio.wait(tasks)

    def enclose(self) -> None:
        """Let what the current task starts, such as a tool, flush without waiting for this task in turn."""
        _enclosing.set(_enclosing.get() | {asyncio.current_task()})

    async def flush(self) -> None:
        while tasks := self._tasks - {asyncio.current_task()} - _enclosing.get():
            await asyncio.wait(tasks)

    def _finish(self, task: asyncio.Task[Any], scope: Scope | None) -> None:
        self._tasks.discard(task)
        if scope:
            self._awaited[scope].discard(task)
            if not self._awaited[scope]:
                del self._awaited[scope]
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ErasedError):
            log.warning("%s failed in the background: %s", task.get_name(), describe(error))
