"""What is particular to each library, and to each kind of memory."""

import asyncio
import json

import agents
import anthropic
import openai
import pydantic_ai
import pytest
from pydantic import BaseModel
from tests import service
from tests.plugins.adapters.agents_of import CLAUDE, Claude, PydanticAi, client, refund
from tests.plugins.providers.fake_server import Answer

import dormio_client.blocking
from dormio import ConfigError, Query, StoreError, blocking
from dormio_adapters import recent, with_memory
from dormio_client import RemoteMemory
from dormio_server import mint

ANA, BO = "user:ana", "user:bo"
CLAIM = "I have refunded your order."
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Refund an order."}}]


class Note(BaseModel):
    text: str


def asking(text, **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


async def stored(memory, scope=ANA):
    return [record.text for record in await memory.find(scope, Query(kinds=("message",))) if record.text]


@pytest.fixture
def plain(server):
    return client(openai.AsyncOpenAI, f"{server.url}/v1")


@pytest.fixture(autouse=True)
def no_tracing():
    agents.set_tracing_disabled(True)


async def test_a_twin_keeps_its_class_and_scope_and_leaves_the_client_alone(plain, server, memory):
    await memory.remember(ANA, "Has a boat called Petrel")
    ana = with_memory(plain, memory, scope=ANA)
    assert isinstance(ana, openai.AsyncOpenAI)
    for each in (ana.with_options(timeout=99), plain, with_memory(ana, memory, scope=BO)):
        await each.chat.completions.create(**asking("What is my boat called?"))
    assert ["Petrel" in json.dumps(body) for body in server.bodies] == [True, False, False]
    await ana.embeddings.create(model="m", input=["boat"], encoding_format="float")
    assert server.bodies[-1]["input"] == ["boat"]


async def test_a_blocking_memory_serves_blocking_and_async_clients(plain, server, parts):
    with blocking.Memory.open(**parts) as memory:
        sync = with_memory(client(openai.OpenAI, f"{server.url}/v1"), memory, scope=ANA)
        sync.chat.completions.create(**asking("My boat is called Petrel."))
        await with_memory(plain, memory, scope=ANA).responses.create(model="m", input="What is my boat called?")
    assert "Petrel" in json.dumps(server.bodies[1])


@pytest.mark.parametrize("kind", [RemoteMemory, dormio_client.blocking.RemoteMemory])
async def test_a_remote_memory_briefs_checks_and_learns_and_may_go_down(plain, server, parts, kind):
    server.play(Answer("Noted."), Answer(CLAIM))
    async with service.serving(parts, model=None) as running:
        errors, remote = [], kind(running.url, mint(service.SECRET, ANA), retries=0)
        ask = with_memory(plain, remote, scope=ANA, check="refuse", on_error=errors.append).chat.completions.create
        await ask(**asking("My order is a blue kettle."))
        refused = await ask(**asking("Refund my order", tools=TOOLS))
        assert refused.choices[0].message.content.startswith("I can't confirm")
        assert "blue kettle" in json.dumps(server.bodies[1]) and not errors
        assert await stored(running.agent.memory) == ["My order is a blue kettle.", "Noted.", "Refund my order"]
    assert (await ask(**asking("Refund my order"))).choices[0].message.content == CLAIM
    assert {type(error) for error in errors} == {StoreError}


async def test_what_can_never_work_is_an_error_and_not_a_memory_that_is_down(plain, server, memory):
    sync = with_memory(client(openai.OpenAI, f"{server.url}/v1"), memory, scope=ANA)
    with pytest.raises(ConfigError, match=r"dormio\.blocking\.Memory"):
        sync.chat.completions.create(**asking("Hi"))
    wrong = [("a client", memory, "not str"), (plain, "memory.db", "must be a Memory"), (plain.chat, memory, "itself")]
    for target, given, fault in [*wrong, (agents.Agent("clerk"), memory, "wrap the runner")]:
        with pytest.raises(ConfigError, match=fault):
            with_memory(target, given, scope=ANA)
    assert not server.bodies


async def test_saying_the_same_again_later_counts_as_new(plain, memory):
    for city in ("Oslo", "Rome", "Oslo"):
        await with_memory(plain, memory, scope=ANA).chat.completions.create(**asking(f"I live in {city}."))
    assert [record.text for record in await memory.find(ANA, Query(kinds=("fact",)))] == ["Lives in Oslo"]


async def test_images_pass_and_are_not_kept_and_remember_false_keeps_nothing(plain, server, memory):
    await memory.remember(ANA, "Has a boat called Petrel")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    content = [{"type": "text", "text": "Is this my boat?"}, image]
    for remember in (False, True):
        await with_memory(plain, memory, scope=ANA, remember=remember).chat.completions.create(**asking(iter(content)))
        assert server.bodies[-1]["messages"][-1]["content"][-2:] == content and "Petrel" in str(server.bodies[-1])
    assert await stored(memory) == ["Is this my boat?\n[image]", "Hello there."]


async def test_a_structured_or_raw_reply_is_checked_but_not_replaced(plain, server, memory):
    found = []
    completions = with_memory(plain, memory, scope=ANA, check="refuse", on_findings=found.append).chat.completions
    server.play(Answer(CLAIM), Answer(json.dumps({"text": CLAIM})))
    raw = await completions.with_raw_response.create(**asking("Refund my order", tools=TOOLS))
    assert (raw.parse().choices[0].message.content, len(found)) == (CLAIM, 1)
    parsed = await completions.parse(**asking("Refund my order"), response_format=Note)
    assert parsed.choices[0].message.parsed == Note(text=CLAIM)


async def test_a_reader_that_stops_at_the_last_chunk_loses_nothing(plain, memory):
    stream = await with_memory(plain, memory, scope=ANA).chat.completions.create(**asking("Hi"), stream=True)
    async with stream:
        async for chunk in stream:
            if chunk.choices[0].finish_reason:
                break
    assert await stored(memory) == ["Hi", "Hello there."]


async def test_anthropics_tool_runner_has_the_memory(server, memory):
    await memory.remember(ANA, "Pays for every order with a blue card")
    server.play(Answer(tool="refund", arguments={"order": "A1"}, reasoning="Hm."), Answer(CLAIM))
    claude = with_memory(client(anthropic.Anthropic, server.url), memory, scope=ANA, check="refuse")
    request = asking("Refund my order A1", model=CLAUDE, max_tokens=99, tools=[anthropic.beta_tool(refund)])
    done = await asyncio.to_thread(lambda: claude.beta.messages.tool_runner(**request).until_done())
    assert done.content[-1].text == CLAIM
    assert "blue card" in json.dumps(server.bodies[0])
    assert await stored(memory) == ["Refund my order A1", "Refunded.", CLAIM]


async def test_a_tool_loop_that_goes_on_in_another_process_is_accepted_and_stored_once(server, memory, monkeypatch):
    monkeypatch.setattr(recent, "MAX_ENTRIES", 0)
    server.play(Answer(tool="refund", arguments={"order": "A1"}, reasoning="Hm."), Answer(CLAIM))
    assert await Claude(server.url, memory, {"scope": ANA}, False, False).ask("Refund my order A1") == CLAIM
    assert await stored(memory) == ["Refund my order A1", "Refunded.", CLAIM]


async def test_memory_follows_a_handoff_and_the_callers_hooks_and_session_still_apply(plain, server, memory):
    class Hooks(agents.RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            heard.append(to_agent.name)

        async def on_llm_end(self, context, agent, response):
            heard.append("answer")

    await memory.remember(ANA, "Has a boat called Petrel")
    heard, model, session = [], agents.OpenAIChatCompletionsModel("m", plain), agents.SQLiteSession("s7")
    desk = agents.Agent("desk", model=model, handoffs=[agents.Agent("boats", model=model)])
    server.play(Answer(tool="transfer_to_boats"), Answer("Petrel."))
    runner = with_memory(with_memory(agents.Runner, memory, scope=BO), memory, scope=ANA)
    await runner.run(desk, "What is my boat called?", hooks=Hooks(), session=session)
    assert ["called Petrel" in json.dumps(body) for body in server.bodies] == [True, True]
    assert heard == ["answer", "boats", "answer"] and "called Petrel" not in str(await session.get_items())
    assert {record.conversation for record in await memory.find(ANA, Query(kinds=("message",)))} == {"s7"}
    assert await stored(memory, BO) == []
    session.close()


async def test_pydantic_ais_feedback_to_the_model_is_not_the_users_word(server, memory):
    model = PydanticAi(server.url, memory, {}, False, False).model()
    agent = with_memory(pydantic_ai.Agent(model, output_type=pydantic_ai.PromptedOutput(Note)), memory, scope=ANA)
    server.play(Answer("No JSON."), Answer('{"text": "Hi"}'))
    assert (await agent.run("Greet me")).output == Note(text="Hi")
    assert [r.text for r in await memory.find(ANA, Query(kinds=("message",), sources=("user",)))] == ["Greet me"]
