import pytest

from dormio import Agent, Middleware, Part
from dormio.testing import ScriptedModel, plugin
from dormio.text import count_tokens

ANA = "user:ana"


class Parts(Middleware):
    name = "parts"

    async def step(self, step, proceed):
        if step.name == "hydrate":
            step.turn.parts += [
                Part("NOTE"),
                Part("LATE", "cached", 2),
                Part("EARLY", "cached", 1),
                Part("ALL", "fixed"),
            ]
        return await proceed()


async def test_the_fixed_text_is_small_and_the_same_for_everyone_while_memory_follows_it(parts):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        await agent.memory.remember(ANA, "Keeps bees on the roof")
        for scope in ("user:bo", ANA):
            await agent.run("Where are the bees?", scope=scope)
    assert model.requests[0][0] == model.requests[1][0]
    assert count_tokens(model.requests[0][0].text) < 900
    assert ["on the roof" in request[-1].text for request in model.requests] == [False, True]


@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_parts_are_laid_out_by_place_and_order_and_recall_can_be_switched_off(parts, context):
    model, config = ScriptedModel(), {"context": context, "instructions": "OWN", "auto_recall": False}
    async with Agent(model, plugins=[plugin(middleware=[Parts()])], config=config, **parts) as agent:
        await agent.memory.remember(ANA, "Keeps bees on the roof")
        await agent.run("Where are the bees?", scope=ANA)
    system, asked = (message.text.split() for message in model.requests[0])
    assert [word for word in system if word in ("ALL", "OWN", "EARLY", "LATE")] == ["ALL", "OWN", "EARLY", "LATE"]
    assert ("NOTE" in asked, "roof" in asked) == (True, False)


@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_a_small_budget_is_kept_and_still_leaves_room_for_memory(parts, context):
    model = ScriptedModel()
    async with Agent(model, config={"context": context, "max_prompt_tokens": 600}, **parts) as agent:
        await agent.memory.add_messages(
            ANA, [{"role": "user", "content": f"Hive {n} has calm bees."} for n in range(99)]
        )
        for _ in range(8):
            await agent.run("Which hive has calm bees? " + "Please. " * 20, scope=ANA)
    assert max(sum(count_tokens(message.text) for message in request) for request in model.requests) <= 600
    assert "</memory>" in model.requests[-1][-1].text
