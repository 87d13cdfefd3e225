"""The routes that plugins add."""

import subprocess
import sys
from collections.abc import AsyncIterable
from datetime import timedelta
from typing import Annotated

import httpx
import pytest
from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel
from tests.service import ANA, BEN, ORG, SECRET, bearer, serving

from dormio import Agent, DormioError, NotFoundError, PluginError, installed
from dormio.testing import plugin
from dormio_server import Admitted, JwtVerifier, StatusSection, create_app, create_router

OFFLINE = {"embedder": "off"}


def router_with(*routes, **options):
    router = APIRouter(**options)
    for method, path, endpoint in routes:
        router.add_api_route(path, endpoint, methods=[method])
    return router


def shop(*routes, **options):
    return plugin("shop", routes=[router_with(*routes, **options)])


def hello():
    return "hello"


async def whose(call: Admitted):
    return [call.scope, call.granted, call.role, call.subject]


async def test_a_route_that_asks_for_nothing_is_behind_the_token_check_however_deep_it_is_included():
    ran = []

    class Own(APIRoute):
        def get_route_handler(self):
            handle = super().get_route_handler()
            return lambda request: ran.append("class") or handle(request)

    outer = router_with(("GET", "/hello", hello), prefix="/shop")
    inner = router_with(("GET", "/hello", hello), route_class=Own)
    outer.include_router(inner, prefix="/inner", dependencies=[Depends(lambda: ran.append("dependency"))])
    async with serving(OFFLINE, plugins=[plugin(routes=[outer])]) as client:
        document = (await client.get(f"{client.url}/openapi.json")).json()
        for path in ("/shop/hello", "/shop/inner/hello"):
            assert (await client.get(path, headers={"Authorization": ""})).status_code == 401
            assert (await client.get(path, params={"scope": BEN})).status_code == 403
            assert (await client.get(client.url + path)).status_code == 404
            assert not ran
            assert (await client.get(path)).json() == "hello"
            assert document["paths"][f"/api/v1{path}"]["get"]["security"]
        assert ran == ["class", "dependency"]


async def test_a_route_is_given_the_callers_scope_and_counts_against_the_rate():
    config = {"plugins": {"server": {"requests_per_minute": 1}}}
    async with serving(OFFLINE, plugins=[shop(("GET", "/whose", whose))], config=config) as client:
        options = {"params": {"scope": ANA}, "headers": bearer(ORG, role="owner", subject="olga")}
        assert (await client.get("/whose", **options)).json() == [ANA, ORG, "owner", "olga"]
        assert (await client.get("/whose", **options)).status_code == 429


async def test_one_router_serves_two_agents_each_with_its_own_tokens():
    shared, app = shop(("GET", "/whose", whose)), FastAPI()
    async with Agent(plugins=[shared], **OFFLINE) as ours, Agent(plugins=[shared], **OFFLINE) as theirs:
        app.include_router(create_router(ours, JwtVerifier(SECRET)), prefix="/ours")
        app.include_router(create_router(theirs, JwtVerifier(SECRET[::-1])), prefix="/theirs")
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            assert (await client.get("/ours/api/v1/whose", headers=bearer())).status_code == 200
            assert (await client.get("/theirs/api/v1/whose", headers=bearer())).status_code == 401


class Busy(DormioError):
    retry_after = timedelta(seconds=7)


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (NotFoundError("no such order"), 404, "not_found"),
        (HTTPException(410, "sold"), 410, "gone"),
        (Busy("the till is busy"), 429, "rate_limited"),
        (KeyError("quokka"), 500, "internal"),
    ],
)
async def test_a_routes_error_has_the_usual_shape_and_leaks_nothing(error, status, code, caplog):
    async def fail():
        raise error

    async with serving(OFFLINE, plugins=[shop(("GET", "/fail", fail))]) as client:
        response = await client.get("/fail")
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert response.headers.get("retry-after") == ("7" if status == 429 else None)
    assert "quokka" not in response.text + caplog.text


async def test_every_kind_of_body_arrives_and_is_limited():
    async def parsed(body: dict):
        return len(body["a"])

    async def binary(body: Annotated[bytes, Body(media_type="application/octet-stream")]):
        return len(body)

    async def raw(request: Request):
        return len(await request.body())

    async def upload(call: Admitted):
        return sum([len(chunk) async for chunk in call.chunks(5_000_000)])

    async def unannounced(size):
        yield b"x" * size

    routes = [("POST", f"/{endpoint.__name__}", endpoint) for endpoint in (parsed, binary, raw, upload)]
    async with serving(OFFLINE, plugins=[shop(*routes)]) as client:
        assert (await client.post("/parsed", content='{"a": "xyz"}')).json() == 3
        for path in ("/binary", "/raw", "/upload"):
            assert (await client.post(path, content=b"\xff{\0")).json() == 3
        for path in ("/parsed", "/binary", "/raw"):
            assert (await client.post(path, content=unannounced(4_000_001))).status_code == 413
        assert (await client.post("/upload", content=unannounced(5_000_000))).json() == 5_000_000
        assert (await client.post("/upload", content=unannounced(5_000_001))).status_code == 413


