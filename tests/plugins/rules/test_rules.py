import pytest

from dormio import Agent, Query
from dormio.testing import ScriptedModel

ANA = "user:ana"


def said(text, day=1, **fields):
    return {"role": "user", "content": text, "timestamp": f"2024-03-{day:02}T09:00:00Z", **fields}


async def facts(memory, **query):
    return await memory.find(ANA, Query(kinds=("fact",), order="at", **query))


async def current(memory, **query):
    return {fact.key: fact.text for fact in await facts(memory, **query)}


STATEMENTS = [
    ("My name is Ana Lima.", {"name": "Name is Ana Lima"}),
    ("Hi, I'm Ana!", {"name": "Name is Ana"}),
    ("I'm Ana and I live in Oslo.", {"name": "Name is Ana", "home_city": "Lives in Oslo"}),
    ("You can call me Annie", {"nickname": "Likes to be called Annie"}),
    ("i live in new york", {"home_city": "Lives in new york"}),
    ("I live in Portland, Oregon with my wife.", {"home_city": "Lives in Portland, Oregon"}),
    ("I live in Bogota\u0301.", {"home_city": "Lives in Bogotá"}),
    ("I live in Cape Town", {"home_city": "Lives in Cape Town"}),
    ("I live in Oslo, what should I do this weekend?", {"home_city": "Lives in Oslo"}),
    ("Please remember that I live in St. Louis.", {"home_city": "Lives in St. Louis"}),
    ("Big news: we just moved from Oslo to São Paulo last week!", {"home_city": "Lives in São Paulo"}),
    ("I used to live in Oslo, but now I live in Rome.", {"home_city": "Lives in Rome"}),
    ("I don't live in Oslo anymore, I moved to Rome.", {"home_city": "Lives in Rome"}),
    ("i moved to lisbon", {"home_city": "Lives in lisbon"}),
    ("I moved to NYC last month.", {"home_city": "Lives in NYC"}),
    ("We moved to Tromsø.", {"home_city": "Lives in Tromsø"}),
    ("I live in Mobile, Alabama.", {"home_city": "Lives in Mobile, Alabama"}),
    ("I moved to Nice.", {"home_city": "Lives in Nice"}),
    ("We moved to Hallstatt, Austria.", {"home_city": "Lives in Hallstatt, Austria"}),
    ("We relocated to Little Wratting.", {"home_city": "Lives in Little Wratting"}),
    ("I live in Little Wratting.", {"home_city": "Lives in Little Wratting"}),
    ("I'm from the US.", {"origin": "Is from the US"}),
    ("I'm from the Netherlands.", {"origin": "Is from the Netherlands"}),
    ("I'm from Northern Italy", {"origin": "Is from Northern Italy"}),
    ("I live in Rome, not Oslo.", {"home_city": "Lives in Rome"}),
    ("My sister lives in Paris and I live in Rome.", {"home_city": "Lives in Rome"}),
    ("I live in Oslo and work at Acme.", {"home_city": "Lives in Oslo", "employer": "Works at Acme"}),
    ("I'm a nurse at City Hospital", {"employer": "Works at City Hospital", "occupation": "Works as a nurse"}),
    ("I work as a data engineer.", {"occupation": "Works as a data engineer"}),
    ("I left Acme and joined Globex.", {"employer": "Works at Globex"}),
    ("I started a new job at Bank of Italy last week", {"employer": "Works at Bank of Italy"}),
    ("I now work for Globex.", {"employer": "Works at Globex"}),
    ("My wife's name is Maria.", {"partner": "Wife is Maria"}),
    ("I have two kids.", {"children": "Has two kids"}),
    ("We have a dog named Rex 🐶", {"dog:rex": "Has a dog named Rex"}),
    ("My daughter is called Emma.", {"daughter:emma": "Has a daughter named Emma"}),
    (
        "I'm severely allergic to peanuts and tree nuts.",
        {"allergy:peanuts": "Is allergic to peanuts", "allergy:tree_nuts": "Is allergic to tree nuts"},
    ),
    ("I have a shellfish allergy, so no prawns please.", {"allergy:shellfish": "Is allergic to shellfish"}),
    ("I’m vegetarian", {"diet": "Is vegetarian"}),
    ("I really love rock and roll", {"likes:rock_and_roll": "Loves rock and roll"}),
    ("I love jazz but hate opera", {"likes:jazz": "Loves jazz", "likes:opera": "Hates opera"}),
    ("I love jazz and Tom loves opera.", {"likes:jazz": "Loves jazz"}),
    ("My wife Maria is a doctor.", {"partner": "Wife is Maria"}),
    ("I can't stand cilantro.", {"likes:cilantro": "Does not like cilantro"}),
    ("My favourite colour is green.", {"favorite:color": "Favorite colour is green"}),
    ("I prefer aisle seats.", {"prefers:seats": "Prefers aisle seats"}),
    ("My birthday is March 3rd.", {"birthday": "Birthday is March 3rd"}),
    ("My timezone is Europe/Oslo.", {"timezone": "Time zone is Europe/Oslo"}),
    ("Me llamo Ana y vivo en Madrid.", {"name": "Me llamo Ana", "home_city": "Vivo en Madrid"}),
    ("Ich wohne in München.", {"home_city": "Ich wohne in München"}),
    ("Je suis allergique aux arachides.", {"allergy:arachides": "Je suis allergique aux arachides"}),
    ("Eu moro em Lisboa.", {"home_city": "Eu moro em Lisboa"}),
    ("Меня зовут Ирина.", {"name": "Меня зовут Ирина"}),
    ("我对花生过敏。", {"allergy:花生": "我对花生过敏"}),
    ("私は東京に住んでいます。", {"home_city": "私は東京に住んでいます"}),
]

