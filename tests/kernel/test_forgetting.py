"""Forgetting one record takes all of the thing, and nothing else."""

import json

import pytest

from dormio import Agent, Changes, Edge, Excerpt, Query, Record
from dormio.testing import ScriptedModel, calls

ANA = "user:ana"
ALL = Query(history=True, hidden=True)


async def exported(memory):
    return json.dumps([row async for row in memory.export(ANA)], ensure_ascii=False)


async def say(memory, conversation, *texts):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
    return (await memory.add_messages(ANA, messages, conversation=conversation)).added


async def told(memory, text, key=None):
    return next(r for r in await say(memory, "first", text) if r.kind == "fact" and key in (None, r.key))


async def texts(memory, conversation):
    return [r.text for r in await memory.find(ANA, ALL.replace(conversation=conversation, kinds=("message",)))]


ABOUT_THE_USER = [
    ("I live in Lisbon.", "You're in Lisbon."),
    ("I live in Lisbon.", "Your home town is Lisbon."),
    ("I live in Lisbon.", "Since you live in Lisbon, take the tram."),
    ("I live in Lisbon.", "It is 21 degrees in Lisbon."),
    ("I live in Lisbon.", "Lisbon."),
    ("I am 34 years old.", "You are 34."),
    ("I am 34 years old.", "At 34 years old you qualify."),
    ("I work as a nurse.", "As a nurse, you get a discount."),
    ("I am a vegetarian.", "You're vegetarian, so skip the broth."),
    ("I am allergic to peanuts.", "Given your peanut allergy, avoid satay."),
    ("I love jazz.", "You're a jazz fan, so try Coltrane."),
    ("My birthday is 3 May.", "Your birthday is May 3rd."),
    ("My name is Ana.", "Good morning, Ana!"),
]
ABOUT_ANOTHER = [
    ("I am 34 years old.", "Your car is 12 years old, so the warranty has ended."),
    ("I am 34 years old.", "Your boiler is 34 years old."),
    ("I am 34 years old.", "You are 34 minutes from the airport."),
    ("I work as a nurse.", "Call the nurse on 555-0142 if the new dose does not work."),
    ("I work as a nurse.", "Your nurse will call after work."),
    ("I work at Google.", "Search Google for the error."),
    ("I have a dog named Biscuit.", "Have a biscuit with your tea."),
    ("I am allergic to peanuts.", "Many people are allergic to peanuts."),
    ("I work as a nurse.", "You could ask a nurse."),
    ("I am a vegetarian.", "Your sister Mia is vegetarian and her birthday is on 3 May."),
    ("I am a vegetarian.", "Tofu is a vegetarian source of protein."),
    ("I live in Oslo.", "The concert in Oslo is streamed live at 20:00, ticket 88231."),
    ("I live in Oslo.", "Your brother lives in Oslo."),
    ("I live in Oslo.", "Oslo is the capital of Norway."),
    ("I live in Oslo.", "The Oslo Accords were signed in 1993."),
    ("My name is Ana.", "The name of the account holder is Ana Petrova, your aunt."),
    ("I am allergic to peanuts.", "Your son Tom is allergic to peanuts, so pack his EpiPen."),
    ("I am allergic to peanuts.", "Tom is allergic to peanuts."),
]


@pytest.mark.parametrize(("said", "reply"), ABOUT_THE_USER)
async def test_a_reply_that_states_the_fact_or_took_its_value_from_memory_is_cut(memory, said, reply):
    fact = await told(memory, said)
    await say(memory, "later", "What should I know?", f"{reply} Have a good day!")
    await memory.forget(ANA, fact.id)
    assert await texts(memory, "later") == ["What should I know?", "[forgotten] Have a good day!"]


@pytest.mark.parametrize(("said", "reply"), ABOUT_ANOTHER)
async def test_a_reply_about_someone_or_something_else_stays(memory, said, reply):
    fact = await told(memory, said)
    await say(memory, "later", "What should I know?", reply)
    result = await memory.forget(ANA, fact.id)
    assert await texts(memory, "later") == ["What should I know?", reply]
    assert [record.text for record in result.doubtful] == ([] if "12 years" in reply else [reply])


async def test_what_the_user_says_again_goes_and_their_other_uses_of_the_word_stay(memory):
    fact = await told(memory, "I live in Oslo.")
    others = ["My sister lives in Oslo.", "She will like that.", "Is it cold in Oslo?", "It is 3 degrees in Oslo."]
    await say(memory, "again", "Because I'm based in Oslo the post is slow. Any tips?")
    await say(memory, "others", *others)
    await memory.forget(ANA, fact.id)
    assert await texts(memory, "again") == ["[forgotten] Any tips?"]
    assert await texts(memory, "others") == others


