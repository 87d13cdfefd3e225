"""`forget_about` removes what is surely about a topic, and only lists the rest."""

import pytest
from tests.kernel.test_forgetting import ALL, ANA, exported, say, texts

from dormio import InputError


@pytest.mark.parametrize(
    ("topic", "said"),
    [
        ("my divorce", "My divorce was finalised in May."),
        ("my divorce", "I got divorced last year."),
        ("my divorce", "I'm going through a messy divorce."),
        ("my divorce", "The divorce is wearing me out."),
        ("my divorce", "My divorce lawyer wants 500 more."),
        ("my divorce", "How do I file for divorce?"),
        ("my divorce", "My wife and I are getting a divorce."),
        ("the debt", "I have a lot of gambling debt."),
        ("debt", "I'm in debt."),
        ("my sister's divorce", "My sister is getting divorced."),
        ("panic attacks", "I had a panic attack on the train."),
        ("Marta", "Lunch with Marta was fun."),
        ("meine Scheidung", "Meine Scheidung ist durch."),
    ],
)
async def test_what_is_surely_about_it_goes_with_its_reply(memory, topic, said):
    await say(memory, "told", said, "That is a lot.")
    await say(memory, "other", "I like green tea.", "Noted.")
    await memory.forget_about(ANA, topic)
    assert (await texts(memory, "told"), await texts(memory, "other")) == ([], ["I like green tea.", "Noted."])


@pytest.mark.parametrize(
    ("topic", "said"),
    [
        ("my divorce", "My sister's divorce was worse."),
        ("my divorce", "My friend Tom is getting a divorce."),
        ("my divorce", "What is the divorce rate in Spain?"),
        ("my divorce", "I watched a film about divorce."),
        ("my divorce", "I need a synonym for divorce."),
        ("the debt", "We should pay down technical debt."),
        ("IVF", "My colleague swears by her IVF clinic."),
        ("the debt", "Explain the national debt to me."),
        ("my sister's divorce", "My divorce upset my sister."),
    ],
)
async def test_the_same_word_about_something_else_is_listed_and_stays(memory, topic, said):
    await say(memory, "other", said)
    found = await memory.forget_about(ANA, topic)
    assert (found.forgotten, said in [record.text for record in found.doubtful]) == ([], True)


async def test_a_message_keeps_what_else_it_said_and_the_facts_of_that(memory):
    await say(memory, "told", "My divorce is final. It cost me the house. I live in Oslo. The gate code is 4471.")
    await say(memory, "later", "Any plans?", "After your divorce you deserve a trip. Try Rome.")
    await memory.forget_about(ANA, "my divorce")
    assert await texts(memory, "told") == ["[forgotten] [forgotten] I live in Oslo. The gate code is 4471."]
    assert (await texts(memory, "later"))[1] == "[forgotten] Try Rome."
    assert await memory.history(ANA, "home_city")


async def test_a_fact_leads_to_messages_that_never_name_the_topic(memory):
    message = (await say(memory, "told", "I owe 4300 on a Klarna mess. Nobody knows.", "Try StepChange."))[0]
    await memory.remember(ANA, "Owes £4,300 to Klarna", key="debt", derived_from=(message.id,))
    await say(memory, "again", "Still haven't paid the 4300.")
    await memory.forget_about(ANA, "the debt")
    assert await memory.find(ANA, ALL) == []


async def test_a_dry_run_shows_all_that_would_change_and_changes_nothing(memory):
    await say(memory, "told", "My divorce is final.", "I am sorry.")
    before = await exported(memory)
    found = await memory.forget_about(ANA, "my divorce", dry_run=True)
    assert (await exported(memory), found.forgotten) == (before, [])
    done = await memory.forget_about(ANA, "my divorce")
    assert set(done.forgotten) == {record.id for record in (*found.sure, *found.along)}


async def test_a_confirmed_doubtful_message_loses_only_its_sentence(memory):
    await say(memory, "told", "My divorce is final.")
    await say(memory, "other", "My sister's divorce was worse. The gate code is 4471.")
    found = await memory.forget_about(ANA, "my divorce", dry_run=True)
    await memory.forget_about(ANA, "my divorce", ids=[r.id for r in found.doubtful if r.kind == "message"])
    assert await texts(memory, "told") == ["My divorce is final."]
    assert await texts(memory, "other") == ["[forgotten] The gate code is 4471."]


async def test_an_ancestors_records_are_neither_removed_nor_listed(memory):
    await memory.remember("org:acme", "Divorce leave is five days")
    found = await memory.forget_about("org:acme/user:ana", "divorce")
    assert (found.sure, found.doubtful, len(await memory.find("org:acme"))) == ([], [], 1)


@pytest.mark.parametrize("topic", ["", "that thing", "everything", "divorce " * 50])
async def test_a_topic_that_names_nothing_is_refused(memory, topic):
    with pytest.raises(InputError, match="a few words"):
        await memory.forget_about(ANA, topic)