NOT_STATEMENTS = [
    "Do I live in Oslo?",
    "I live in Oslo?",
    "If I lived in Paris, I would be happy.",
    "If I get the job, I live in Paris.",
    "What if I moved to Rome?",
    "I might move to Rome.",
    "I'm moving to Rome next year.",
    "I wish I lived in Rome.",
    "I moved to Rome in 2009.",
    "I moved to Postgres last week.",
    "I live in fear of spiders.",
    "I live in hope.",
    "I moved to tears.",
    "I moved to decaf.",
    "i moved to yoga",
    "I moved to Fastmail last week.",
    "We moved to Enterprise.",
    "I moved to Plan B.",
    "I moved to Customer Success.",
    "I moved out of Crypto.",
    "I'm from HR.",
    "I'm from HR, London.",
    "I'm from Accounts Payable.",
    "I'm from Deloitte.",
    "I come from money.",
    "I'm from the Future.",
    "I'm based in QA.",
    "I live in sweatpants.",
    "I live in Google Docs.",
    "I was born in winter.",
    "My home is messy.",
    "My home is Victorian.",
    "In a perfect world, I live in Paris.",
    "As a kid, I moved to Paris.",
    "I'm living in Paris for two weeks.",
    "I hate to interrupt.",
    "My sister is Norwegian and proud of it.",
    "Imagine this. I live in Paris and I work at Dior.",
    "Translate into French: I live in Paris.",
    "Fix the grammar:\nI live in Paris.",
    'She said "I live in Paris. I love jazz."',
    "Tom said, I live in Paris.",
    "'I love jazz', he told me.",
    "I live in Paris, she said.",
    "Tom: I work at Acme.",
    "> I live in Paris",
    "```\nI live in Paris\n```",
    "My sister lives in Paris.",
    "My friend is allergic to peanuts.",
    "I have friends who live in Oslo and work at Acme.",
    "People think I live in Paris.",
    "It's not true that I hate jazz.",
    "I live in Narnia. Just kidding!",
    "I love Mondays, said no one ever.",
    "I love it!",
    "I love your painting.",
    "I like the second option.",
    "I love how you put that.",
    "I'd love pizza.",
    "I'm Norwegian.",
    "Hi, I'm Norwegian.",
    "I'm a bit tired.",
    "I'm a terrible cook.",
    "I work at night.",
    "I work at home.",
    "I joined Instagram.",
    "My name is spelled wrong.",
    "My name is not Bob.",
    "My wife is Catholic.",
    "Call me Monday.",
    "I think I'm allergic to peanuts.",
    "I'm allergic to nothing.",
    "我住在哪里？",
]


async def filed(memory, texts):
    """The facts of each text that files any, when each is said by a different person."""
    await memory.add_messages(ANA, [said(text, name=str(number)) for number, text in enumerate(texts)])
    found = {}
    for fact in await facts(memory):
        found.setdefault(texts[int(fact.subject)], {})[fact.key] = fact.text
    return found


