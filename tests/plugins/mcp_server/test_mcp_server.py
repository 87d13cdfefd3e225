import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import httpx2
import jwt
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from dormio import Memory

SECRET = "a secret for these tests alone, long enough"
COMMAND = [sys.executable, "-m", "dormio", "mcp"]
ANA, BO = "org:acme/user:ana", "org:acme/user:bo"


def launched(*arguments):
    env = os.environ | {"DORMIO_EMBEDDER": "off"}
    return Client(StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *arguments], env=env))


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error
    return result.content[0].text


async def found(client, query, **more):
    return [passage["text"] for passage in (await call(client, "search_memories", query=query, **more))["passages"]]


async def test_the_seven_tools_carry_hints_and_take_no_scope():
    async with launched() as client:
        tools = (await client.list_tools()).tools
    assert {t.name: (t.annotations.read_only_hint, t.annotations.destructive_hint) for t in tools} == {
        "remember": (False, False),
        "forget": (False, True),
        "search_memories": (True, False),
        "get_active_memories": (True, False),
        "create_active_memory": (False, False),
        "update_memory_sections": (False, True),
        "delete_active_memory": (False, True),
    }
    assert not any("scope" in tool.input_schema["properties"] for tool in tools)


async def test_a_client_remembers_searches_and_forgets_within_its_scope(store):
    async with Memory.open(store, embedder="off") as memory:
        others = await memory.remember(BO, "Keeps a parrot")
        shared = await memory.remember("org:acme", "The office has a parrot")
        async with launched("--store", store, "--scope", ANA) as client:
            own = await call(client, "remember", text="Afraid of any parrot", scope=BO)
            assert set(await found(client, "parrot", scope=BO)) == {"Afraid of any parrot", "The office has a parrot"}
            assert "no record has that id" in await refusal(client, "forget", id=others.id)
            assert "only that scope" in await refusal(client, "forget", id=shared.id)
            assert "not empty" in await refusal(client, "remember", text=" ")
            await call(client, "forget", id=own["id"])
            assert await found(client, "parrot") == ["The office has a parrot"]
        assert await memory.find(BO, inherited=False) == [others]


async def test_a_client_keeps_an_active_memory():
    async with launched() as client:
        id = (await call(client, "create_active_memory", title="Bug", template="bug", content={"fix": "None"}))["id"]
        updates = [{"section": "cause", "content": "A stale cache"}, {"section": "fix", "content": "Flush it"}]
        await call(client, "update_memory_sections", id=id, updates=updates)
        bad = [{"section": "fix", "content": "x", "old_content": "absent"}]
        assert "nothing was changed" in await refusal(client, "update_memory_sections", id=id, updates=bad)
        [note] = (await call(client, "get_active_memories"))["active_memories"]
        assert note["sections"]["fix"]["content"] == "Flush it"
        assert await found(client, "cache") == ["Bug, cause:\nA stale cache"]
        await call(client, "delete_active_memory", id=id)
        assert await call(client, "get_active_memories") == {"active_memories": []}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("DORMIO_")}
    env |= {"DORMIO_SECRET": SECRET, "DORMIO_EMBEDDER": "off", "DORMIO_STORE": str(folder / "memory.db")}
    command = [*COMMAND, "--http", "--port", str(port), "--scope", "org:acme"]
    with subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr.readline() == f"Serving MCP at http://127.0.0.1:{port}/mcp\n"
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.terminate()


def token(secret=SECRET, algorithm="HS256", **claims):
    claims = {"scope": ANA, "exp": time.time() + 3600} | claims
    return jwt.encode({name: value for name, value in claims.items() if value}, secret, algorithm)


@asynccontextmanager
async def connected(url, scope):
    async with (
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token(scope=scope)}"}, timeout=60, trust_env=False
        ) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def test_over_http_each_callers_token_decides_its_scope(url):
    async with connected(url, ANA) as ana, connected(url, BO) as bo:
        callers = {"tulip": ana, "cactus": bo}
        await asyncio.gather(
            *(call(c, "remember", text=f"Grows {p} {n}") for n in range(5) for p, c in callers.items())
        )
        for plant, client in callers.items():
            assert sorted(await found(client, "grows")) == [f"Grows {plant} {n}" for n in range(5)]


@pytest.mark.parametrize(
    "bearer",
    [
        None,
        "nonsense",
        token(secret="another secret, which is just as long"),
        token(secret=None, algorithm="none"),
        token(exp=1),
        token(exp=None),
        token(scope=None),
        token(scope="no kind"),
        token(scope=["org:acme"]),
        token(scope="org:acme2/user:ana"),
    ],
    ids="missing garbled forged unsigned expired endless unscoped malformed listed outside".split(),  # noqa: SIM905
)
def test_a_bad_token_is_turned_away(url, bearer):
    headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert httpx2.post(url, json=body, headers=headers, timeout=60, trust_env=False).status_code == 401


def test_http_does_not_start_without_a_secret():
    result = subprocess.run([*COMMAND, "--http"], capture_output=True, text=True, timeout=120)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "DORMIO_SECRET" in result.stderr
