import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormio import Agent, events
from dormio.testing import ScriptedModel
from dormio_reasoning.splitter import Splitter

ANA = "user:ana"


async def turn(said, question="Sum?", **settings):
    config = {"plugins": {"reasoning": settings}}
    async with Agent(ScriptedModel(said, chunk_size=2), embedder="off", config=config) as agent:
        stream = [event async for event in agent.stream(question, scope=ANA)]
        stored = [record.text for record in await agent.memory.find(ANA)]
    shown, thought = (
        "".join(e.text for e in stream if isinstance(e, kind)) for kind in (events.Text, events.Reasoning)
    )
    return shown, thought, stored


async def test_inline_thinking_is_streamed_as_reasoning_and_not_stored():
    assert await turn("<think>Two and two.</think>\n\nFour.") == ("Four.", "Two and two.", ["Sum?", "Four."])


async def test_thinking_left_open_is_never_the_reply():
    assert await turn("<think>Two and") == ("", "Two and", ["Sum?"])


async def test_a_memory_block_within_thinking_files_nothing():
    ops = '{"ops": [{"action": "upsert_node", "id": "a", "properties": {"text": "Likes sums"}}]}'
    assert (await turn(f"<think><MEMORY_EXTRACT>{ops}</MEMORY_EXTRACT></think>Four."))[2] == ["Sum?", "Four."]


async def test_thinking_that_the_template_opened_is_not_stored():
    assert (await turn("Two and two.</think> Four."))[2] == ["Sum?", "Four."]


async def test_thinking_that_the_template_opened_is_not_streamed_with_the_setting():
    assert await turn("Two and two.</think> Four.", starts_open=True) == ("Four.", "Two and two.", ["Sum?", "Four."])


@pytest.mark.parametrize(
    ("question", "answer"),
    [("What is <think>x</think>?", "You wrote <think>, a tag."), ("Which tag?", "It is `<think>`, then `</think>`.")],
)
async def test_a_quoted_tag_is_text(question, answer):
    assert await turn(answer, question) == (answer, "", [question, answer])


async def test_a_background_call_returns_no_thinking():
    async with Agent(ScriptedModel("<think>Hm.</think>Short."), embedder="off") as agent:
        assert await agent.memory.host("history").ask(ANA, "Summarise", purpose="summary") == "Short."


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<THINKING>", "<", "`", " ", "a"])).map("".join), st.integers(1, 9)
)
def test_chunking_changes_neither_reply_nor_reasoning(text, size):
    def split(pieces):
        shown, thought = [], []
        splitter = Splitter(shown.append, thought.append, starts_open=False, quoted=False)
        for piece in pieces:
            splitter.feed(piece)
        splitter.feed("", final=True)
        return "".join(shown), "".join(thought)

    assert split(text[start : start + size] for start in range(0, len(text), size)) == split([text])
