import pytest

from dormio import Agent, Query
from dormio.testing import ScriptedModel, calls

ANA = "user:ana"
CONFIG = {"enable": ["llm"], "disable": ["inline"]}


async def test_a_second_call_files_facts_and_reminders_and_retracts(parts):
    memories = [
        {"text": "Wears size 41", "key": "shoe_size", "value": "41"},
        {"text": "Is probably a runner"},
        {"text": "Order the shoes", "kind": "reminder", "when": "2031-05-01T09:00"},
    ]
    model = ScriptedModel("Noted.", calls(("Memories", {"memories": memories, "no_longer_true": ["sport"]})))
    async with Agent(model, config=CONFIG, **parts) as agent:
        await agent.memory.remember(ANA, "Plays tennis", key="sport")
        assert (await agent.run("Tennis is over. Order shoes in 41 next May.", scope=ANA)).text == "Noted."
        facts = await agent.memory.find(ANA, Query(kinds=("fact",)))
        [reminder] = await agent.memory.find(ANA, Query(kinds=("reminder",)))
    assert [(fact.text, fact.source) for fact in facts] == [
        ("Wears size 41", "user"),
        ("Is probably a runner", "assistant"),
    ]
    assert reminder.metadata["due"] == "2031-05-01T09:00"
    assert "Order shoes in 41" in model.prompt


@pytest.mark.parametrize("answer", ["Not structured.", calls(("Memories", {"facts": 3})), RuntimeError("down")])
async def test_a_failed_extraction_is_logged_and_costs_neither_the_reply_nor_the_message(parts, answer, caplog):
    async with Agent(ScriptedModel("Noted.", answer), config=CONFIG, **parts) as agent:
        assert (await agent.run("Size 41.", scope=ANA)).text == "Noted."
        assert [record.text for record in await agent.memory.find(ANA) if record.kind != "statement"] == [
            "Size 41.",
            "Noted.",
        ]
    assert 'extractor "llm" failed' in caplog.text


async def test_it_makes_no_call_unless_enabled_nor_outside_a_turn(parts):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        await agent.run("Size 41.", scope=ANA)
    async with Agent(model, config=CONFIG, **parts) as agent:
        await agent.memory.add_messages(ANA, [{"role": "user", "content": "Size 42."}])
    assert len(model.requests) == 1
