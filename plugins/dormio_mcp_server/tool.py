"""A tool that a plugin offers to MCP clients. It needs no import of the MCP SDK."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from dormio import Memory, PluginError, Scope


@dataclass(frozen=True)
class McpCall:
    """`scope` is the transport's to decide: the command's over standard input, and the token's over HTTP."""

    memory: Memory
    scope: Scope
    user_scope: Scope | None = None
    """The ancestor that may also be written to, under `--write-user-scope`."""


@dataclass(frozen=True)
class McpTool:
    """An async function that takes an `McpCall` first. The client sees its name, docstring and other parameters."""

    run: Callable[..., Awaitable[Any]]
    _: KW_ONLY
    describe: Callable[[], str] | None = None
    """Gives a description in place of the docstring, when the server starts."""
    instructions: str = ""
    """A sentence for the server's instructions, on when to use the tool."""
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = False
    open_world: bool = False

    def __post_init__(self) -> None:
        if not inspect.iscoroutinefunction(self.run) or not inspect.signature(self.run).parameters:
            raise PluginError(f"the MCP tool {self.run.__name__} must be `async def`, and take an McpCall first")

    @property
    def name(self) -> str:
        return f"mcp.{self.run.__name__}"
