import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.memory import InMemorySaver
from tests.plugins.providers.fake_server import Answer, serving

from dormio_langchain import DormioMiddleware


def menu() -> str:
    """Today's menu."""
    return "Satay"


@pytest.mark.parametrize("plain", [True, False])
async def test_claude_keeps_its_thinking_within_a_turn_and_gets_none_that_followed_earlier_memory(memory, plain):
    await memory.remember("user:ana", "Allergic to peanuts", always=False)
    with serving() as server:
        server.play(Answer(tool="menu", reasoning="Look."), Answer("Not the satay.", reasoning="Peanuts."))
        model = ChatAnthropic(model="claude-sonnet-5-6", base_url=server.url, api_key="k", max_retries=0)
        middleware = [DormioMiddleware(memory, scope="user:ana")]
        agent = create_agent(model, [menu], middleware=middleware, checkpointer=InMemorySaver())
        for text in ("What am I allergic to?", "Thanks"):
            asked = {"messages": text}, {"configurable": {"thread_id": "t"}}
            await (asyncio.to_thread(agent.invoke, *asked) if plain else agent.ainvoke(*asked))
    assert [json.dumps(body).count('"signature"') for body in server.bodies] == [0, 1, 0]
