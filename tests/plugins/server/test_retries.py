"""Clients that leave or send again, and providers that stop short."""

import asyncio

import openai
import pytest
from langchain_core.messages import AIMessage
from tests.service import ANA, SECRET, sent_events, serving

from dormio import Query
from dormio.testing import ScriptedModel, calls
from dormio_server import mint

KEY = {"Idempotency-Key": "order-7"}
BODIES = {
    "/api/v1/chat": {"message": "Refund me"},
    "/api/v1/stream": {"message": "Refund me"},
    "/api/v1/agents/clerk/call": {"input": "Refund me", "conversation": "c"},
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "Refund me"}]},
}
CLERK = {"name": "clerk", "prompt": "Help.", "tools": ["refund"]}


def sdk(client):
    return openai.AsyncOpenAI(base_url=f"{client.url}/v1", api_key=mint(SECRET, ANA))


@pytest.mark.parametrize("path", BODIES)
async def test_a_client_that_gives_up_and_sends_again_to_another_replica_pays_once(parts, path):
    paid, started, go = [], asyncio.Event(), asyncio.Event()

    async def refund() -> str:
        started.set()
        await go.wait()
        paid.append(20)
        return "refunded"

    def script(request):
        return "Refunded." if request[-1].type == "tool" else calls("refund")

    async with serving(parts, script, tools=[refund]) as one, serving(parts, script, tools=[refund]) as two:
        await one.post("/agents", json=CLERK)
        first = asyncio.create_task(one.post(one.url + path, json=BODIES[path], headers=KEY))
        await started.wait()
        first.cancel()
        again = asyncio.create_task(two.post(two.url + path, json=BODIES[path], headers=KEY))
        go.set()
        assert "Refunded." in (await again).text
        assert "Refunded." in (await one.post(one.url + path, json=BODIES[path], headers=KEY)).text
        assert (await one.post("/chat", json={"message": "Something else"}, headers=KEY)).status_code == 422
        assert len(await one.agent.memory.find(ANA, Query(kinds=("message",), sources=("user",)))) == 1
    assert paid == [20]


@pytest.mark.parametrize("path", BODIES)
async def test_a_client_that_leaves_before_the_first_token_frees_its_conversation(parts, path):
    asked = asyncio.Event()

    class HangsOnce(ScriptedModel):
        async def _astream(self, *arguments, **options):
            if not asked.is_set():
                asked.set()
                await asyncio.Future()
            async for chunk in super()._astream(*arguments, **options):
                yield chunk

    async with serving(parts, model=HangsOnce("Back.")) as client:
        await client.post("/agents", json=CLERK | {"tools": []})
        first = asyncio.create_task(client.post(client.url + path, json=BODIES[path]))
        await asked.wait()
        first.cancel()
        assert "Back." in (await client.post(client.url + path, json=BODIES[path])).text


@pytest.mark.parametrize(("status", "passed_on", "calls_made"), [(400, 400, 1), (401, 502, 1), (503, 502, 3)])
async def test_an_openai_client_tries_again_only_where_that_may_help(parts, status, passed_on, calls_made):
    failure = RuntimeError()
    failure.status_code = status
    async with serving(parts, failure) as client:
        with pytest.raises(openai.APIStatusError) as refused:
            await sdk(client).chat.completions.create(model="dormio", **BODIES["/v1/chat/completions"])
        assert len(await client.agent.memory.find(ANA, Query(kinds=("message",)))) == 1
    assert (refused.value.status_code, len(client.model.requests)) == (passed_on, calls_made)


@pytest.mark.parametrize(
    ("said", "stopped", "finish"),
    [("length",) * 3, ("content_filter",) * 3, ("refusal", "model_refusal", "stop")],
)
async def test_an_answer_that_stopped_short_says_so(parts, said, stopped, finish):
    async with serving(parts, AIMessage("I would", response_metadata={"finish_reason": said})) as client:
        assert (await client.post("/chat", json={"message": "Hi"})).json()["stopped"] == stopped
        assert sent_events(await client.post("/stream", json={"message": "Hi"}))[-1]["reply"]["stopped"] == stopped
        create, asked = sdk(client).chat.completions.create, BODIES["/v1/chat/completions"]
        [choice] = (await create(model="dormio", **asked)).choices
        *_, last = [chunk async for chunk in await create(model="dormio", stream=True, **asked)]
    assert (choice.finish_reason, last.choices[0].finish_reason) == (finish, finish)
    assert bool(choice.message.refusal) == (said == "refusal")
