import re
import time

import jwt
import pytest
from fastapi import FastAPI
from tests.service import ANA, BEN, ORG, RIVAL, SECRET, bearer, running, serving

from dormio import Agent, ConfigError
from dormio.testing import ScriptedModel, calls
from dormio_server import Caller, JwtVerifier, create_router, mint

OPEN = {"/health", "/ready"}


def refund(note: str):
    """Refund."""


async def route_table(client):
    paths = (await client.get(f"{client.url}/openapi.json")).json()["paths"]
    table = [(method.upper(), path) for path, methods in paths.items() for method in methods if path not in OPEN]
    assert len(table) > 60
    return table


def url(client, path, value="x"):
    return client.url + re.sub(r"\{\w+\}", value, path)


async def test_every_route_refuses_a_missing_bad_or_expired_token_and_a_siblings_scope():
    soon = int(time.time()) + 600
    refused = {
        "none": "",
        "noise": "Bearer noise",
        "basic": "Basic " + mint(SECRET, ANA),
        "forged": "Bearer " + mint(SECRET[::-1], ANA),
        "expired": "Bearer " + mint(SECRET, ANA, hours=-1),
        "endless": "Bearer " + jwt.encode({"scope": ANA}, SECRET),
        "unsigned": "Bearer " + jwt.encode({"scope": ANA, "exp": soon}, None, "none"),
        "no scope": "Bearer " + jwt.encode({"exp": soon}, SECRET),
    }
    async with serving({"embedder": "off"}) as client:  # on one store, since no refusal gets as far as that
        for method, path in await route_table(client):
            for why, header in refused.items():
                response = await client.request(
                    method, url(client, path), headers={"Authorization": header}, content="{"
                )
                assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized"), (path, why)
            for wider in (BEN, ORG, RIVAL, f"{ANA}2"):
                by_query = await client.request(method, url(client, path), params={"scope": wider})
                by_header = await client.request(method, url(client, path), headers={"X-Dormio-Scope": wider})
                assert (by_query.status_code, by_header.status_code) == (403, 403), (path, wider)
        for path in OPEN:
            assert (await client.get(client.url + path, headers={"Authorization": ""})).json() == {"status": "ok"}


@pytest.mark.parametrize("stranger", [BEN, RIVAL])
async def test_on_every_route_another_tenants_id_looks_like_a_missing_one(parts, stranger):
    script = calls(("refund", {"note": "quokka"})), "OK."
    async with serving(parts, *script, tools=[refund], config={"interrupt_before_tools": ["refund"]}) as client:

        async def made(path, key="id", **body):
            return (await client.post(path, json=body)).raise_for_status().json()[key]

        facts = [await made("/memories/semantic", text=f"Quokka {n}") for n in range(2)]
        [pause] = await made("/chat", "pauses", message="Refund the quokka", conversation="anas-chat")
        ids = [
            facts[0],
            "anas-chat",
            await made("/edges", source=facts[0], target=facts[1]),
            await made("/memories/procedural", text="Quokka skill"),
            await made("/reminders", text="Feed the quokka", condition="food"),
            await made("/active-memories", title="Quokka", template="task"),
            await made("/agents", "name", name="anas-agent", prompt="quokka"),
            await made("/memory/consolidate", "run"),
        ]
        before = [row async for row in client.agent.memory.export(ANA)]
        bodies = {"snooze": {"until": "2999-01-01"}, "call": {"input": "Hi"}}

        async def seen(method, path, id):
            body = bodies.get(path.rpartition("/")[2], {})
            params = {"q": "quokka", "source": id, "target": id, "node": id, "status": "all"}
            response = await client.request(
                method, url(client, path, id), json=body, params=params, headers=bearer(stranger)
            )
            assert "quokka" not in response.text.lower(), path
            return response.status_code, response.text.replace(id, "ID")

        for method, path in await route_table(client):
            if "{" in path or path.endswith(("/paths", "/edges")):
                missing = await seen(method, path, "0123456789abcdef01234567")
                assert [await seen(method, path, id) for id in ids] == [missing] * len(ids), path
            else:
                await seen(method, path, "none")
        answer = {"token": pause["token"], "answer": "approve"}
        assert (await client.post("/resume", json=answer, headers=bearer(stranger))).status_code == 409
        assert [row async for row in client.agent.memory.export(ANA)] == before
        assert (await client.post("/resume", json=answer)).json()["status"] == "done"


async def test_a_request_may_narrow_its_scope(parts):
    async with serving(parts) as client:
        await client.post("/memories/semantic", json={"text": "Hers"}, params={"scope": ANA}, headers=bearer(ORG))
        assert [item["text"] for item in (await client.get("/memories")).json()["items"]] == ["Hers"]
        assert (await client.get("/memories", headers=bearer(ORG))).json()["items"] == []
        assert (await client.get("/tenants/me/scopes", headers=bearer(ORG))).json()["items"] == [ORG, ANA]


@pytest.mark.parametrize(
    ("scope", "role", "status"),
    [
        (ORG, None, 403),
        (ORG, "member", 403),
        ("org:rival", "owner", 403),
        (ORG, "owner", 200),
        ("org:ops", "admin", 200),
    ],
)
async def test_admin_routes_need_an_admin_or_that_organisations_owner(parts, scope, role, status):
    async with serving(parts) as client:
        for method, path in [route for route in await route_table(client) if "/admin/" in route[1]]:
            for tenant in ("acme", ORG, ANA):
                options = {"json": {}, "params": {"tenant": tenant}, "headers": bearer(scope, role=role)}
                assert (await client.request(method, url(client, path, tenant), **options)).status_code == status, path


async def test_nothing_in_a_body_can_change_the_role_the_scope_or_the_pause_list(parts):
    async with serving(parts) as client:
        for field in ("role", "scope", "agent", "interrupt_before_tools"):
            assert (await client.post("/chat", json={"message": "Hi", field: "admin"})).status_code == 422


def test_there_is_no_unauthenticated_mode():
    with pytest.raises(ConfigError, match="no unauthenticated mode"):
        create_router(Agent(), None)
    with pytest.raises(ConfigError, match="DORMIO_SECRET"):
        JwtVerifier("")


async def test_the_router_mounts_in_another_app_with_its_own_verifier(parts):
    async def verify(token):
        return Caller(ANA) if token == "open-sesame" else None

    async with Agent(ScriptedModel("Hello."), **parts) as agent:
        app = FastAPI()
        app.include_router(create_router(agent, verify), prefix="/memory")
        async with running(app) as client:
            chat, mine = f"{client.url}/memory/api/v1/chat", {"Authorization": "Bearer open-sesame"}
            assert (await client.post(chat, json={"message": "Hi"})).status_code == 401
            assert (await client.post(chat, json={}, headers=mine)).json()["error"]["code"] == "invalid"
            assert (await client.post(chat, json={"message": "Hi"}, headers=mine)).json()["text"] == "Hello."
            usage = await client.get(f"{client.url}/memory/api/v1/billing/usage", headers=mine)
            assert 'plugin "budgets" is not enabled' in usage.json()["error"]["message"]
