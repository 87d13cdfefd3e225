"""All that fits Dormio to one business, as one frozen value."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dormio.errors import PluginError
from dormio.tools import ToolCall, as_tool

Guard = Callable[[str, ToolCall], Awaitable[bool]]


@dataclass(frozen=True, kw_only=True)
class Domain:
    name: str
    description: str = ""
    tools: Sequence[Any] = ()
    """Plain functions, LangChain tools or `Tool`s; held as a tuple of `Tool`s."""
    guard: Guard | None = None
    """Asked before every tool call, whoever's tool it is. Anything but True denies."""
    identifier_keys: Sequence[str] = ()
    risk_words: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.guard is not None and not callable(self.guard):
            raise PluginError(f'the guard of domain "{self.name}" must be an async function')
        object.__setattr__(self, "tools", tuple(map(as_tool, self.tools)))
