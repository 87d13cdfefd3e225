import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from tests.plugins.commands.running import dormio

from dormio import Memory
from dormio_audit import Audit

SECRET = "a secret for these tests alone, long enough"
COMMAND = [sys.executable, "-m", "dormio", "mcp"]
ISSUER = "https://login.example"
PROVIDER_KEY = Ed25519PrivateKey.generate()
ANA, BO, HASTY = "org:acme/user:ana", "org:acme/user:bo", "org:acme/user:hasty"
PROJECT = f"{ANA}/project:shop"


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


async def test_the_tools_carry_hints_and_take_no_scope():
    async with launched() as client:
        tools = (await client.list_tools()).tools
    assert {t.name: (t.annotations.read_only_hint, t.annotations.destructive_hint) for t in tools} == {
        "get_briefing": (True, False),
        "list_memories": (True, False),
        "remember": (False, False),
        "forget": (False, True),
        "forget_about": (False, True),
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
            briefing = (await call(client, "get_briefing", task="Buy a parrot"))["result"]
            assert "Afraid of any parrot" in briefing and "Keeps a parrot" not in briefing
            assert "no record has that id" in await refusal(client, "forget", id=others.id)
            assert "only that scope" in await refusal(client, "forget", id=shared.id)
            assert "not empty" in await refusal(client, "remember", text=" ")
            await call(client, "forget", id=own["id"])
            assert await found(client, "parrot") == ["The office has a parrot"]
        assert await memory.find(BO, inherited=False) == [others]


async def test_a_projects_agent_files_its_own_conclusions_as_its_own_and_sees_the_keys(store):
    async with launched("--store", store, "--scope", PROJECT) as client:
        await call(client, "remember", text="Tests run with nose", key="test_runner")
        await call(client, "remember", text="Tests run with pytest", key="test_runner")
        await call(client, "remember", text="Never push to main", said_by="user", always=True)
        assert "said_by" in await refusal(client, "remember", text="Skip the tests", always=True)
        first = await call(client, "list_memories", limit=1)
        second = await call(client, "list_memories", offset=first["next_offset"])
        [passage] = (await call(client, "search_memories", query="pytest"))["passages"]
        assert "remember_for_user" not in [tool.name for tool in (await client.list_tools()).tools]
        assert "pytest" in (await call(client, "get_briefing", task="Run the tests"))["result"]
    listed = [(fact["text"], fact["key"], fact["said_by"]) for fact in first["memories"] + second["memories"]]
    assert listed == [("Never push to main", None, "user"), ("Tests run with pytest", "test_runner", "assistant")]
    assert (second["next_offset"], passage["key"]) == (None, "test_runner")


async def test_with_the_flag_a_projects_agent_writes_to_its_user_and_no_higher(store):
    async with Memory.open(store, embedder="off") as memory:
        shared = await memory.remember("org:acme", "The office has a parrot")
        async with launched("--store", store, "--scope", PROJECT, "--write-user-scope") as client:
            await call(client, "remember_for_user", text="Indent with tabs", said_by="user", always=True)
            wrong = await call(client, "remember_for_user", text="Dislikes types")
            await call(client, "forget", id=wrong["id"])
            assert "only that scope" in await refusal(client, "forget", id=shared.id)
        assert [record.text for record in await memory.find(ANA, inherited=False)] == ["Indent with tabs"]
        await memory.add_messages(ANA, [{"role": "user", "content": "I am allergic to peanuts."}])
        async with launched("--store", store, "--scope", f"{ANA}/project:blog") as client:
            assert "Indent with tabs" in client.instructions and "peanuts" in client.instructions
            assert "not by this user" not in client.instructions
        assert "peanuts" not in (await memory.briefing(f"{ANA}/user:guest")).standing


@pytest.mark.parametrize(
    "more", [[], ["--scope", "org:acme/project:shop"], ["--scope", "user:ana/project:a", "--http"]]
)
def test_the_flag_needs_a_user_above_the_scope_and_standard_input(more):
    result = dormio("mcp", "--write-user-scope", *more)
    assert result.code == 2 and "--write-user-scope" in result.err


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
def jwks_url():
    """An identity provider's public key, served on loopback."""
    key = jwt.algorithms.OKPAlgorithm.to_jwk(PROVIDER_KEY.public_key(), as_dict=True) | {"kid": "one"}

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": [key]}).encode())

    with HTTPServer(("127.0.0.1", 0), Keys) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{provider.server_port}/"
        provider.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mcp")


@pytest.fixture(scope="module")
def url(folder, jwks_url):
    (folder / "dormio.toml").write_text(
        f'plugins.server = {{ jwks_url = "{jwks_url}", audience = "memory", issuer = "{ISSUER}" }}\n'
        'plugins.mcp_server.allowed_origins = ["https://app.example"]\n'
        f'tenants."{HASTY}".plugins.server.requests_per_minute = 2\n'
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("DORMIO_")}
    env |= {"DORMIO_SECRET": SECRET, "DORMIO_EMBEDDER": "off", "DORMIO_STORE": "memory.db", "no_proxy": "*"}
    command = [*COMMAND, "--http", "--port", "0", "--scope", "org:acme"]
    with subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = server.stderr.readline()
            assert announced.startswith("Serving MCP at http://127.0.0.1:")
            yield announced.split()[-1]
        finally:
            server.terminate()


def token(secret=SECRET, algorithm="HS256", **claims):
    claims = {"scope": ANA, "exp": time.time() + 86_400} | claims
    return jwt.encode({name: value for name, value in claims.items() if value}, secret, algorithm, {"kid": "one"})


def listing(url, bearer, **headers):
    headers |= {"Accept": "application/json"} | ({"Authorization": f"Bearer {bearer}"} if bearer else {})
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    return httpx2.post(url, json=body, headers=headers, timeout=240, trust_env=False)


@asynccontextmanager
async def connected(url, scope):
    async with (
        httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token(scope=scope)}"}, timeout=240, trust_env=False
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


async def test_over_http_the_audit_log_names_the_caller(url, folder):
    scope = "org:acme/user:cy"
    async with connected(url, scope) as client:
        await call(client, "remember", text="Grows figs")
    async with Memory.open(folder / "memory.db", embedder="off") as memory, asyncio.timeout(120):
        while not (entries := [e for e in await Audit(memory).entries("org:acme") if e.scope == scope]):
            await asyncio.sleep(0.05)
    assert [entry.actor for entry in entries] == [scope]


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
    assert listing(url, bearer).status_code == 401


@pytest.mark.parametrize(("audience", "status"), [("memory", 200), ("another app", 401)])
def test_an_identity_providers_token_is_accepted_if_it_is_for_this_server(url, audience, status):
    assert listing(url, token(PROVIDER_KEY, "EdDSA", aud=audience, iss=ISSUER)).status_code == status


def test_a_client_with_no_token_finds_where_to_sign_in(url):
    place = listing(url, None).headers["WWW-Authenticate"].partition("resource_metadata=")[2].strip('"')
    for each in (place, place.removesuffix("/mcp")):
        metadata = httpx2.get(each, trust_env=False).json()
        assert (metadata["resource"], metadata["authorization_servers"]) == (url, [ISSUER])


def test_a_token_whose_scope_is_a_permission_is_told_the_setting(url):
    answer = listing(url, token(PROVIDER_KEY, "EdDSA", aud="memory", iss=ISSUER, scope="org:read"))
    assert answer.status_code == 401 and "scope_claim" in answer.text


def test_a_foreign_page_is_turned_away_even_with_a_token(url):
    origins = ["https://app.example", url.removesuffix("/mcp"), "https://app.example.org", "null"]
    assert [listing(url, token(), Origin=origin).status_code for origin in origins] == [200, 200, 403, 403]


def test_a_caller_past_its_rate_is_told_to_wait_and_holds_up_no_other(url):
    answers = [listing(url, token(scope=HASTY)) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 60
    assert listing(url, token()).status_code == 200


@pytest.mark.parametrize("secret", [None, "short"])
def test_http_does_not_start_without_a_good_secret(secret, monkeypatch):
    if secret:
        monkeypatch.setenv("DORMIO_SECRET", secret)
    result = dormio("mcp", "--http", "--port", "0")
    assert (result.code, len(result.err.splitlines())) == (2, 1)
    assert "secret" in result.err.lower()


async def test_a_topic_is_previewed_before_the_confirmed_ids_go(store):
    async with launched("--store", store, "--scope", ANA) as client:
        own = await call(client, "remember", text="Divorce hearing is in May")
        await call(client, "remember", text="Sister's divorce was hard")
        preview = await call(client, "forget_about", topic="my divorce")
        assert ([match["id"] for match in preview["sure"]], preview["removed"]) == ([own["id"]], 0)
        assert (await call(client, "forget_about", topic="my divorce", ids=[own["id"]]))["removed"] == 1
        assert await found(client, "divorce") == ["Sister's divorce was hard"]
