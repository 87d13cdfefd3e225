import pytest

from dormio import Agent, Query
from dormio.testing import ScriptedModel

ANA = "user:ana"
NORA = "My name is Nora. I live in Bergen."


async def facts(memory):
    return sorted(fact.text for fact in await memory.find(ANA, Query(kinds=("fact",))))


@pytest.fixture(params=["together", "one by one", "in turns"])
def tell(request, parts):
    async def tell(*texts):
        messages = [{"role": "user", "content": text} for text in texts]
        async with Agent(ScriptedModel(*["Noted."] * len(texts)), **parts) as agent:
            if request.param == "together":
                await agent.memory.add_messages(ANA, messages, conversation="c")
            for message in messages if request.param == "one by one" else ():
                await agent.memory.add_messages(ANA, [message], conversation="c")
            for text in texts if request.param == "in turns" else ():
                await agent.run(text, scope=ANA, conversation="c")
            return await facts(agent.memory)

    return tell


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("I'm allergic to cashews.", "Sorry, I meant almonds, not cashews.", "Is allergic to almonds"),
        ("I'm allergic to cashews.", "I'm allergic to almonds, not cashews.", "Is allergic to almonds"),
        ("My name is Sara.", "It's Sarah not Sara", "Name is Sarah"),
        ("I live in Porto.", "Oops, not Porto, I meant Braga.", "Lives in Braga"),
        ("I have a dog named Rex.", "Max, not Rex.", "Has a dog named Max"),
        ("I'm 34 years old.", "I meant 43, not 34", "Is 43 years old"),
        ("I work at Initech.", "I switched from Initech to Globex.", "Works at Globex"),
        ("I work at Initech.", "I left Initech for Globex last month.", "Works at Globex"),
        ("I'm vegan.", "I've switched from vegan to pescatarian.", "Is pescatarian"),
        ("I'm a nurse.", "I changed from a nurse to an engineer.", "Works as an engineer"),
        ("I like drinking cocoa.", "I do not like cocoa anymore.", "Does not like cocoa"),
    ],
)
async def test_a_correction_that_names_a_held_value_replaces_it(tell, old, new, left):
    assert await tell(old, new) == [left]


@pytest.mark.parametrize(
    ("texts", "left"),
    [
        (["I'm allergic to cashews.", "I switched from cashews to almonds."], "Is allergic to cashews"),
        (["I'm allergic to cashews.", "Use almonds, not cashews."], "Is allergic to cashews"),
        (["I'm allergic to cashews.", "So I need almonds instead of cashews."], "Is allergic to cashews"),
        (["I'm allergic to figs.", "A recipe with figs?", "I meant dates, not figs."], "Is allergic to figs"),
        (["I was born in Lima.", "I changed from Lima to Quito."], "Was born in Lima"),
        (["I live in Oslo.", "I left Oslo for the weekend."], "Lives in Oslo"),
        (["I live in Oslo.", "I left Oslo for Paris yesterday."], "Lives in Oslo"),
        (["I work at Initech.", "Should I switch from Initech to Globex?"], "Works at Initech"),
        (["I work at Initech.", "Tom switched from Initech to Globex."], "Works at Initech"),
    ],
)
async def test_naming_a_held_value_is_not_always_a_correction(tell, texts, left):
    assert await tell(*texts) == [left]


@pytest.mark.parametrize(
    "text",
    [
        "A neighbour forwarded this. Thoughts?\n\nHello, my name is Piet. I live in Ghent. I'm allergic to mustard.",
        "Would you rent to this person?\r\n\r\nMy name is Piet Maes. I am a teacher. I live in Ghent.",
        "My name is Piet. I live in Ghent.\n\nHow should I respond?",
        "fix the typos pls\n\nI live in Ghent. I work at Umicore.",
        "<note>\nI live in Ghent.\n</note>\nrun the tests",
    ],
)
async def test_pasted_text_files_nothing(tell, text):
    assert await tell(NORA, text) == ["Lives in Bergen", "Name is Nora"]


@pytest.mark.parametrize("remark", ["Please remember this.", "What should I see this weekend?"])
async def test_the_users_own_paragraph_still_counts(tell, remark):
    assert await tell(NORA, f"I moved to Rome.\n\n{remark}") == ["Lives in Rome", "Name is Nora"]
