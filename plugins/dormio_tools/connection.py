"""One MCP server, connected when it is first needed and again after it fails."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from dormio.errors import describe
from dormio_tools.bounds import check_url
from dormio_tools.settings import McpServer

if TYPE_CHECKING:
    import mcp_types
    from mcp import Client

log = logging.getLogger("dormio.tools")

RETRY_SECONDS = 30
RELIST_SECONDS = 60
MAX_PAGES = 100


class Connection:
    def __init__(self, name: str, server: McpServer, hosts: Sequence[str] | None) -> None:
        self.name, self.server, self._hosts = name, server, hosts
        self._client: Client | None = None
        self._tools: list[mcp_types.Tool] = []
        self._task: asyncio.Task[None] | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._retry_at = 0.0

    async def tools(self) -> list[mcp_types.Tool]:
        """Empty while the server cannot be reached."""
        return self._tools if await self._connect() else []

    async def call(self, name: str, args: dict[str, Any], progress: Any) -> mcp_types.CallToolResult:
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        if not (client := await self._connect()):
            raise ConnectionError(f'the MCP server "{self.name}" cannot be reached')
        try:
            return await client.call_tool(name, args, progress_callback=progress)
        except (ConnectionClosedError, SessionNotFoundError):
            # The call is not repeated, since it may have had its effect; the next one connects afresh.
            if client is self._client:
                await self.close()
            raise

    async def close(self) -> None:
        if self._task and not self._task.done():
            self._closing.set()
            if not self._client:
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _connect(self) -> Client | None:
        if (self._task is None or self._task.done()) and time.monotonic() >= self._retry_at:
            self._settled.clear()
            self._closing.clear()
            self._task = asyncio.create_task(self._hold())
        await self._settled.wait()
        return self._client

    async def _hold(self) -> None:
        """The SDK's task groups must be entered and left by one task, which no turn outlives."""
        try:
            async with asyncio.timeout(self.server.connect_timeout) as limit, AsyncExitStack() as stack:
                client = await self._open(stack)
                self._tools, self._client = await _listed(client), client
                limit.reschedule(None)
                self._settled.set()
                while not await self._closes_within(RELIST_SECONDS):
                    async with asyncio.timeout(self.server.connect_timeout):
                        self._tools = await _listed(client)
        except Exception as error:
            self._retry_at = 0 if self._client else time.monotonic() + RETRY_SECONDS
            log.warning('the MCP server "%s" cannot be reached: %s', self.name, describe(error))
        finally:
            self._client = None
            self._settled.set()

    async def _closes_within(self, seconds: float) -> bool:
        try:
            return await asyncio.wait_for(self._closing.wait(), seconds)
        except TimeoutError:
            return False

    async def _open(self, stack: AsyncExitStack) -> Client:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        server, hosts = self.server, ("*",) if self._hosts is None else self._hosts
        if server.url is None:
            process = StdioServerParameters(command=server.command or "", args=list(server.args), env=server.env)
            return await stack.enter_async_context(Client(process))

        async def check(request: httpx2.Request) -> None:
            check_url(request.url, hosts)

        check_url(httpx2.URL(server.url), hosts)
        timeout = httpx2.Timeout(server.connect_timeout, read=None)  # `tool_timeout` limits a call
        http = httpx2.AsyncClient(headers=server.headers, timeout=timeout, event_hooks={"request": [check]})
        await stack.enter_async_context(http)
        transport = streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
        return await stack.enter_async_context(Client(transport))


async def _listed(client: Client) -> list[mcp_types.Tool]:
    tools, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools
