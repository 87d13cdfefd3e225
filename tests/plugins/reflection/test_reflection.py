import pytest

import dormio_reflection
from dormio import Agent, Domain, Memory, Preference, Query, events
from dormio.testing import ScriptedModel, assert_admitted, calls, plugin

ANA = "user:ana"
RULES = [Preference("Never promise a discount.", 10), Preference("Quote prices in euros.", 6)]
SHOP = plugin(domains=[Domain(name="shop", preferences=RULES, risk_words=["lawsuit"])])
REFUSAL = dormio_reflection.Settings().refusal


def review(verdict, *broken, reason=""):
    return calls(("Review", {"verdict": verdict, "reason": reason, "broken_rules": list(broken)}))


def inferred(*insights):
    return calls(("Inferred", {"insights": list(insights)}))


def reflecting(model, parts, plugins=(), **settings):
    config = {"enable": ["reflection"], "plugins": {"reflection": {"insights": False} | settings}}
    return Agent(model, plugins=plugins, config=config, **parts)


async def turn(agent, text):
    seen = [event async for event in agent.stream(text, scope=ANA)]
    streamed = "".join(event.text for event in seen if isinstance(event, events.Text))
    return streamed, [event for event in seen if isinstance(event, events.Fabrication)]


def test_the_plugin_is_admitted():
    assert_admitted(dormio_reflection)


async def test_it_is_off_until_enabled(parts):
    model = ScriptedModel("Blue.")
    async with Agent(model, plugins=[SHOP], **parts) as agent:
        await turn(agent, "Which discount colour do I like?")
    assert len(model.requests) == 1


async def test_no_critic_is_called_when_recall_is_good_and_no_preference_is_at_stake(parts):
    model = ScriptedModel("Teal.")
    async with reflecting(model, parts, [SHOP]) as agent:
        await agent.memory.remember(ANA, "My favourite colour is teal")
        assert await turn(agent, "What is my favourite colour?") == ("Teal.", [])
    assert len(model.requests) == 1


async def test_a_guess_after_weak_recall_is_revised_before_any_of_it_streams(parts):
    model = ScriptedModel("Blue.", review("revise", reason="Nothing says so."), "I don't know.", review("approve"))
    async with reflecting(model, parts) as agent:
        streamed, [event] = await turn(agent, "What is my favourite colour?")
    assert (streamed, event.action, event.detector) == ("I don't know.", "revised", "reflection")
    assert "Nothing says so." in model.requests[2][-1].text


@pytest.mark.parametrize(
    ("said", "draft"), [("I want discounts.", "Hm."), ("Hello.", "Have a discount."), ("Expect a lawsuit.", "Hm.")]
)
async def test_the_critic_sees_the_rules_when_either_side_touches_them(said, draft, parts):
    model = ScriptedModel(draft, review("approve"))
    async with reflecting(model, parts, [SHOP]) as agent:
        assert await turn(agent, said) == (draft, [])
    assert len(model.requests) == 2
    assert "Never promise a discount." in model.requests[1][-1].text


@pytest.mark.parametrize("verdict", [review("revise", 1), review("approve", 1), review("refuse")])
async def test_a_broken_hard_rule_or_a_refusal_gets_no_second_try(verdict, parts):
    model = ScriptedModel("Have a discount.", verdict)
    async with reflecting(model, parts, [SHOP]) as agent:
        streamed, [event] = await turn(agent, "Hello.")
    assert (streamed, event.action, len(model.requests)) == (REFUSAL, "refused", 2)


async def test_broken_guidance_is_revised(parts):
    model = ScriptedModel("The price is $5.", review("revise", 2), "The price is €5.", review("approve"))
    async with reflecting(model, parts, [SHOP]) as agent:
        assert (await turn(agent, "Tell me the price."))[0] == "The price is €5."
    assert "Quote prices in euros." in model.requests[2][-1].text


@pytest.mark.parametrize("answer", [TimeoutError(), "Looks fine to me!", review("maybe")], ids=["down", "prose", "odd"])
async def test_a_critic_that_fails_approves_nothing(answer, parts):
    async with reflecting(ScriptedModel("Have a discount.", answer), parts, [SHOP]) as agent:
        streamed, [event] = await turn(agent, "Hello.")
    assert streamed == REFUSAL
    assert event.error


async def insights(parts):
    async with Memory.open(**parts) as memory:
        return await memory.find(ANA, Query(label="INSIGHT"))


async def test_insights_are_stored_as_the_assistants_inference(parts):
    model = ScriptedModel("Sure.", inferred("Prefers short answers.", " ", "b", "c", "one too many"))
    async with reflecting(model, parts, insights=True, insights_prompt="Note their tone. {x}") as agent:
        await turn(agent, "Less talk.")
    found = await insights(parts)
    assert (found[0].text, found[0].source, found[0].confidence) == ("Prefers short answers.", "assistant", 0.5)
    assert len(found) == 3
    assert model.requests[1][0].text == "Note their tone. {x}"


async def test_forgetting_the_message_forgets_the_insight(parts):
    async with reflecting(ScriptedModel("Sure.", inferred("Is terse.")), parts, insights=True) as agent:
        await turn(agent, "Less talk.")
        [insight] = await agent.memory.find(ANA, Query(label="INSIGHT"))
        await agent.memory.forget(ANA, insight.derived_from[0])
    assert not await insights(parts)


async def test_a_flagged_reply_yields_no_insight(parts):
    model = ScriptedModel("I have cancelled your order.", inferred("Has a cancelled order."))
    async with reflecting(model, parts, insights=True, critic=False) as agent:
        await turn(agent, "Cancel my order.")
    assert len(model.requests) == 1
    assert not await insights(parts)


async def test_a_failed_insight_call_costs_the_turn_nothing(parts):
    async with reflecting(ScriptedModel("Sure.", TimeoutError()), parts, insights=True) as agent:
        assert (await turn(agent, "Less talk."))[0] == "Sure."
    assert not await insights(parts)


async def test_adding_messages_calls_no_model(parts):
    model = ScriptedModel()
    async with reflecting(model, parts, insights=True) as agent:
        await agent.memory.add_messages(ANA, [{"role": "user", "content": "Less talk."}])
    assert not model.requests


async def test_forgetting_a_fact_forgets_the_insights_drawn_from_its_message(parts):
    model = ScriptedModel("Noted.", inferred("Will want nut-free recipes."))
    async with reflecting(model, parts, insights=True) as agent:
        await turn(agent, "I am allergic to peanuts. I live in Oslo.")
        facts = await agent.memory.find(ANA, Query(kinds=("fact",), sources=("user",)))
        assert await agent.memory.find(ANA, Query(label="INSIGHT"))
        await agent.memory.forget(ANA, next(fact.id for fact in facts if "peanuts" in fact.text))
    assert not await insights(parts)
