import asyncio

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from pydantic import BaseModel
from tests.plugins.providers.agents import MODELS, agent_for
from tests.plugins.providers.fake_server import Answer

from dormio import Agent, ModelError, Query, events
from dormio.testing import ScriptedModel

ANA = "user:ana"
STREAM_ARGUMENTS = ["anthropic", "openai", "deepseek"]


class Verdict(BaseModel):
    ok: bool


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def refund(amount: int = 999) -> str:
        paid.append(amount)
        return "refunded"

    return refund


@pytest.mark.parametrize("provider", MODELS)
async def test_a_call_cut_off_at_the_output_limit_never_runs_and_the_user_is_told(provider, server, refund, paid):
    arguments = '{"amount": 12' if provider in STREAM_ARGUMENTS else {"amount": 12}
    server.play(Answer("One moment.", "refund", arguments=arguments, stop="length"), Answer("Hello."))
    async with agent_for(provider, server.url, [refund]) as agent:
        *stream, done = [event async for event in agent.stream("Refund 1250", scope=ANA)]
        assert (await agent.run("Hello?", scope=ANA)).stopped is None
    assert (paid, done.reply.stopped) == ([], "length")
    assert done.reply.text == "".join(event.text for event in stream if isinstance(event, events.Text))
    assert done.reply.text.startswith("One moment.") and "cut off" in done.reply.text


@pytest.mark.parametrize("provider", STREAM_ARGUMENTS)
@pytest.mark.parametrize(("arguments", "stop"), [('{"amount": 12', "dropped"), ("", "dropped"), ('{"amount": 1', None)])
async def test_a_call_cut_off_with_no_word_of_it_is_asked_for_again(provider, server, refund, paid, arguments, stop):
    again = Answer(tool="refund", arguments={"amount": 1250})
    server.play(Answer(tool="refund", arguments=arguments, stop=stop), again, Answer("Done."))
    async with agent_for(provider, server.url, [refund]) as agent:
        assert (await agent.run("Refund 1250", scope=ANA)).text == "Done."
    assert paid == [1250]


@pytest.mark.parametrize("provider", STREAM_ARGUMENTS)
async def test_a_finished_call_may_have_no_arguments(provider, server, refund, paid):
    server.play(Answer(tool="refund", arguments=""), Answer("Done."))
    async with agent_for(provider, server.url, [refund]) as agent:
        await agent.run("Refund it all", scope=ANA)
    assert paid == [999]


@pytest.mark.parametrize("provider", MODELS)
async def test_a_reply_that_was_cut_off_keeps_its_text_and_says_so(provider, server):
    server.play(Answer("The steps are: first", stop="length"))
    async with agent_for(provider, server.url) as agent:
        reply = await agent.run("Steps?", scope=ANA)
    assert (reply.text, reply.stopped) == ("The steps are: first", "length")


@pytest.mark.parametrize(
    ("provider", "stop", "stopped"),
    [
        ("openai", "length", "length"),
        ("openai", "refusal", "model_refusal"),
        ("openai", "filter", "content_filter"),
        ("anthropic", "refusal", "model_refusal"),
        ("gemini", "filter", "content_filter"),
        ("gemini", "refusal", "content_filter"),
    ],
)
async def test_an_answer_with_no_text_gets_a_notice_that_is_never_recalled(provider, server, stop, stopped):
    server.play(Answer(stop=stop))
    async with agent_for(provider, server.url) as agent:
        reply = await agent.run("Hello", scope=ANA)
        [notice] = await agent.memory.find(ANA, Query(sources=("assistant",)))
    assert (reply.stopped, reply.text, notice.searchable) == (stopped, notice.text, False)


@pytest.mark.parametrize("provider", MODELS)
async def test_a_structured_call_works(provider, server):
    server.play(Answer('{"ok": true}', reasoning="It is."))
    async with agent_for(provider, server.url) as agent:
        assert await agent.memory.host("history").ask_for(Verdict, ANA, "Is it?", purpose="test") == Verdict(ok=True)


async def test_a_claude_that_predates_json_schemas_is_still_made_to_call_a_tool(server):
    server.play(Answer(tool="Verdict", arguments={"ok": True}))
    async with agent_for("anthropic:claude-3-7-sonnet-latest", server.url) as agent:
        assert (await agent.memory.host("history").ask_for(Verdict, ANA, "Is it?", purpose="test")).ok
    assert server.bodies[0]["tool_choice"]["name"] == "Verdict"


@pytest.mark.parametrize("provider", ["anthropic", "deepseek"])
async def test_the_llm_extractor_files_what_the_model_found(provider, server):
    server.play(Answer("Noted."), Answer('{"memories": [{"text": "Keeps bees on the roof"}]}'))
    async with agent_for(provider, server.url, config={"enable": ["llm"]}) as agent:
        await agent.run("The bees on my roof are thriving", scope=ANA)
        await agent.memory.flush()
        assert "Keeps bees on the roof" in [r.text for r in await agent.memory.find(ANA, Query(kinds=("fact",)))]


async def test_a_structured_answer_that_was_cut_off_is_not_repaired(server):
    server.play(Answer('{"ok": true', stop="length"))
    async with agent_for("anthropic", server.url) as agent:
        with pytest.raises(ModelError, match="cut off"):
            await agent.memory.host("history").ask_for(Verdict, ANA, "Is it?", purpose="test")


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize(("status", "retryable"), [(400, False), (429, True), (503, True)])
async def test_a_failure_says_whether_to_try_again(provider, server, status, retryable):
    server.play(Answer(status=status))
    async with agent_for(provider, server.url) as agent:
        with pytest.raises(ModelError) as failure:
            await agent.run("Hi", scope=ANA)
    assert (failure.value.status, failure.value.retryable) == (status, retryable)


@pytest.mark.parametrize(("limit", "config"), [("model_timeout", {"model_timeout": 0.05}), ("500,000 characters", {})])
async def test_a_hung_or_endless_model_is_stopped(limit, config):
    class Endless(ScriptedModel):
        async def _astream(self, *arguments, **options):
            while True:
                await asyncio.sleep(60 if config else 0)
                yield ChatGenerationChunk(message=AIMessageChunk("and so on " * 1000))

    async with Agent(Endless(), embedder="off", config=config) as agent:
        with pytest.raises(ModelError, match=limit):
            await agent.run("Hi", scope=ANA)
