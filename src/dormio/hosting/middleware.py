"""Passing a step, a model call or a tool call through the middleware."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal, TypeVar

from dormio.contracts.protocols import Middleware, Step

T = TypeVar("T")
C = TypeVar("C")


class Chains:
    def __init__(self, middleware: Sequence[Middleware]) -> None:
        self._innermost_first = {
            method: [m for m in reversed(middleware) if getattr(type(m), method) is not getattr(Middleware, method)]
            for method in ("step", "model_call", "tool_call")
        }

    async def step(self, step: Step, work: Callable[[], Awaitable[T]]) -> T:
        for middleware in self._innermost_first["step"]:
            work = partial(middleware.step, step, work)
        return await work()

    async def call(self, method: Literal["model_call", "tool_call"], call: C, last: Callable[[C], Awaitable[T]]) -> T:
        for middleware in self._innermost_first[method]:
            last = partial(_proceed, getattr(middleware, method), last)
        return await last(call)


def _proceed(method: Callable[..., Awaitable[T]], inner: Callable[[C], Awaitable[T]], call: C) -> Awaitable[T]:
    return method(call, inner)
