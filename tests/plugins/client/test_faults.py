"""A remote memory over a network that fails."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
from fastapi import Response
from tests.service import ANA, BEN, ORG, SECRET, running

from dormio import Agent, ConfigError, DormioError, Query, ScopeError, StoreError
from dormio.testing import ScriptedModel, calls
from dormio_client import RemoteMemory, connection
from dormio_server import JwtVerifier, create_app, mint

TOKEN = mint(SECRET, ORG)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WAIT", 0.001)


@asynccontextmanager
async def behind_a_proxy(parts, model=None, **settings):
    """The service. Each of `server.faults` takes the place of one request's answer, after it has had its effect."""
    agent = Agent(model or ScriptedModel(), **parts, config={"disable": ["scheduler"], "plugins": {"server": settings}})
    app, faults, paths = create_app(agent, JwtVerifier(SECRET)), [], []

    async def proxy(scope, receive, send):
        paths.extend([scope["path"]] if scope["type"] == "http" else [])
        if not (faults and scope["type"] == "http"):
            return await app(scope, receive, send)
        fault = faults.pop(0)
        await app(scope, receive, lambda message: asyncio.sleep(0))
        return await fault(scope, receive, send)

    async with running(proxy) as server:
        server.faults, server.paths, server.memory = faults, paths, agent.memory
        yield server


BAD_GATEWAY = Response("<h1>Bad Gateway</h1>", 502)


async def break_off(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"99")]})


@pytest.mark.parametrize("fault", [BAD_GATEWAY, break_off], ids=["502", "broken"])
async def test_a_write_whose_answer_is_lost_is_sent_again_and_stored_once(parts, fault):
    async with behind_a_proxy(parts) as server, RemoteMemory(server.url, TOKEN) as memory:

        async def twice(call):
            server.faults.append(fault)
            return await call

        await twice(memory.add_messages(ANA, [{"role": "user", "content": "Yes"}, {"role": "user", "content": "Yes"}]))
        await twice(memory.remember(ANA, "Keeps bees"))
        event = await twice(memory.remember(ANA, "Went to the fair", layer="episodic"))
        assert [r.text for r in await server.memory.find(ANA)] == ["Yes", "Yes", "Keeps bees", "Went to the fair"]
        assert (await twice(memory.forget(ANA, event.id))).forgotten == [event.id]
        assert len(server.paths) == 8

        with pytest.raises(StoreError):
            await twice(memory.erase(ANA))
        assert len(server.paths) == 9


async def test_the_model_is_not_paid_twice_for_a_lost_answer(parts):
    model = ScriptedModel(calls(("Memories", {"memories": []})))
    async with behind_a_proxy(parts, model) as server, RemoteMemory(server.url, TOKEN) as memory:
        server.faults.append(BAD_GATEWAY)
        with pytest.raises(StoreError):
            await memory.add_messages(ANA, [{"role": "user", "content": "The ferry is my commute."}], with_model=True)
        assert (len(server.paths), len(model.requests)) == (1, 1)


async def test_it_gives_up_after_its_retries_and_does_not_wait_out_a_long_limit(parts):
    async with behind_a_proxy(parts, requests_per_minute=3) as server, RemoteMemory(server.url, TOKEN) as memory:
        server.faults += [BAD_GATEWAY] * 3
        with pytest.raises(StoreError, match=r"127\.0\.0\.1.* is not available \(HTTP 502\)"):
            await memory.find(ANA)
        server.faults += [Response(None, 429, {"Retry-After": "60"})]
        with pytest.raises(DormioError, match="429"):
            await memory.find(ANA)
        assert len(server.paths) == 4


async def test_a_service_that_is_silent_or_gone_is_a_store_error():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{own.getsockname()[1]}"
        async with RemoteMemory(url, TOKEN) as memory:
            with pytest.raises(StoreError, match="cannot be reached"):
                await memory.briefing(ANA, "Hello")
        own.listen()
        async with RemoteMemory(url, TOKEN, timeout=0.05, retries=1) as memory:
            with pytest.raises(StoreError, match=r"did not answer in 0\.05 seconds"):
                await memory.briefing(ANA, "Hello")


async def test_a_token_reaches_only_its_scope_and_a_function_gives_one_for_each(parts):
    async with behind_a_proxy(parts) as server:
        async with RemoteMemory(f"{server.url}/api/v1/", f"{mint(SECRET, ANA)}\n") as memory:
            assert await memory.find(ANA) == []
            with pytest.raises(ScopeError):
                await memory.find(BEN)
        async with RemoteMemory(server.url, lambda scope: mint(SECRET, scope)) as memory:
            for scope in (BEN, "user:zoë & 李?#+"):
                assert (await memory.remember(scope, "Keeps bees")).scope == scope
        for url, token, fault in [(server.url, "stale", "bearer token"), (f"{server.url}/wrong", TOKEN, "the URL")]:
            async with RemoteMemory(url, token) as memory:
                with pytest.raises(ConfigError, match=fault):
                    await memory.find(ANA, Query())


async def test_one_object_serves_one_event_loop_after_another(parts):
    async with behind_a_proxy(parts) as server:
        memory = RemoteMemory(server.url, TOKEN, retries=0)
        for _ in range(2):
            assert await asyncio.to_thread(asyncio.run, memory.find(ANA)) == []


@pytest.mark.parametrize(
    ("url", "token"),
    [("localhost:8000", "t"), ("http://me:secret@host", "t"), ("http://host", None), ("http://h", "a b")],
)
def test_a_wrong_url_or_token_is_refused_at_once_and_not_quoted(url, token):
    with pytest.raises(ConfigError) as refusal:
        RemoteMemory(url, token)
    assert "secret" not in str(refusal.value)
