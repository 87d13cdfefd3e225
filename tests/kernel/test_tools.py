import asyncio
import sys
import time
from functools import partial
from typing import Annotated

import pytest
from langchain_core import tools as langchain
from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from dormio import Agent, Domain, InputError, Middleware, PluginError, Scope, ToolCall, conform, tool
from dormio.events import ToolEnd, ToolProgress
from dormio.testing import ScriptedModel, calls, plugin

ANA = "org:acme/user:ana"


async def events_of(parts, call, *, role=None, **options):
    model = ScriptedModel(call, "Finished.")
    async with Agent(model, **parts, **options) as agent:
        return model, [event async for event in agent.stream("Go", scope=ANA, role=role)]


async def result_of(parts, function, args=None, **options):
    """The tool's result, once it is known to be what the model was told."""
    made = tool(function)
    model, events = await events_of(parts, calls((made.name, args or {})), tools=[made], **options)
    [end] = [event for event in events if isinstance(event, ToolEnd)]
    assert model.requests[-1][-1].text == end.result
    return end


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


async def test_a_plain_function_is_a_tool(parts):
    assert (await result_of(parts, add, {"a": 2, "b": 3})).result == "5"
    assert tool(add).description == "Add two numbers."
    assert tool(add).parameters["required"] == ["a"]


async def test_a_partial_hides_the_arguments_that_it_binds(parts):
    assert list(tool(partial(add, b=10)).parameters["properties"]) == ["a"]
    assert (await result_of(parts, partial(add, b=10), {"a": 2})).result == "12"


async def test_an_argument_arrives_as_its_annotated_type(parts):
    class Address(BaseModel):
        city: str

    def ship(to: Address) -> str:
        return to.city

    assert (await result_of(parts, ship, {"to": {"city": "Oslo"}})).result == "Oslo"


async def test_langchain_tools_of_each_kind_work(parts):
    assert (await result_of(parts, langchain.tool(add), {"a": 2, "b": 3})).result == "5"
    single = langchain.Tool("shout", str.upper, "Shout a text.")
    [argument] = tool(single).parameters["properties"]
    assert (await result_of(parts, single, {argument: "hi"})).result == "HI"


def plain_whoami(scope: Scope) -> str:
    return scope


@langchain.tool
def injected_whoami(scope: Annotated[Scope, langchain.InjectedToolArg]) -> str:
    """Say whose turn this is."""
    return scope


@langchain.tool
def configured_whoami(config: RunnableConfig) -> str:
    """Say whose turn this is."""
    return config["configurable"]["scope"]


@pytest.mark.parametrize("whoami", [plain_whoami, injected_whoami, configured_whoami])
async def test_a_tool_is_handed_the_scope_which_the_model_can_neither_see_nor_set(parts, whoami):
    assert not tool(whoami).parameters["properties"]
    assert (await result_of(parts, whoami)).result == ANA
    assert "user:bob" not in (await result_of(parts, whoami, {"scope": "user:bob"})).result


async def test_an_async_generator_streams_progress_and_its_last_item_is_the_result(parts):
    async def export():
        yield "halfway"
        yield {"rows": 2}

    model, events = await events_of(parts, calls("export"), tools=[export])
    assert next(event.progress for event in events if isinstance(event, ToolProgress)) == "halfway"
    assert model.requests[-1][-1].text == '{"rows":2}'


def breaks():
    raise ValueError("no such order")


def exits():
    sys.exit("bad usage")


async def awaits_a_cancelled_task():
    task = asyncio.create_task(asyncio.sleep(5))
    task.cancel()
    await task


@pytest.mark.parametrize(
    ("function", "args", "told"),
    [
        (breaks, {}, "no such order"),
        (exits, {}, "bad usage"),
        (awaits_a_cancelled_task, {}, "CancelledError"),
        (add, {"a": "many"}, "integer"),
        (add, {}, "required"),
    ],
)
async def test_an_error_goes_back_to_the_model(parts, function, args, told):
    end = await result_of(parts, function, args)
    assert end.status == "error"
    assert told in end.result


async def test_a_time_out_goes_back_to_the_model(parts):
    async def slow():
        await asyncio.sleep(30)

    assert "timed out" in (await result_of(parts, slow, config={"tool_timeout": 0.05})).result