async def test_a_routes_answer_is_cut_to_its_model_even_in_a_stream():
    class Item(BaseModel):
        name: str

    async def one() -> Item:
        return {"name": "mug", "cost": 2}

    async def many() -> AsyncIterable[Item]:
        yield await one()

    async with serving(OFFLINE, plugins=[shop(("GET", "/one", one), ("GET", "/many", many))]) as client:
        assert (await client.get("/one")).json() == (await client.get("/many")).json() == {"name": "mug"}


def app_with(*plugins, **config):
    return create_app(Agent(plugins=plugins, config=config, **OFFLINE), JwtVerifier(SECRET))


@pytest.mark.parametrize(
    ("method", "path", "owner"),
    [
        ("POST", "/chat", "server"),
        ("GET", "/memories/{other}", "server"),
        ("GET", "/memories/mine", "server"),
        ("POST", "/memories/semantic", "server"),
        ("GET", "/reminders", "reminders"),
    ],
)
def test_a_route_that_is_taken_refuses_the_plugin(method, path, owner):
    with pytest.raises(PluginError, match=f'plugin "shop": .* is taken by .* of plugin "{owner}"'):
        app_with(shop((method, path, hello)))


async def test_a_route_that_matches_everything_gets_only_what_is_left():
    async with serving(OFFLINE, plugins=[shop(("GET", "/{rest:path}", hello))]) as client:
        assert (await client.get("/left/over")).json() == "hello"
        for path in ("/memories", "/reminders"):
            assert (await client.get(path)).json()["items"] == []


@pytest.mark.parametrize(
    "add",
    [
        lambda router: router.add_route("/plain", hello),
        lambda router: router.add_api_websocket_route("/socket", hello),
        lambda router: router.mount("/files", FastAPI()),
    ],
)
def test_what_the_token_check_cannot_guard_refuses_the_plugin(add):
    add(router := APIRouter())
    with pytest.raises(PluginError, match='plugin "shop": the token check cannot guard'):
        app_with(plugin("shop", routes=[router]))


def test_an_app_in_place_of_a_router_refuses_the_plugin():
    with pytest.raises(PluginError, match="returned a FastAPI, not an APIRouter"):
        app_with(plugin("shop", routes=[FastAPI()]))


async def test_the_routes_of_a_plugin_that_is_off_say_so_and_do_nothing():
    owners = {name: points[0].load() for name, points in installed().items() if points[0].dist.name == "dormio"}
    owners = {name: module for name, module in owners.items() if hasattr(module, "dormio_routes")}
    assert owners.keys() >= {"reminders", "skills", "active_memory", "deep_sleep", "budgets"}
    async with serving(OFFLINE, config={"enable": [], "disable": [*owners, "scheduler"]}) as client:
        uploaded = await client.post("/memories/import", params={"name": "a.md"}, content="The shop opens at nine.")
        assert uploaded.json()["added"] == 1  # another plugin reads documents
        del owners["importers"]
        for name, module in owners.items():
            for route in (route for router in module.dormio_routes() for route in router.routes):
                [method] = route.methods
                response = await client.request(method, route.path_format)
                assert (response.status_code, response.json()["error"]["code"]) == (409, "not_configured"), route.path
                assert f'"{name}"' in response.json()["error"]["message"]
                assert (await client.request(method, route.path, headers={"Authorization": ""})).status_code == 401
        reminder = await client.post("/memories/prospective", json={"text": "Call", "condition": "phones"})
        assert reminder.json()["error"]["code"] == "not_configured"


async def test_a_plugin_takes_the_place_of_a_built_in_that_is_off():
    config = {"disable": ["reminders", "scheduler"]}
    async with serving(OFFLINE, plugins=[shop(("GET", "/reminders", hello))], config=config) as client:
        assert (await client.get("/reminders")).json() == "hello"
        assert (await client.post("/reminders")).status_code == 409


async def test_a_plugin_adds_to_the_status_and_to_the_audit_log():
    async def till(scope):
        return {"of": scope}

    async def close(call: Admitted):
        await call.audit(call.scope, "close_till", {"coins": 3})

    own = plugin(routes=[router_with(("POST", "/till", close))], status_sections=[StatusSection("till", till)])
    async with serving(OFFLINE, plugins=[own]) as client:
        assert (await client.get("/memories/status")).json()["till"] == {"of": ANA}
        await client.post("/till", headers=bearer(subject="olga"))
        [entry] = (await client.get("/admin/audit", headers=bearer(ORG, role="owner"))).json()["items"]
        assert (entry["action"], entry["actor"], entry["details"]) == ("close_till", "olga", {"coins": 3})


def test_no_plugin_imports_fastapi_or_the_mcp_sdk_until_its_hook_is_called():
    program = """
import sys, dormio, dormio_support
built_in = [name for name, points in dormio.installed().items() if points[0].dist.name == "dormio"]
memory = dormio.Memory.open(config={"enable": built_in}, plugins=[dormio_support])
for plugin, hook in [("server", "screens"), ("mcp_server", "mcp_tools"), ("doctor", "checks")]:
    assert memory.host(plugin).collect(hook)
assert not {"fastapi", "starlette", "mcp"} & sys.modules.keys()
memory.host("server").collect("routes")
assert "fastapi" in sys.modules and "mcp" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}\n{program}"], check=True)