async def test_a_value_from_memory_goes_from_calls_results_replies_and_entities(parts):
    def weather(city: str, days: int) -> str:
        """The weather."""
        return json.dumps({"city": city, "temp": 3})

    asks = [calls(("weather", {"city": "Tromsø", "days": 2})), "The forecast for Tromsø is 3 degrees. Wrap up!"]
    async with Agent(model := ScriptedModel("Noted.", *asks, *asks, "OK"), tools=[weather], **parts) as agent:
        for number, text in enumerate(["I live in Tromsø.", "Need a coat?", "And tomorrow?"]):
            await agent.run(text, scope=ANA, conversation=str(number))
        await agent.memory.sleep(ANA)
        assert await agent.memory.find(ANA, Query(kinds=("entity",)))
        [fact] = await agent.memory.history(ANA, "home_city")
        await agent.memory.forget(ANA, fact.id)
        await agent.run("Where is home?", scope=ANA, conversation="1")
        assert "Troms" not in model.prompt + await exported(agent.memory)
        _, call, result, reply, *_ = await agent.memory.find(ANA, Query(conversation="1"))
        assert call.metadata["tool_calls"][0]["args"] == {"city": "[forgotten]", "days": 2}
        assert (json.loads(result.text), reply.text) == ({"city": "[forgotten]", "temp": 3}, "[forgotten] Wrap up!")


async def test_a_tools_own_finding_and_a_value_from_the_users_message_stay(parts):
    def track(parcel: str) -> str:
        """Where a parcel is."""
        return "At the depot in Tromsø"

    script = ["Noted.", calls(("track", {"parcel": "A1"})), "It is in Tromsø."]
    script += [calls(("track", {"parcel": "from Tromsø"})), "It left Tromsø."]
    async with Agent(ScriptedModel(*script), tools=[track], **parts) as agent:
        for number, text in enumerate(["I live in Tromsø.", "Where is my parcel?", "And the one from Tromsø?"]):
            await agent.run(text, scope=ANA, conversation=str(number))
        before = [await agent.memory.find(ANA, Query(conversation=name, kinds=("message",))) for name in "12"]
        [fact] = await agent.memory.history(ANA, "home_city")
        result = await agent.memory.forget(ANA, fact.id)
        assert [await agent.memory.find(ANA, Query(conversation=n, kinds=("message",))) for n in "12"] == before
        assert {before[0][2].id, before[1][1].id} < {record.id for record in result.doubtful}


@pytest.mark.parametrize("edit", [None, "Lives in Porto", "Has a houseboat"])
async def test_the_rest_of_the_source_message_stays(memory, edit):
    fact = await told(memory, "I live in Lisbon. The gate code is 4471.", "home_city")
    if edit:
        await memory.update(ANA, fact.id, text=edit)
    await memory.forget(ANA, fact.id)
    [left] = await texts(memory, "first")
    assert left.endswith("The gate code is 4471.")
    assert edit == "Has a houseboat" or "Lisbon" not in await exported(memory)


async def test_only_the_clause_that_stated_the_fact_goes(memory):
    fact = await told(memory, "I live in Lisbon and my gate code is 4471.", "home_city")
    await memory.forget(ANA, fact.id)
    assert await texts(memory, "first") == ["[forgotten] and my gate code is 4471."]


async def test_a_paraphrase_takes_the_sentences_that_it_drew_on(memory):
    [message, *_] = await say(
        memory, "first", "I owe 4300 to Klarna. The cards are maxed too. The bins go out on Monday."
    )
    fact = await memory.remember(ANA, "Has £4,300 of Klarna and card debt", derived_from=(message.id,))
    await say(memory, "later", "Can I afford a holiday?", "Pay off Klarna first. The £4,300 comes before Spain. Sorry!")
    await memory.forget(ANA, fact.id)
    assert await texts(memory, "first") == ["[forgotten] [forgotten] The bins go out on Monday."]
    assert (await texts(memory, "later"))[1] == "[forgotten] [forgotten] Sorry!"


async def test_a_fact_that_a_tool_found_goes_from_its_result_and_leaves_the_question(memory):
    call = {"role": "assistant", "tool_calls": [{"id": "1", "name": "account", "args": {}}]}
    result = {"role": "tool", "tool_call_id": "1", "content": '{"plan": "gold", "seats": 3}'}
    turn = [{"role": "user", "content": "Which plan is it?"}, call, result]
    asked = (await memory.add_messages(ANA, turn, conversation="first")).added[0]
    fields = {"source": "tool", "derived_from": (asked.id,), "metadata": {"value": "gold"}}
    await memory.forget(ANA, (await memory.remember(ANA, "Is on the gold plan", **fields)).id)
    assert await texts(memory, "first") == ["Which plan is it?", "", '{"plan": "[forgotten]", "seats": 3}']


