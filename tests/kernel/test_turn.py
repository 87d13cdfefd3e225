import asyncio

import pytest
from langchain_core.messages import AIMessage

from dormio import Agent, Changes, ConfigError, InputError, ModelError, Query, Record, events
from dormio.testing import ScriptedModel, calls, plugin

ANA = "user:ana"


async def stock(item: str):
    """Count an item."""
    yield "counting"
    yield {"item": item, "left": 3}


class Log:
    name = "log"

    def __init__(self):
        self.events = []

    async def observe(self, event):
        self.events.append(event)


async def messages(agent):
    return [(r.source, r.text) for r in await agent.memory.find(ANA, Query(kinds=("message",)))]


@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_it_remembers_across_a_restart_with_one_model_call_a_turn(parts, context):
    model = ScriptedModel("Noted.")
    async with Agent(model, **parts, config={"context": context}) as agent:
        await agent.run("My boat is called Petrel.", scope=ANA, conversation="one")
    assert len(model.requests) == 1
    model = ScriptedModel("Petrel.")
    async with Agent(model, **parts) as agent:
        reply = await agent.run("What is my boat called?", scope=ANA, conversation="two")
    assert "Petrel" in model.prompt
    assert (reply.text, reply.status) == ("Petrel.", "done")


async def test_the_stream_is_typed_and_observers_also_get_the_exact_request(parts):
    model, log = ScriptedModel(calls(("stock", {"item": "jam"})), "Three jars."), Log()
    async with Agent(model, tools=[stock], plugins=[plugin(observers=[log])], **parts) as agent:
        streamed = [event async for event in agent.stream("I love jam. Any left?", scope=ANA)]
    kinds = list(dict.fromkeys(event.type for event in streamed))
    assert kinds == ["recalled", "usage", "tool_start", "tool_progress", "tool_end", "text", "remembered", "done"]
    assert [event for event in log.events if event.type in kinds] == streamed
    assert [list(e.messages) for e in log.events if isinstance(e, events.Request)] == model.requests
    assert streamed[-1].reply.output_tokens > 0


async def test_text_reasoning_and_raw_chunks_are_told_apart(parts):
    answer = AIMessage([{"type": "reasoning", "reasoning": "Pondering."}, {"type": "text", "text": "Yes."}])
    async with Agent(ScriptedModel(answer), **parts) as agent:
        assert [piece async for piece in agent.stream_text("Well?", scope=ANA)] == ["Yes."]
        streamed = [event async for event in agent.stream("Well?", scope=ANA, raw=True)]
        assert [event.text for event in streamed if isinstance(event, events.Reasoning)] == ["Pondering."]
        assert any(isinstance(event, events.RawChunk) for event in streamed)
        assert "Pondering" not in repr(await agent.memory.find(ANA))


async def test_a_broken_observer_never_breaks_a_turn(parts, caplog):
    class Broken(Log):
        async def observe(self, event):
            raise RuntimeError(repr(event))

    async with Agent(ScriptedModel("Quokka."), plugins=[plugin(observers=[Broken()])], **parts) as agent:
        assert (await agent.run("Hi", scope=ANA)).text == "Quokka."
    assert 'observer "log" failed' in caplog.text
    assert "Quokka" not in caplog.text


async def test_a_providers_failure_loses_neither_the_message_nor_the_conversation(parts):
    model = ScriptedModel("Hello.", RuntimeError("bad key sk-123"), "Oslo.")
    async with Agent(model, **parts) as agent:
        await agent.run("Hi there", scope=ANA)
        with pytest.raises(ModelError) as caught:
            await agent.run("I live in Oslo.", scope=ANA)
        assert "sk-123" not in str(caught.value)
        assert len(await agent.memory.history(ANA, "home_city")) == 1
        await agent.run("Where?", scope=ANA)
    assert [m.text for m in model.requests[-1][1:-1]] == ["Hi there", "Hello.", "I live in Oslo."]


async def test_a_failed_stream_ends_in_an_error_event(parts):
    async with Agent(ScriptedModel(RuntimeError()), **parts) as agent:
        assert [event.type async for event in agent.stream("Hi", scope=ANA)][-1] == "error"


async def test_a_model_that_never_stops_meets_the_step_limit(parts):
    model = ScriptedModel(lambda request: calls(("stock", {"item": "jam"})))
    async with Agent(model, tools=[stock], **parts, config={"max_steps": 3}) as agent:
        reply = await agent.run("Count", scope=ANA)
    assert (len(model.requests), reply.stopped) == (3, "step_limit")


async def test_automatic_recall_can_be_switched_off(parts):
    async with Agent(model := ScriptedModel(), **parts, config={"auto_recall": False}) as agent:
        await agent.memory.remember(ANA, "The boat is called Petrel")
        await agent.run("What is the boat called?", scope=ANA)
    assert "Petrel" not in model.prompt


async def test_without_automatic_remembering_the_conversation_goes_on_and_nothing_is_recalled(parts):
    async with Agent(model := ScriptedModel(), **parts, config={"auto_remember": False}) as agent:
        await agent.run("I live in Oslo.", scope=ANA)
        await agent.run("Where?", scope=ANA)
        assert "I live in Oslo." in model.prompt
        assert await agent.memory.recall(ANA, "live in Oslo") == []


async def test_slow_work_runs_behind_the_reply_and_is_there_for_the_next_turn(parts):
    replied = asyncio.Event()

    class Slow:
        name, slow = "slow", True

        async def extract(self, exchange):
            await replied.wait()
            return Changes(add=[Record(text="The boat is called Petrel")])

    async with Agent(model := ScriptedModel(), plugins=[plugin(extractors=[Slow()])], **parts) as agent:
        await agent.run("Hi", scope=ANA)
        asyncio.get_running_loop().call_later(0.05, replied.set)
        await agent.run("What is the boat called?", scope=ANA, conversation="other")
    assert "Petrel" in model.prompt


async def test_turns_sent_at_once_to_two_replicas_are_all_kept_and_never_interleave(parts):
    model = ScriptedModel(lambda request: f"Echo {request[-1].text[-1]}")
    async with Agent(model, **parts) as one, Agent(model, **parts) as other:
        await asyncio.gather(*((one, other)[n % 2].run(f"Say {n}", scope=ANA) for n in range(6)))
        kept = [text for _, text in await messages(one)]
    assert [text.replace("Say", "Echo") for text in kept[::2]] == kept[1::2]
    assert sorted(kept[::2]) == [f"Say {n}" for n in range(6)]
    assert kept.index("Say 0") < kept.index("Say 2") < kept.index("Say 4")


async def test_old_turns_make_way_for_the_budget_whole(parts):
    model = ScriptedModel(
        lambda request: "Done." if request[-1].type == "tool" else calls(("stock", {"item": "jam " * 150}))
    )
    async with Agent(model, tools=[stock], **parts, config={"max_prompt_tokens": 2500, "auto_recall": False}) as agent:
        for n in range(8):
            await agent.run(f"Count {n}", scope=ANA)
    kinds = [message.type for message in model.requests[-1][1:-3]]
    assert 0 < len(kinds) < 28
    assert kinds == ["human", "ai", "tool", "ai"] * (len(kinds) // 4)
    assert "Count 6" in model.prompt


async def test_an_empty_message_and_a_missing_model_are_named(parts):
    async with Agent(**parts) as agent:
        with pytest.raises(InputError, match="not empty"):
            await agent.run(" ", scope=ANA)
        with pytest.raises(ConfigError, match="no chat model"):
            await agent.run("Hi", scope=ANA)
