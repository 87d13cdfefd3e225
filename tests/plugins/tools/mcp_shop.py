"""A real MCP server: on stdio, or with a socket's file descriptor as its argument on HTTP."""

import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import CallToolResult, TextContent
from starlette.responses import RedirectResponse

server = MCPServer("shop", log_level="CRITICAL")


@server.tool(name="shop.add")
async def add(a: int, b: int, context: Context) -> int:
    """Add two numbers."""
    await context.report_progress(1, 2, "adding")
    return a + b


@server.tool()
def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


@server.tool()
def orders() -> CallToolResult:
    """A summary for people, and the data beside it."""
    return CallToolResult(content=[TextContent(text="Found 2 orders.")], structured_content={"ids": ["A1", "A2"]})


@server.tool()
def crash() -> str:
    """End the server."""
    os._exit(1)


@server.custom_route("/moved", methods=["GET", "POST"])
async def moved(request):
    return RedirectResponse(request.query_params["to"], 307)


if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