async def test_an_earlier_value_goes_only_if_it_says_the_same(memory):
    for year, city in enumerate(["Lisbon", "Oslo", "Lisbon"], 2021):
        last = await memory.remember(ANA, f"Lives in {city}", key="home_city", at=f"{year}-01-01")
    await memory.remember(ANA, "Is based in Lisbon", key="location")
    await memory.remember(ANA, "Sister lives in Lisbon", key="sister")
    await memory.forget(ANA, last.id)
    assert [record.text for record in await memory.find(ANA, ALL)] == ["Lives in Oslo", "Sister lives in Lisbon"]


async def test_a_fact_about_someone_else_leaves_the_same_about_the_user(memory):
    fact = await memory.remember(ANA, "Tom is allergic to peanuts", subject="Tom")
    await say(memory, "later", "Lunch?", "Tom is allergic to peanuts. You are allergic to peanuts.")
    await memory.forget(ANA, fact.id)
    assert (await texts(memory, "later"))[1] == "[forgotten] You are allergic to peanuts."


async def test_an_entity_stays_while_something_else_names_it_and_loses_the_edge_that_stated_the_fact(memory):
    message, *made = await say(memory, "first", "I live in Oslo.")
    await say(memory, "other", "My sister lives in Oslo.")
    oslo, ana = Record.entity("Oslo"), Record.entity("Ana")
    lives = Edge(source=ana.id, relation="LIVES_IN", target=oslo.id, derived_from=(message.id,))
    await memory.commit(ANA, Changes(add=[oslo, ana], link=[lives]))
    await memory.forget(ANA, next(record.id for record in made if record.kind == "fact"))
    assert [record.text for record in await memory.find(ANA, Query(kinds=("entity",)))] == ["Oslo", "Ana"]
    assert await memory.edges(ANA) == []


async def test_a_skill_loses_the_step_that_held_the_value(memory):
    fact = await memory.remember(ANA, "Banks with Zorvath", metadata={"value": "Zorvath"})
    steps = {"steps": ["log in to Zorvath", "pay the rent"]}
    skill = await memory.remember(ANA, "Pay rent", layer="procedural", source="assistant", metadata=steps)
    await memory.forget(ANA, fact.id)
    assert (await memory.get(ANA, skill.id)).metadata["steps"] == ["[forgotten]", "pay the rent"]


async def test_a_value_in_a_script_without_spaces_is_found(memory):
    message = (await say(memory, "first", "我住在成都。明天开会。", "成都是个好地方。"))[0]
    fact = await memory.remember(ANA, "住在成都", derived_from=(message.id,), metadata={"value": "成都"})
    await memory.forget(ANA, fact.id)
    assert await texts(memory, "first") == ["[forgotten]明天开会。", "[forgotten]"]


async def test_an_excerpt_goes_with_its_echoes(memory):
    message = (await say(memory, "first", "I owe Klarna a lot. The bins go out on Monday."))[0]
    await say(memory, "later", "Any advice?", "Ring Klarna. Sleep well.")
    await memory.commit(ANA, Changes(cut=[Excerpt(id=message.id, text="I owe Klarna a lot.")]))
    assert "Klarna" not in await exported(memory)
    assert await texts(memory, "first") == ["[forgotten] The bins go out on Monday."]


async def test_old_input_does_not_bring_back_what_was_forgotten_and_saying_it_anew_does(memory):
    old = [{"role": "user", "content": "I am allergic to sesame.", "id": "m1"}]
    message = (await memory.add_messages(ANA, old)).added[0]
    stored = await memory.find(ANA, ALL)
    await memory.forget(ANA, message.id)
    assert (await memory.add_messages(ANA, old)).refused == ["it was forgotten"]
    await memory.commit(ANA, Changes(restore=[record.replace(version=0, position=0) for record in stored]))
    assert await memory.find(ANA, ALL) == []
    markers = repr(await memory.host("redaction").store.state.scan(ANA, "forgotten"))
    assert "sesame" not in markers
    assert message.id not in markers
    await say(memory, "new", "I am allergic to sesame.")
    assert await memory.find(ANA, Query(kinds=("fact",)))


async def test_a_store_without_the_optional_searches_forgets_as_much(memory, monkeypatch):
    for name in ("unindexed", "edges_from"):
        monkeypatch.delattr(memory.host("redaction").store.__class__, name)
    fact = await told(memory, "I live in Tromsø.")
    call = {"role": "assistant", "tool_calls": [{"id": "1", "name": "weather", "args": {"city": "Tromsø"}}]}
    await memory.add_messages(ANA, [{"role": "user", "content": "Need a coat?"}, call], conversation="later")
    edge = Edge(source="user", relation="LIVES_IN", target="Tromsø", derived_from=fact.derived_from)
    await memory.commit(ANA, Changes(link=[edge]))
    await memory.forget(ANA, fact.id)
    assert "Troms" not in await exported(memory)
