"""The MCP tools that plugins add."""

from __future__ import annotations

from contextlib import asynccontextmanager

import pytest
from mcp import Client

from dormio import Memory, NotFoundError, PluginError, Scope
from dormio.testing import plugin
from dormio_mcp_server import McpCall, McpTool
from dormio_mcp_server.server import create_server

ANA = Scope("org:acme/user:ana")


@asynccontextmanager
async def connected(*tools, **config):
    memory = Memory.open(embedder="off", plugins=[plugin("shop", mcp_tools=tools)], config=config)
    server = create_server(memory, lambda: ANA)
    async with memory, Client(server) as client:
        yield client


async def find_order(call: McpCall, number: int) -> str:
    """Find an order."""
    if number == 404:
        raise NotFoundError("no order has that number")
    if number == 500:
        raise KeyError("quokka")
    return f"{number} of {call.scope}"


async def test_a_tool_gets_the_transports_scope_and_the_client_sees_only_its_other_parameters():
    async with connected(McpTool(find_order, read_only=True, instructions="Look orders up.")) as client:
        [tool] = [tool for tool in (await client.list_tools()).tools if tool.name == "find_order"]
        assert (tool.description, list(tool.input_schema["properties"])) == ("Find an order.", ["number"])
        assert tool.annotations.read_only_hint
        assert "Look orders up." in client.instructions
        result = await client.call_tool("find_order", {"number": 7, "call": {"scope": "org:rival"}})
        assert result.structured_content == {"result": f"7 of {ANA}"}


async def test_only_dormios_own_errors_reach_the_model(caplog):
    async with connected(McpTool(find_order)) as client:
        told = [(await client.call_tool("find_order", {"number": n})).content[0].text for n in (404, 500)]
    assert "no order has that number" in told[0]
    assert "KeyError" in told[1]
    assert "quokka" not in told[1] + caplog.text


async def test_disable_takes_one_tool_away():
    async with connected(McpTool(find_order), disable=["mcp.delete_active_memory"]) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
    assert "find_order" in names
    assert "delete_active_memory" not in names


async def test_without_active_memories_a_client_still_remembers_and_searches():
    async with connected(disable=["active_memory"]) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "get_briefing",
            "list_memories",
            "remember",
            "forget",
            "forget_about",
            "search_memories",
        ]
        assert "active memory" not in client.instructions
        await client.call_tool("remember", {"text": "Keeps a parrot"})
        [passage] = (await client.call_tool("search_memories", {"query": "parrot"})).structured_content["passages"]
        assert passage["text"] == "Keeps a parrot"


async def remember(call): ...


async def get_active_memories(call): ...


@pytest.mark.parametrize("function", [remember, get_active_memories])
async def test_a_tool_whose_name_is_taken_refuses_the_plugin(function):
    with pytest.raises(PluginError, match=f'plugin "shop": .*{function.__name__}.* is taken'):
        async with connected(McpTool(function)):
            pass


def test_a_tool_is_async_and_takes_the_call():
    async def without_call(): ...

    for function in (without_call, lambda call: None):
        with pytest.raises(PluginError, match="must be `async def`, and take an McpCall first"):
            McpTool(function)
