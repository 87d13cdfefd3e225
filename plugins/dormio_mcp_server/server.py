"""The MCP server, with its own tools and the plugins'."""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from importlib_metadata import version
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from dormio import DormioError, Memory, PluginError, Scope
from dormio_mcp_server.tool import McpCall, McpTool
from dormio_mcp_server.tools import FOR_USER, OWN, PLAIN_SEARCH
from dormio_server.hooks import acting_as

log = logging.getLogger("dormio")


def create_server(
    memory: Memory, scope: Callable[[], Scope], *, user_scope: Scope | None = None, standing: str = "", **options: Any
) -> MCPServer[Any]:
    """No tool takes a scope: each call asks the transport's `scope()`. `standing` ends the instructions."""
    tools = _tools_of(memory, [*OWN, FOR_USER] if user_scope else OWN)
    own = Path(__file__).with_name("instructions.txt").read_text("utf-8").strip()
    instructions = "\n".join(filter(None, [own, *(tool.instructions for tool in tools), standing]))
    options.setdefault("log_level", "WARNING")
    server: MCPServer[Any] = MCPServer("dormio", instructions=instructions, version=version("dormio"), **options)
    for tool in tools:
        hints = ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            idempotent_hint=tool.idempotent,
            open_world_hint=tool.open_world,
        )
        try:
            description = tool.describe() if tool.describe else inspect.getdoc(tool.run)
            server.add_tool(_bound(tool, memory, scope, user_scope), description=description, annotations=hints)
        except Exception as error:
            fault = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise PluginError(f'the MCP tool "{tool.run.__name__}" cannot be described: {fault}') from error
    return server


def _tools_of(memory: Memory, own: Sequence[McpTool]) -> list[McpTool]:
    tools = {tool.name: tool for tool in own}
    for plugin, tool in memory.host("mcp_server").collect("mcp_tools"):
        if tool.name in tools:
            raise PluginError(f'plugin "{plugin}": the MCP tool "{tool.run.__name__}" is taken')
        tools[tool.name] = tool
    tools.setdefault(PLAIN_SEARCH.name, PLAIN_SEARCH)
    return list(tools.values())


def _bound(
    tool: McpTool, memory: Memory, scope: Callable[[], Scope], user_scope: Scope | None
) -> Callable[..., Awaitable[Any]]:
    """Pass Dormio's errors on to the model. The SDK would log any other with its message, which may hold content."""

    @functools.wraps(tool.run)
    async def run(**arguments: Any) -> Any:
        token = get_access_token()
        try:
            with acting_as(memory.host("server"), token.subject) if token and token.subject else nullcontext():
                return await tool.run(McpCall(memory, scope(), user_scope), **arguments)
        except DormioError as error:
            raise ToolError(str(error)) from None
        except Exception as error:
            log.warning('the tool "%s" failed: %s', tool.run.__name__, type(error).__name__)
            raise ToolError(f"the server failed with {type(error).__name__}") from None

    signature = inspect.signature(tool.run, eval_str=True)
    vars(run)["__signature__"] = signature.replace(parameters=list(signature.parameters.values())[1:])
    return run
