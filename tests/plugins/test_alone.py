"""Each built-in plugin works with only what it needs enabled."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from tests.plugins.commands.running import dormio
from tests.service import ANA, bearer, serving

from dormio import Agent, installed
from dormio.testing import ScriptedModel, WordEmbedder

BUILT_IN = {name: points[0] for name, points in installed().items() if points[0].dist.name == "dormio"}
NEEDS = {"ask_user": ["approval"], "doctor": ["stratified"]}
"""Beside a store. A turn also needs a context strategy, a search a retriever, and a route the server."""
COMMANDS = {
    "active_memory": ["active create Trip", "active list", "active search trip", "active templates"],
    "commands": ["remember Bees", "list", "recall bees", "export", "plugins"],
    "deep_sleep": ["sleep"],
    "doctor": ["doctor"],
    "domains": ["domains"],
    "reminders": ["reminders add Call --due 2999-01-01", "reminders list"],
    "scheduler": ["worker --status"],
    "server": ["token"],
    "skills": ["skills list", "skills deduplicate"],
    "starter": ["init shop"],
    "synthesis": ["ask bees"],
}


def only(plugin, *more):
    enable = sorted({"sqlite", plugin, *NEEDS.get(plugin, ()), *more})
    return {"enable": enable, "disable": [name for name in BUILT_IN if name not in enable]}


def configure(config):
    Path("dormio.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in config.items()))


@pytest.mark.parametrize("plugin", BUILT_IN)
async def test_a_turn_a_search_a_sleep_and_a_forgetting_work(plugin, caplog):
    strategy = "jit" if plugin == "jit" else "stratified"
    config = only(plugin, strategy, "hybrid") | {"context": strategy}
    if plugin == "rerank":
        config["disable"].append("hybrid")  # with no hits to rerank, its model is not downloaded
    async with Agent(ScriptedModel(*["Noted."] * 5), config=config, embedder=WordEmbedder()) as agent:
        memory = agent.memory
        fact = await memory.remember(ANA, "Keeps bees in Oslo")
        assert (await agent.run("I live in Oslo. Do I keep bees?", scope=ANA)).text == "Noted."
        assert plugin == "rerank" or fact.id in [hit.record.id for hit in await memory.recall(ANA, "bees")]
        assert [phase.name for phase in (await memory.sleep(ANA)).phases if phase.error] == []
        await memory.forget(ANA, fact.id)
        await memory.erase(ANA)
    logged = [record.getMessage() for record in caplog.records if record.name.startswith("dormio")]
    # An extractor that asks the model for structured output gets the script's plain reply.
    assert [line for line in logged if "the model's answer does not fit" not in line] == []


@pytest.mark.parametrize("plugin", COMMANDS)
def test_its_commands_work(plugin):
    configure(only(plugin))
    for command in COMMANDS[plugin]:
        result = dormio(*command.split())
        assert result.code == 0, f"{command}: {result.out}{result.err}"


def test_the_chat_works():
    configure(only("chat", "hybrid") | {"embedder": "off"})
    said = "I keep bees in Oslo.\n", "Where are my bees?\n"
    command = [sys.executable, "-m", "dormio", "chat"]
    answers = [subprocess.run(command, input=text, check=True, capture_output=True, text=True) for text in said]
    assert "Oslo" in answers[-1].stdout


@pytest.mark.parametrize("plugin", ["server", *(n for n, p in BUILT_IN.items() if hasattr(p.load(), "dormio_routes"))])
async def test_its_routes_work_and_only_other_plugins_are_missed(plugin):
    routers = getattr(BUILT_IN[plugin].load(), "dormio_routes", list)()
    own = [f"/api/v1{route.path_format}" for router in routers for route in router.routes]
    async with serving({"embedder": "off"}, config=only(plugin, "server", "stratified")) as client:
        paths = (await client.get(f"{client.url}/openapi.json")).json()["paths"]
        for path, method in ((path, method) for path, methods in paths.items() for method in methods):
            url = client.url + path.replace("{tenant}", "acme")
            options = {"json": {}, "params": {"q": "bees"}, "headers": bearer(role="admin")}
            response = await client.request(method, url, **options)
            assert response.status_code < 500, path
            assert path not in own or "not_configured" not in response.text, response.text
        assert (await client.post("/memories/semantic", json={"text": "Keeps bees"})).status_code == 201
        assert (await client.get("/memories/status")).json()["layers"]["semantic"]["count"] == 1


@pytest.mark.parametrize("plugins", [["mcp_server"], ["active_memory", "mcp_server"]], ids="+".join)
async def test_its_mcp_tools_work(plugins):
    configure(only(*plugins, "hybrid") | {"embedder": "off"})
    server = StdioServerParameters(command=sys.executable, args=["-m", "dormio", "mcp"], env=dict(os.environ))
    async with Client(server) as client:
        await client.call_tool("remember", {"text": "Keeps bees"})
        found = await client.call_tool("search_memories", {"query": "bees"})
    assert [passage["text"] for passage in found.structured_content["passages"]] == ["Keeps bees"]
