import pytest
from tests.plugins.deep_sleep.sleeping import ANA, changed, said, sleep

from dormio import Agent, Changes, Query, Record
from dormio.testing import ScriptedModel
from dormio.text import count_tokens

SNACK = "Suggest a snack."
# With the person plugin, a prompt this roomy would hold everything that is known.
ALONE = {"disable": ["person"]}


async def prompt(agent, model, scope=ANA):
    await agent.run(SNACK, scope=scope, conversation=str(len(model.requests)))
    return model.prompt


async def test_an_allergy_reaches_its_owners_prompt_unasked_until_it_is_forgotten(parts):
    model = ScriptedModel()
    async with Agent(model, **parts, config=ALONE) as agent:
        await agent.memory.add_messages(ANA, said("My name is Xiomara.", "I'm allergic to sesame."))
        shown = await prompt(agent, model)
        assert "sesame" in shown and "Xiomara" not in shown
        assert "sesame" not in await prompt(agent, model, "org:acme/user:bo")
        assert "sesame" not in await agent.memory.context(ANA, SNACK)
        [fact] = await agent.memory.find(ANA, Query(keys=("allergy:sesame",)))
        await agent.memory.forget(ANA, fact.id)
        assert "sesame" not in await prompt(agent, model)


async def test_a_fact_that_is_made_vital_later_is_noticed(parts):
    model = ScriptedModel()
    async with Agent(model, **parts, config=ALONE) as agent:
        fact = await agent.memory.remember(ANA, "Carries an epipen")
        for importance in (0.5, 1, 0.5):
            await agent.memory.update(ANA, fact.id, importance=importance)
            assert ("epipen" in await prompt(agent, model)) == (importance == 1)


async def test_an_allergy_that_has_ended_does_not(parts):
    model = ScriptedModel()
    async with Agent(model, **parts, config=ALONE) as agent:
        await agent.memory.add_messages(ANA, said("I'm allergic to sesame.", timestamp="2020-01-01T00:00:00Z"))
        await agent.memory.add_messages(ANA, said("I outgrew my sesame allergy."))
        assert "sesame" not in await prompt(agent, model)


@pytest.mark.parametrize("config", [{"auto_recall": False}, {"disable": ["person", "vital_facts"]}])
async def test_it_can_be_switched_off(parts, config):
    model = ScriptedModel()
    async with Agent(model, **parts, config=config) as agent:
        await agent.memory.add_messages(ANA, said("I'm allergic to sesame."))
        assert "sesame" not in await prompt(agent, model)


async def test_vital_facts_keep_within_their_cap_the_most_important_first(parts):
    model = ScriptedModel()
    async with Agent(model, **parts, config=ALONE) as agent:
        bare = count_tokens(await prompt(agent, model, "user:bo"))
        await agent.memory.remember(ANA, "Uses a wheelchair", importance=1, metadata={"vital": True})
        for number in range(20):
            await agent.memory.remember(ANA, f"Takes medication number {number} at noon", importance=0.9)
        shown = await prompt(agent, model)
    assert "wheelchair" in shown and "medication" in shown
    assert count_tokens(shown) - bare <= 200


async def test_being_shown_unasked_does_not_count_as_being_recalled(parts):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        await agent.memory.add_messages(ANA, said("I'm allergic to sesame and eggs."))
        for _ in range(2):
            await prompt(agent, model)
        await agent.memory.flush()
        assert changed(await sleep(agent.memory, "synthetic_links")) == []


async def test_neither_replaced_values_nor_documents_crowd_out_the_users_allergy(parts):
    model = ScriptedModel()
    doses = [Record(text=f"Takes {n} mg of medication", key="dose", importance=0.9) for n in range(120)]
    labels = [Record(text=f"Allergy warning {n}: contains soy", source="document", importance=1) for n in range(15)]
    async with Agent(model, **parts, config=ALONE) as agent:
        await agent.memory.add_messages(ANA, said("I'm allergic to sesame."))
        await agent.memory.commit(ANA, Changes(add=doses + labels))
        assert "sesame" in await prompt(agent, model)
