"""An async object held open on the process's loop, and the blocking form of what its methods return."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from concurrent import futures
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from contextvars import Context, copy_context
from typing import Any, TypeVar

from dormio.blocking.loop import Loop
from dormio.errors import DormioError

T = TypeVar("T")

CLOSED = "it is closed; use it inside its `with` block, or with no `with` and no `close` at all"
_END: Any = object()


class Opening:
    """One `async with` block. A single task enters and leaves it, as libraries with cancel scopes demand."""

    def __init__(self, loop: Loop, target: AbstractAsyncContextManager[Any]) -> None:
        self._loop = loop
        self._calls: set[asyncio.Task[Any]] = set()
        self._stopping = asyncio.Event()
        entered: futures.Future[None] = futures.Future()
        self._block = loop.submit(self._hold(target, entered))
        try:
            futures.wait([entered, self._block], return_when=futures.FIRST_COMPLETED)
        except BaseException:
            self.stop()
            raise
        if not entered.done():
            self._block.result()

    def stop(self) -> None:
        """Begin to close: calls under way finish, and new ones are refused."""

        async def signal() -> None:
            self._stopping.set()

        if self._loop.is_alive:
            self._loop.submit(signal())

    def join(self) -> None:
        self._block.result()

    def wait(self, start: Callable[[], Awaitable[T]], context: Context | None = None) -> T:
        """Run it on the loop, with the caller's context variables. An interrupt, such as Ctrl-C, cancels it."""

        async def work() -> T:
            return await start()

        async def call() -> T:
            if self._stopping.is_set():
                raise DormioError(CLOSED)
            task = asyncio.create_task(work(), context=context)
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
            return await task

        self._loop.require_outside()
        future = self._loop.submit(call())
        try:
            return future.result()
        finally:
            future.cancel()

    def iterate(self, items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        context, stepping = copy_context(), asyncio.Lock()

        async def step() -> T:
            async with stepping:
                return await anext(items, _END)

        async def close() -> None:
            async with stepping:  # a step that was interrupted may still be ending
                await items.aclose()

        try:
            while (item := self.wait(step, context)) is not _END:
                yield item
        finally:
            self._clean_up(close, context)

    @contextmanager
    def within(self, block: AbstractAsyncContextManager[T]) -> Iterator[T]:
        """The context variables that the block sets hold for the caller, and so for the calls that it makes."""
        context, stack = copy_context(), AsyncExitStack()
        value = self.wait(lambda: stack.enter_async_context(block), context)
        tokens = [variable.set(held) for variable, held in context.items() if variable.get(_END) is not held]
        try:
            yield value
        finally:
            for token in tokens:
                token.var.reset(token)
            self._clean_up(stack.aclose, context)

    def _clean_up(self, close: Callable[[], Any], context: Context) -> None:
        """Unlike `wait`, it works after closing, and in the loop's own thread, where a garbage collection may be."""

        async def call() -> None:
            await asyncio.create_task(close(), context=context)

        if self._loop.is_alive:
            future = self._loop.submit(call())
            if not self._loop.is_calling:
                future.result()

    async def _hold(self, target: AbstractAsyncContextManager[Any], entered: futures.Future[None]) -> None:
        self._loop.kept.add(task := asyncio.current_task())
        try:
            async with target:
                entered.set_result(None)
                await self._stopping.wait()
                if self._calls:
                    await asyncio.wait(self._calls)
        finally:
            self._loop.kept.discard(task)
