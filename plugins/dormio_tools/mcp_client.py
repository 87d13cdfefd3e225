"""The tools of each tenant's MCP servers, as ordinary tools of the turn."""

from __future__ import annotations

import asyncio
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormio import Host, Tool, ToolCall, ToolResult, Turn
from dormio.events import ToolProgress
from dormio_tools.bounds import confine, sandbox_root
from dormio_tools.connection import Connection, log
from dormio_tools.settings import Settings

if TYPE_CHECKING:
    import mcp_types


class McpTools:
    name = "mcp_tools"
    after = ("active_memory", "reminders")  # a server cannot take their tools' names

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._connections: dict[object, Connection] = {}
        self._clashes: set[tuple[str, str]] = set()

    async def __aenter__(self) -> None:
        return None

    async def __aexit__(self, *error: object) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))
        self._connections.clear()

    async def prepare(self, turn: Turn) -> None:
        settings, connections = self._host.settings_for(turn.scope), []
        for name, server in settings.mcp_servers.items():
            # Tenants share a connection only if they would make exactly the same one.
            key = name, server.model_dump_json(), settings.allowed_outbound_hosts
            if key not in self._connections:
                self._connections[key] = Connection(name, server, settings.allowed_outbound_hosts)
            connections.append(self._connections[key])
        listings = await asyncio.gather(*(connection.tools() for connection in connections))
        for connection, listing in zip(connections, listings, strict=True):
            wanted = connection.server.tools
            for tool in (
                _tool(connection, each, settings) for each in listing if wanted is None or each.name in wanted
            ):
                taken = turn.tools.setdefault(tool.name, tool) is not tool
                if taken and (connection.name, tool.name) not in self._clashes:
                    self._clashes.add((connection.name, tool.name))
                    log.warning('"%s" is taken, so give the MCP server "%s" a prefix', tool.name, connection.name)


def _tool(connection: Connection, remote: mcp_types.Tool, settings: Settings) -> Tool:
    server = connection.server

    async def run(call: ToolCall) -> ToolResult:
        async def progress(done: float, total: float | None, message: str | None) -> None:
            if call.turn:
                call.turn.emit(ToolProgress(call.name, call.id, message or f"{done:g} of {total or '?'}"))

        args = dict(call.args)
        if server.command and settings.file_sandbox_dir:
            root = sandbox_root(settings.file_sandbox_dir, call.scope)
            args |= {name: _confined(root, args[name]) for name in server.path_arguments if name in args}
        return _result(await connection.call(remote.name, args, progress))

    name = re.sub(r"[^A-Za-z0-9_-]", "_", server.prefix + remote.name)
    return Tool(
        (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:64],
        remote.description or remote.title or "",
        remote.input_schema,
        run,
        roles=server.roles,
        read_only=bool(remote.annotations and remote.annotations.read_only_hint),
    )


def _confined(root: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_confined(root, each) for each in value]
    return str(confine(root, value)) if isinstance(value, str) else value


def _result(result: mcp_types.CallToolResult) -> ToolResult:
    texts = [
        getattr(getattr(block, "resource", block), "text", None)
        or f"[{block.type} {getattr(block, 'uri', 'left out')}]"
        for block in result.content
        if block.type != "text" or block.text
    ]
    if result.structured_content is not None and not _says(texts, result.structured_content):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    return ToolResult(f"Error: {text}", "error") if result.is_error else ToolResult(text)


def _says(texts: list[str], structured: Any) -> bool:
    """Whether the text is the structured result over again. Servers wrap what is no object as `result`."""
    wrapped = structured["result"] if isinstance(structured, dict) and list(structured) == ["result"] else structured
    values = list(map(_parsed, texts))
    return bool(texts) and (structured in values or wrapped in (*texts, *values, texts, values))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
