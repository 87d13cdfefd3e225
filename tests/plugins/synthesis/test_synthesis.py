import pytest

from dormio import ConfigError, Memory
from dormio.testing import ScriptedModel, plugin
from dormio_synthesis import Answer, answer

ANA = "user:ana"


async def test_an_answer_cites_the_memories_that_it_was_shown_and_no_others(parts):
    model = ScriptedModel("In the shed [1, 7]. It is red [9].")
    async with Memory.open(**parts, model=model) as memory:
        record = await memory.remember(ANA, "The kayak is in the shed")
        found = await answer(memory, ANA, "Where is the kayak?")
    assert found.text == "In the shed [1]. It is red."
    assert {number: hit.record.id for number, hit in found.citations.items()} == {1: record.id}
    assert "[1] <memory>" in model.prompt
    assert "The kayak is in the shed" in model.prompt


async def test_the_model_is_not_called_when_nothing_relevant_is_stored(parts):
    model = ScriptedModel()
    async with Memory.open(**parts, model=model) as memory:
        await memory.remember(ANA, "The kayak is in the shed")
        assert await answer(memory, ANA, "Who wrote Ulysses?") == Answer("")
    assert model.requests == []


async def test_with_no_model_it_says_that_one_is_needed(memory):
    await memory.remember(ANA, "The kayak is in the shed")
    with pytest.raises(ConfigError, match="model"):
        await answer(memory, ANA, "Where is the kayak?")


@pytest.mark.parametrize(
    ("written", "shown", "cited"),
    [
        ("Read a[0] or grid[7][9] [1].", None, [1]),
        ("Read sizes[1], or `b [9]`.", None, []),
        ("They are [10, 20] [1][8].", "They are [10, 20] [1].", [1]),
        ("In the list[1].[4]", "In the list[1].", [1]),
    ],
)
async def test_an_index_or_a_quoted_list_is_not_taken_for_a_citation(parts, written, shown, cited):
    async with Memory.open(**parts, model=ScriptedModel(written)) as memory:
        await memory.remember(ANA, "The kayak sizes are [10, 20], and ours is sizes[1]")
        found = await answer(memory, ANA, "What are the kayak sizes?")
    assert (found.text, list(found.citations)) == (shown or written, cited)


async def test_an_answer_takes_one_search_and_can_be_of_the_past(parts):
    searches = []

    class Counting:
        name = "counting"

        async def retrieve(self, search, hits):
            searches.append(search)
            return hits

    model = ScriptedModel("In the shed [1].")
    async with Memory.open(**parts, model=model, plugins=[plugin(retrievers=[Counting()])]) as memory:
        await memory.remember(ANA, "The kayak is in the shed", key="kayak", at="2023-01-01")
        await memory.remember(ANA, "The kayak is in the attic", key="kayak", at="2024-01-01")
        await answer(memory, ANA, "Where is the kayak?", as_of="2023-06-01")
    assert (len(searches), "shed" in model.prompt, "attic" in model.prompt) == (1, True, False)
