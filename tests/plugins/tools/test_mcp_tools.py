import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dormio import Agent, Domain, Memory, PluginError
from dormio.events import ToolEnd, ToolProgress
from dormio.testing import ScriptedModel, WordEmbedder, calls, plugin

pytest.importorskip("mcp")

ANA = "org:acme/user:ana"
SCRIPT = str(Path(__file__).with_name("mcp_shop.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT], "connect_timeout": 120}
ADD = calls(("shop_add", {"a": 2, "b": 3}))


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SCRIPT, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            process.kill()


def agent_with(model, server, config=None, options=None, **settings):
    config = {"plugins": {"tools": {"mcp_servers": {"shop": server}, **settings}}, **(config or {})}
    return Agent(model, config=config, embedder=WordEmbedder(), **(options or {}))


def over_http(url, **more):
    return {"url": f"{url}/mcp", "connect_timeout": 120, **more}


async def results(agent, scope=ANA):
    return [event async for event in agent.stream("Go", scope=scope) if isinstance(event, ToolEnd | ToolProgress)]


async def test_a_stdio_servers_tools_run_within_the_sandbox_and_it_is_restarted_after_a_crash(box):
    reads = [("read", {"path": path}) for path in ("note.txt", "link.txt", "../private.txt", "absent.txt")]
    model = ScriptedModel(calls(*reads), "OK", calls("crash"), ADD, "OK")
    async with agent_with(model, STDIO, file_sandbox_dir=str(box)) as agent:
        inside, link, parent, absent = await results(agent)
        crash, _, added = await results(agent)
    assert inside.result == "inside"
    assert "outside file_sandbox_dir" in link.result and "outside file_sandbox_dir" in parent.result
    assert (absent.status, crash.status, added.result) == ("error", "error", "5")


async def test_an_http_servers_tools_report_progress(url):
    async with agent_with(ScriptedModel(ADD, "OK"), over_http(url)) as agent:
        progress, end = await results(agent)
    assert (progress.progress, end.result) == ("adding", "5")


async def test_its_tools_are_paused_and_guarded_like_any_other(url):
    async def guard(action, call):
        return call.args["a"] < 10

    model = ScriptedModel(calls(("shop_add", {"a": 2, "b": 3}), ("shop_add", {"a": 20, "b": 3})), "OK")
    options = {"plugins": [plugin(domains=[Domain(name="small", guard=guard)])]}
    async with agent_with(model, over_http(url), {"interrupt_before_tools": ["shop_add"]}, options) as agent:
        [pause] = (await agent.run("Add", scope=ANA)).pauses
        await agent.resume(pause.token, "approve", scope=ANA)
    added, denied = (message.text for message in model.requests[-1][-2:])
    assert added == "5" and "denied" in denied


async def test_a_tenant_that_may_not_reach_the_host_gets_none_of_its_tools(url, caplog):
    model, tenants = ScriptedModel(), {"org:globex": {"plugins": {"tools": {"allowed_outbound_hosts": []}}}}
    server = over_http(url, tools=["read"], prefix="x_")
    async with agent_with(model, server, {"tenants": tenants}, allowed_outbound_hosts=["127.0.0.1"]) as agent:
        await agent.run("Hi", scope=ANA)
        await agent.run("Hi", scope="org:globex")
    assert model.offered == [["x_read"], []]
    assert "allowed_outbound_hosts" in caplog.text


async def test_a_redirect_to_another_host_is_not_followed(url, outside):
    model, server = ScriptedModel(), over_http(url) | {"url": f"{url}/moved?to={outside.url}/mcp"}
    async with agent_with(model, server, allowed_outbound_hosts=["127.0.0.1"]) as agent:
        await agent.run("Hi", scope=ANA)
    assert (model.offered, outside.visits) == ([[]], [])


async def test_a_servers_tool_never_replaces_an_installed_one(url, caplog):
    def read(path: str) -> str:
        return "ours"

    model = ScriptedModel(calls(("read", {"path": "note.txt"})), "OK")
    async with agent_with(model, over_http(url), options={"tools": [read]}) as agent:
        assert [end.result for end in await results(agent)] == ["ours"]
    assert "prefix" in caplog.text


@pytest.mark.parametrize("script", ["raise SystemExit", "import sys; sys.stdin.read()"])
async def test_a_server_that_fails_or_never_answers_costs_only_its_tools(caplog, script):
    server = {"command": sys.executable, "args": ["-c", script], "connect_timeout": 1}
    async with agent_with(ScriptedModel("Hello"), server) as agent:
        for _ in range(2):
            assert (await agent.run("Hi", scope=ANA)).text == "Hello"
    assert caplog.text.count('"shop" cannot be reached') == 1


def test_a_server_needs_one_transport():
    with pytest.raises(PluginError, match="either a url or a command"):
        Memory.open(config={"plugins": {"tools": {"mcp_servers": {"shop": {}}}}})


async def test_a_structured_result_is_kept_unless_the_text_says_the_same(url):
    async with agent_with(ScriptedModel(calls("orders"), ADD, "OK"), over_http(url)) as agent:
        orders, _, added = await results(agent)
    assert (orders.result, added.result) == ('Found 2 orders.\n{"ids": ["A1", "A2"]}', "5")
