"""What must be the same, or be sent back, from one request to the next. The server refuses what a provider would."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import anthropic
import pytest
from langchain_deepseek import ChatDeepSeek
from tests.plugins.providers.agents import agent_for
from tests.plugins.providers.fake_server import Answer

from dormio import Agent, ModelError, tool

ORG, ANA = "org:acme", "org:acme/user:ana"
REFUND = Answer(tool="refund", reasoning="She banks with Zanzibar Mutual.")
ASKS_FIRST = {"interrupt_before_tools": ["refund"]}


def refund() -> str:
    """Refund the order."""
    return "refunded"


def report() -> str:
    """A long report."""
    return "word " * 6000


def thoughts(body):
    return json.dumps(body["messages"]).count('"signature"')


def on_disk():
    return b"".join(path.read_bytes() for path in Path().glob("default.db*"))


def test_the_server_refuses_thinking_whose_prefix_has_changed(server):
    server.play(Answer("Hi.", reasoning="A greeting."))
    client, asked = anthropic.Anthropic(base_url=server.url, api_key="k"), {"role": "user", "content": "Hi"}

    def send(system, *messages):
        return client.messages.create(model="claude-opus-5-6", max_tokens=9, system=system, messages=messages)

    said = {"role": "assistant", "content": send("10:00", asked).to_dict()["content"]}
    send("10:00", asked, said, asked)
    with pytest.raises(anthropic.BadRequestError):
        send("10:01", asked, said, asked)
    assert server.broken_rules.pop() == "a thinking block is bound to a different conversation"


@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_a_turn_resumed_later_and_elsewhere_has_the_same_prompt_and_keeps_its_thinking(server, context):
    server.play(Answer("Hello."), REFUND, REFUND, Answer("Done."))
    config, now = ASKS_FIRST | {"context": context}, datetime.now(UTC)
    async with agent_for("anthropic", server.url, [refund], config=config) as agent:
        await agent.memory.remember(ANA, "Refunds go to Zanzibar Mutual")
        await agent.run("Hi", scope=ANA)
        first = reply = await agent.run("I live in Oslo. Do refunds go to Zanzibar Mutual?", scope=ANA)
    for hours in (1, 2):
        later = (now + timedelta(hours=hours)).replace
        async with agent_for("anthropic", server.url, [refund], config=config, clock=later) as agent:
            await agent.memory.remember(ANA, f"Wants refund {hours} in Oslo")
            reply = await agent.resume(reply.pauses[0].token, "approve", scope=ANA)
    assert (reply.text, thoughts(server.bodies[-1])) == ("Done.", 2)
    assert reply.recalled == first.recalled != ()


@pytest.mark.parametrize("owner", [ANA, ORG])
async def test_forgetting_reaches_a_paused_prompt_and_its_thinking_and_the_turn_still_resumes(server, owner):
    server.play(REFUND, Answer("Done."))
    async with agent_for("anthropic", server.url, [refund], config=ASKS_FIRST) as agent:
        fact = await agent.memory.remember(owner, "Refunds go to Zanzibar Mutual")
        [pause] = (await agent.run("Refund me", scope=ANA)).pauses
        await agent.memory.forget(owner, fact.id)
        assert b"Zanzibar" not in on_disk()
        assert (await agent.resume(pause.token, "approve", scope=ANA)).text == "Done."
    assert ["Zanzibar" in json.dumps(body) for body in server.bodies] == [True, False]


async def test_a_prompt_that_shows_what_was_forgotten_during_its_turn_is_not_saved(server):
    async def drop() -> str:
        await agent.memory.forget(ORG, fact.id)
        return "dropped"

    server.play(Answer(tool="drop"), REFUND)
    async with agent_for("anthropic", server.url, [refund, drop], config=ASKS_FIRST) as agent:
        fact = await agent.memory.remember(ORG, "Refunds go to Zanzibar Mutual")
        assert (await agent.run("Refund me", scope=ANA)).status == "paused"
        assert b"Zanzibar" not in on_disk()


async def test_erasing_reaches_a_paused_prompt(server):
    server.play(REFUND)
    async with agent_for("anthropic", server.url, [refund], config=ASKS_FIRST) as agent:
        await agent.run("Refund me", scope=ANA)
        assert b"Zanzibar" in on_disk()
        await agent.memory.erase(ORG)
        assert b"Zanzibar" not in on_disk()


@pytest.mark.parametrize(("model", "kept"), [("claude-sonnet-5-6", 0), ("claude-sonnet-4-6", 1)])
async def test_new_instructions_reach_a_paused_turn_at_the_cost_of_thinking_that_is_bound(server, model, kept):
    server.play(REFUND, Answer("Done."))
    async with agent_for(f"anthropic:{model}", server.url, [refund], config=ASKS_FIRST) as agent:
        [pause] = (await agent.run("Refund me", scope=ANA)).pauses
    config = ASKS_FIRST | {"instructions": "Be curt."}
    async with agent_for(f"anthropic:{model}", server.url, [refund], config=config) as agent:
        await agent.resume(pause.token, "approve", scope=ANA)
    assert "Be curt." in json.dumps(server.bodies[-1]["system"])
    assert thoughts(server.bodies[-1]) == kept


async def test_routing_that_changes_the_tools_drops_the_thinking(server):
    names = ["get_weather", "send_email", "book_flight", "cancel_flight", "find_hotel", "list_bills", "pay_invoice"]
    tools = [tool(lambda: "ok", name=name, description=name.replace("_", " ")) for name in names]
    server.play(Answer(tool="find_tools", arguments={"query": " ".join(names)}, reasoning="Hm."), Answer("Done."))
    async with agent_for("anthropic", server.url, tools, config={"plugins": {"routing": {"mode": "enforce"}}}) as agent:
        assert (await agent.run("What is the weather?", scope=ANA)).text == "Done."
    assert server.bodies[0]["tools"] != server.bodies[1]["tools"]


async def test_results_that_push_old_turns_out_drop_only_the_thinking_from_before(server):
    async with agent_for("anthropic", server.url, [report, refund], config={"max_prompt_tokens": 6000}) as agent:
        server.play(Answer("An answer. " * 200))
        for number in range(4):
            await agent.run(f"Question {number}", scope=ANA)
        server.play(REFUND, Answer(tool="report", reasoning="Hm."), REFUND, Answer("Done."))
        await agent.run("Get the report", scope=ANA)
    assert list(map(thoughts, server.bodies[-3:])) == [1, 0, 1]


def reasoning_sent(body):
    return [message["reasoning_content"] for message in body["messages"] if message["role"] == "assistant"]


async def test_deepseek_gets_a_tool_turns_reasoning_in_later_turns_until_something_is_forgotten(server):
    server.play(REFUND, Answer("Done.", reasoning="It went through."), Answer("Bye.", reasoning="Chat."))
    async with agent_for("deepseek", server.url, [refund]) as agent:
        fact = await agent.memory.remember(ANA, "Banks with Zanzibar Mutual")
        await agent.run("Refund me", scope=ANA)
    own = ChatDeepSeek(model="deepseek-v4-pro", api_base=server.url, api_key="k")
    async with Agent(own, tools=[refund], embedder="off") as agent:
        await agent.run("Thanks", scope=ANA)
        await agent.memory.forget(ANA, fact.id)
        await agent.run("Bye", scope=ANA)
        assert b"Zanzibar" not in on_disk()
    sent = [[REFUND.reasoning], [REFUND.reasoning, "It went through."], ["", "", ""]]
    assert list(map(reasoning_sent, server.bodies[1:])) == sent


async def test_a_secret_in_deepseeks_reasoning_is_not_stored(server):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
    server.play(Answer(tool="refund", reasoning=f"Her token is {secret}"), Answer("Done."))
    async with agent_for("deepseek", server.url, [refund]) as agent:
        await agent.run("Refund me", scope=ANA)
        assert b"Her token is" in on_disk() and secret.encode() not in on_disk()


@pytest.mark.parametrize(
    ("config", "options", "window"),
    [({}, {}, 20_480), ({"max_prompt_tokens": 4000}, {}, 8192), ({}, {"num_ctx": 4096}, 4096)],
)
async def test_ollamas_window_follows_the_budget_and_a_long_turn_stays_inside_it(server, config, options, window):
    server.play(Answer("Hello."), *[Answer(tool="report")] * 6, Answer("Done."))
    async with agent_for("ollama", server.url, [report], config=config, **options) as agent:
        await agent.run("Hi", scope=ANA)
        assert (await agent.run("Read it all", scope=ANA)).text == "Done."
    assert {body["options"]["num_ctx"] for body in server.bodies} == {window}
    assert [message["role"] for message in server.bodies[-1]["messages"]].count("tool") == 6


async def test_a_message_too_long_for_ollamas_window_widens_it_unless_it_was_set(server):
    async with agent_for("ollama", server.url) as agent:
        await agent.run("word " * 25_000, scope=ANA)
    async with agent_for("ollama", server.url, num_ctx=8192) as agent:
        with pytest.raises(ModelError, match="num_ctx is 8,192"):
            await agent.run("word " * 25_000, scope=ANA)
    assert len(server.bodies) == 1
