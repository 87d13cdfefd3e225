import pytest

from dormio import ConfigError, Memory
from dormio.testing import ScriptedModel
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