async def test_a_plain_statement_files_its_facts(memory):
    assert await filed(memory, [text for text, _ in STATEMENTS]) == dict(STATEMENTS)


async def test_questions_suppositions_quotations_and_other_people_file_nothing(memory):
    assert await filed(memory, NOT_STATEMENTS) == {}


async def test_a_fact_says_where_it_came_from(memory):
    text = "Hello there. By the way, I'm allergic to peanuts!"
    await memory.add_messages(ANA, [said(text, id="m1", name="Ana", conversation="c1")])
    [message] = await memory.find(ANA, Query(kinds=("message",)))
    [fact] = await facts(memory)
    assert (fact.subject, fact.speaker, fact.message_id, fact.conversation) == ("Ana", "Ana", "m1", "c1")
    assert (fact.at, fact.derived_from, fact.importance, fact.label) == (message.at, (message.id,), 1.0, "PROFILE")
    assert text[slice(*fact.metadata["quote_span"])] == "I'm allergic to peanuts"
    assert fact.metadata["value"] == "peanuts"


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("step", [1, -1])
async def test_a_move_replaces_the_home_by_event_time(memory, step, together):
    messages = [said("I live in Oslo.", 1), said("I moved to Rome.", 20)][::step]
    for batch in [messages] if together else [[message] for message in messages]:
        await memory.add_messages(ANA, batch)
    assert await current(memory) == {"home_city": "Lives in Rome"}
    assert await current(memory, as_of="2024-03-10T00:00:00Z") == {"home_city": "Lives in Oslo"}


async def test_hating_jazz_replaces_loving_it_and_leaves_hiking(memory):
    await memory.add_messages(ANA, [said("I love jazz", 1), said("I love hiking", 2), said("I hate jazz", 3)])
    assert await current(memory) == {"likes:hiking": "Loves hiking", "likes:jazz": "Hates jazz"}
    assert len(await facts(memory, history=True)) == 3


async def test_two_speakers_keep_their_own_homes(memory):
    await memory.add_messages(ANA, [said("I live in Oslo", 1, name="Ana"), said("I live in Rome", 2, name="Ben")])
    assert [fact.subject for fact in await facts(memory)] == ["Ana", "Ben"]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("change", ["I no longer work at Acme.", "I quit my job.", "I left Acme last week."])
async def test_a_change_with_no_new_value_ends_the_old_fact(memory, change, together):
    messages = [said("I work at Acme Corp.", 1), said(change, 20)]
    for batch in [messages] if together else [[message] for message in messages]:
        await memory.add_messages(ANA, batch)
    old, new = await facts(memory, history=True)
    assert old.until == new.at
    assert await current(memory) == {"employer": new.text}


@pytest.mark.parametrize("text", ["I no longer work at Acme.", "I used to work at Acme.", "I left Paris."])
async def test_ending_some_other_value_leaves_the_current_one(memory, text):
    await memory.add_messages(ANA, [said("I work at Globex.", 1)])
    await memory.add_messages(ANA, [said(text, 2)])
    assert await current(memory) == {"employer": "Works at Globex"}


async def test_singular_and_plural_are_one_item(memory):
    await memory.add_messages(ANA, [said("I have a peanut allergy.", 1)])
    await memory.add_messages(ANA, [said("I'm no longer allergic to peanuts.", 2)])
    assert list((await current(memory)).values()) == ["Is not allergic to peanuts"]


async def test_only_the_user_is_taken_at_their_word(memory):
    await memory.add_messages(ANA, [said("I live in Oslo.", role="assistant"), said("I live in Rome.", role="tool")])
    assert await current(memory) == {}


async def test_a_turn_files_facts_with_no_second_model_call(parts):
    model = ScriptedModel("Noted.")
    async with Agent(model, **parts) as agent:
        await agent.run("I work at Acme.", scope=ANA)
        await agent.run("I no longer work at Acme.", scope=ANA)
        assert await current(agent.memory) == {"employer": "No longer works at Acme"}
    assert len(model.requests) == 2


async def test_only_being_employed_by_something_names_an_employer(memory):
    await memory.add_messages(ANA, [said("I am employed by Acme.", 1), said("I work by hand.", 2)])
    assert await current(memory) == {"employer": "Works at Acme"}
