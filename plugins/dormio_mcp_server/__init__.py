"""`dormio mcp`: memory for Claude Desktop, coding agents and any other MCP client."""

from importlib.util import find_spec
from typing import Annotated

import typer
from pydantic import BaseModel, HttpUrl

from dormio import Command, ConfigError, Hook, Host, InputError, Memory, Scope, hookimpl
from dormio.cli import LOCAL_SCOPE, StoreOption
from dormio_mcp_server.tool import McpCall, McpTool

__all__ = ["McpCall", "McpTool"]

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765


class Settings(BaseModel):
    public_url: HttpUrl | None = None
    """Where clients reach the server, if a proxy stands in front of it."""
    allowed_origins: tuple[str, ...] = ()
    """Other origins that may call over HTTP."""


async def mcp(
    scope: Annotated[
        str | None,
        typer.Option(
            help=f"Whose memory; {LOCAL_SCOPE} by default. With --http, the scope that tokens must be within."
        ),
    ] = None,
    store: StoreOption = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve streamable HTTP; each caller's token names its scope.")
    ] = False,
    host: Annotated[str | None, typer.Option(help=f"With --http; {DEFAULT_HOST} by default.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help=f"With --http; {DEFAULT_PORT} by default.")] = None,
    write_user_scope: Annotated[
        bool, typer.Option("--write-user-scope", help="Let a project's agent also write to the user's scope above it.")
    ] = False,
) -> None:
    """Serve memory to MCP clients, over standard input and output or over HTTP."""
    if not (find_spec("mcp") and find_spec("jwt")):
        raise ConfigError('MCP needs its extra: pip install "dormio[mcp]"')
    if (host or port is not None) and not http:
        raise InputError("--host and --port need --http")
    if write_user_scope and http:
        raise InputError("--write-user-scope does not go with --http, where a token's scope is never widened")
    within = None if scope is None else Scope(scope)
    user_scope = _user_above(within or Scope(LOCAL_SCOPE)) if write_user_scope else None
    from dormio_mcp_server.transports import serve_http, serve_stdio

    if http:
        await serve_http(Memory.open(store), within, host or DEFAULT_HOST, DEFAULT_PORT if port is None else port)
    else:
        await serve_stdio(Memory.open(store), within or Scope(LOCAL_SCOPE), user_scope)


def _user_above(scope: Scope) -> Scope:
    if scope.personal[1:]:
        return scope.personal[0]
    raise InputError(f"--write-user-scope needs a --scope below a user's, such as {LOCAL_SCOPE}/project:shop")


def _check_tools(host: Host[Settings]) -> None:
    if find_spec("mcp") and find_spec("jwt"):
        from dormio_mcp_server.server import create_server

        create_server(host.memory, lambda: Scope(LOCAL_SCOPE), log_level=None)  # a level would set logging up


@hookimpl
def dormio_hooks(host: Host[Settings]) -> list[Hook]:
    return [Hook("mcp_tools", provides=McpTool, check=lambda: _check_tools(host))]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("mcp", mcp)]
