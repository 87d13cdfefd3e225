import pytest
from langchain_core.language_models import FakeMessagesListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage

from dormio import Agent

SCRIPT = [AIMessage("", tool_calls=[{"id": "c1", "name": "stock", "args": {"item": "jam"}}]), AIMessage("Three.")]


@pytest.mark.parametrize(
    "make",
    [lambda: GenericFakeChatModel(messages=iter(SCRIPT)), lambda: FakeMessagesListChatModel(responses=SCRIPT)],
    ids=["generic", "list"],
)
async def test_langchains_test_models_can_call_tools(make):
    asked = []

    def stock(item: str) -> int:
        asked.append(item)
        return 3

    async with Agent(make(), tools=[stock], embedder="off") as agent:
        assert (await agent.run("Any jam?", scope="user:ana")).text == "Three."
    assert asked == ["jam"]