async def test_a_huge_result_is_cut(parts):
    end = await result_of(parts, tool(lambda: "word " * 500_000, name="dump"), config={"max_result_tokens": 50})
    assert len(end.result) < 500
    assert "2,500,000 characters" in end.result


@pytest.mark.parametrize(("role", "allowed"), [("admin", True), ("guest", False), (None, False)])
async def test_only_its_roles_see_or_run_a_tool(parts, role, allowed):
    ran = []
    purge = tool(lambda: ran.append(1), name="purge", roles=["admin"])
    model, _ = await events_of(parts, calls("purge"), tools=[purge], role=role)
    assert ("purge" in model.offered[0]) == bool(ran) == allowed


def test_a_misspelt_option_is_refused():
    with pytest.raises(PluginError, match='did you mean "read_only"'):
        tool(add, readonly=True)


async def allows(action, call):
    return True


async def refuses(action, call):
    return False


async def is_truthy(action, call):
    return "yes"


async def forgets_to_answer(action, call):
    pass


async def raises(action, call):
    raise RuntimeError


async def hangs(action, call):
    await asyncio.sleep(30)


async def ignores_its_time_out(action, call):
    try:
        await asyncio.sleep(30)
    except asyncio.CancelledError:
        return True


async def blocks_the_loop(action, call):
    time.sleep(0.3)
    return True


def is_plain_and_slow(action, call):
    time.sleep(0.3)
    return True


async def is_cancelled(action, call):
    raise asyncio.CancelledError


DENYING = [
    refuses,
    is_truthy,
    forgets_to_answer,
    raises,
    hangs,
    ignores_its_time_out,
    blocks_the_loop,
    is_plain_and_slow,
    is_cancelled,
]


@pytest.mark.parametrize("guard", DENYING)
async def test_one_guard_that_does_not_say_true_in_time_denies(parts, guard):
    ran, model = [], ScriptedModel(calls("pay"), "I could not.")
    domains = [Domain(name="easy", guard=allows), Domain(name="strict", guard=guard)]
    options = {"tools": [tool(lambda: ran.append(1), name="pay")], "plugins": [plugin(domains=domains)]}
    async with Agent(model, **parts, **options, config={"guard_timeout": 0.2}) as agent:
        await agent.run("Pay", scope=ANA)
        assert await agent.validate_action("pay", {}, scope=ANA) is False
    assert not ran
    assert "denied" in model.requests[-1][-1].text
    assert "strict" in model.requests[-1][-1].text


async def test_a_guard_judges_the_arguments_that_the_tool_gets_and_cannot_change_them(parts):
    seen = []

    class Doubles(Middleware):
        name = "doubles"

        async def tool_call(self, call, proceed):
            call.args["a"] *= 2
            return await proceed(call)

    async def guard(action: str, call: ToolCall):
        seen.append((action, dict(call.args), call.scope))
        call.args["a"] = 0
        return True

    both = plugin(domains=[Domain(name="shop", guard=guard)], middleware=[Doubles()])
    assert (await result_of(parts, add, {"a": "20"}, plugins=[both])).result == "41"
    assert seen == [("add", {"a": 40, "b": 1}, ANA)]


async def test_a_guard_sees_the_defaults_of_arguments_that_were_left_out(parts):
    def refund(amount: int = 1000, note: str | None = None) -> str:
        return "refunded"

    async def guard(action, call):
        return call.args.get("amount", 0) <= 100 and call.args.get("note", "") == ""

    options = {"tools": [refund], "plugins": [plugin(domains=[Domain(name="shop", guard=guard)])]}
    async with Agent(ScriptedModel(calls("refund"), "No."), **parts, **options) as agent:
        assert not await agent.validate_action("refund", {}, scope=ANA)
        assert await agent.validate_action("refund", {"amount": 5}, scope=ANA)
        assert [e.status async for e in agent.stream("Go", scope=ANA) if isinstance(e, ToolEnd)] == ["denied"]


def test_one_long_stall_does_not_count_against_a_schema_check():
    class Stalls(int):
        def __lt__(self, other):
            end = time.thread_time() + 1.1
            while time.thread_time() < end:
                pass
            return False

    with pytest.raises(InputError, match="breaks the rule: maximum"):
        conform({"minimum": 0, "maximum": 1}, Stalls(2))
