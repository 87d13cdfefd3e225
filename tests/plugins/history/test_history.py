from datetime import UTC, datetime, timedelta

from dormio import Agent, Query
from dormio.testing import ScriptedModel, calls
from dormio.text import count_tokens

ANA = "org:acme/user:ana"
SUMMARIES = Query(kinds=("summary",))


def short(summary="extractive", **config):
    return {"plugins": {"history": {"max_turns": 4, "summary": summary}}, "auto_recall": False, **config}


async def chatter(agent, turns):
    for index in range(turns):
        await agent.run(f"Filler {index}.", scope=ANA)


def weather() -> str:
    """Today's weather."""
    return "Sleet"


async def test_history_outlasts_a_restart_and_holds_only_this_scopes_conversation(parts):
    model = ScriptedModel()
    async with Agent(model, config=short(), **parts) as agent:
        for scope, conversation in ((ANA, "default"), (ANA, "other"), ("org:acme", "default"), ("user:bo", "default")):
            await agent.run(f"{scope} {conversation}", scope=scope, conversation=conversation)
    async with Agent(model, config=short(), **parts) as agent:
        await agent.run("Next", scope=ANA)
    assert [message.text for message in model.requests[-1][1:-1]] == [f"{ANA} default", "OK."]


async def test_the_window_moves_in_steps_so_that_the_prefix_holds_with_or_without_a_summary(parts):
    for summary in ("off", "extractive"):
        model = ScriptedModel()
        async with Agent(model, config=short(summary), **parts) as agent:
            await chatter(agent, 9)
            assert len(await agent.memory.find(ANA, SUMMARIES)) == (summary != "off")
            await agent.memory.erase(ANA)
        assert [len(request) // 2 - 1 for request in model.requests] == [0, 1, 2, 3, 4, 2, 3, 4, 2]
        assert model.requests[7][:5] == model.requests[5][:5]
        assert ("Filler 0" in model.prompt) == (summary != "off")


async def test_trimming_and_resuming_keep_each_call_with_its_result_once(parts):
    model = ScriptedModel(lambda request: "Cold." if request[-1].type == "tool" else calls("weather"))
    async with Agent(model, tools=[weather], config=short(interrupt_before_tools=["weather"]), **parts) as agent:
        for index in range(7):
            paused = await agent.run(f"Weather {index}?", scope=ANA)
            await agent.resume(paused.pauses[0].token, "approve", scope=ANA)
    assert [message.type for message in model.requests[-1][1:]] == (["human", "ai", "tool", "ai"] * 4)[:-1]
    assert model.prompt.count("Weather 6?") == 1


async def test_an_llm_summary_is_one_call_behind_the_reply_and_falls_back_when_it_fails(parts):
    written = iter(["They talked of filler.", None])

    def answer(request):
        if request[0].text.startswith("Summarise"):
            return next(written) or 1 / 0
        return "OK."

    model = ScriptedModel(answer)
    async with Agent(model, config=short("llm"), **parts) as agent:
        await chatter(agent, 6)
        assert ("They talked of filler." in model.prompt, len(model.requests)) == (True, 7)
        await chatter(agent, 3)
        assert "user: Filler 0." in model.prompt


async def test_a_summary_is_rebuilt_when_it_expires_and_without_what_was_forgotten_or_replaced(parts):
    model, now = ScriptedModel(), [datetime(2030, 1, 1, tzinfo=UTC)]
    async with Agent(model, config=short(), clock=lambda: now[0], **parts) as agent:
        for text in ("I live in Oslo.", "The gate squeaks.", "The shed is purple."):
            await agent.run(text, scope=ANA)
        await chatter(agent, 2)
        now[0] += timedelta(days=2)
        await chatter(agent, 1)
        assert all(word in model.prompt for word in ("Oslo", "gate", "shed"))

        await agent.run("I moved to Rome.", scope=ANA, conversation="other")
        await chatter(agent, 1)
        assert ("Oslo" in model.prompt, "gate" in model.prompt) == (False, True)

        gate = next(r for r in await agent.memory.find(ANA, Query(kinds=("message",))) if "gate" in r.text)
        await agent.memory.forget(ANA, gate.id)
        await chatter(agent, 1)
        assert ("gate" in model.prompt, "shed" in model.prompt) == (False, True)
        assert len(await agent.memory.find(ANA, SUMMARIES.replace(hidden=True, history=True))) == 1


async def test_a_huge_latest_turn_is_shortened_and_not_dropped(parts):
    model = ScriptedModel()
    async with Agent(model, config=short(max_prompt_tokens=2000), **parts) as agent:
        await agent.run("Read this. " + "word " * 5000, scope=ANA)
        await agent.run("Well?", scope=ANA)
    assert "Read this." in model.prompt
    assert count_tokens(model.prompt) <= 2000
