"""Speakers, nicknames, and words that are no names."""

import pytest
from tests.plugins.deep_sleep.sleeping import ANA, changed, links, said, sleep, texts

from dormio import Changes, Edge, Query, Record, stable_id
from dormio_deep_sleep import Runs


def spoken(*lines):
    pairs = (line.split(": ", 1) for line in lines)
    return [{"role": "user", "name": name, "content": text} for name, text in pairs]


CHAT = spoken(
    "Robert: Hey Isa! I started at the boatyard on Monday.",
    "Isadora: Hi Bob, well done. I live in Porto now.",
    "Robert: That is news, Isadora! My knee is slowly getting better.",
    "Isadora: Thanks, Bob. We adopted a greyhound last week.",
    "Robert: Lovely, Isa.",
)


async def made_by_an_earlier_sleep(memory, *names):
    """Entities that are linked from every message which holds their letters."""
    messages, changes = await memory.find(ANA, Query(kinds=("message",))), Changes()
    for name in names:
        id, sources = "sleep-" + stable_id("entity", name.casefold()), [m.id for m in messages if name in m.text]
        entity = Record(id=id, text=name, kind="entity", source="derived", derived_from=sources, searchable=False)
        changes += Changes(add=[entity], link=[Edge(source=each, relation="MENTIONS", target=id) for each in sources])
    return (await memory.commit(ANA, changes)).added


async def test_a_speaker_leads_to_their_own_facts_and_words_and_not_to_greetings(memory):
    await memory.add_messages(ANA, CHAT, conversation="c")
    await sleep(memory, "entity_links")
    assert sorted(await texts(memory, "entity")) == ["Isadora", "Robert"]
    assert await links(memory, "MENTIONS") == []
    assert await links(memory, "ABOUT") == [("Lives in Porto", "Isadora")]
    own = [(message["content"], message["name"]) for message in CHAT[:4]]
    assert sorted(await links(memory, "SAID_BY")) == sorted(own)


async def test_in_a_group_a_speaker_who_is_spoken_of_is_mentioned(memory):
    chat = [*CHAT, *spoken("Uma: Thanks, Isadora!", "Uma: Did you know that Isa sails?")]
    await memory.add_messages(ANA, chat, conversation="c")
    await sleep(memory, "entity_links")
    assert [pair for pair in await links(memory, "MENTIONS") if pair[1] == "Isadora"] == [
        ("Did you know that Isa sails?", "Isadora")
    ]


@pytest.mark.parametrize(
    ("first", "second", "entities"),
    [
        ("I saw my sister Katherine.", "I rang my sister Kat.", ["Katherine"]),
        ("I saw my dentist, Ottilie Brandt.", "I think Ottilie is from Cork.", ["Ottilie Brandt"]),
        ("I met Margaret, who goes by Peggy.", "I had tea with Peggy.", ["Margaret"]),
        ("I work with Elizabeth (Liz).", "I had tea with Liz.", ["Elizabeth"]),
        ("I think Sasha is short for Aleksandr.", "I had tea with Sasha.", ["Aleksandr"]),
        ("I saw my brother Sam and my boss Samantha.", "I told Sam about Samantha.", ["Sam", "Samantha"]),
        ("I saw my friend Dan and my friend Dana.", "I told Dan about Dana.", ["Dan", "Dana"]),
        ("I saw my friend Tom Baker and my son Tom.", "I told Tom about Tom Baker.", ["Tom", "Tom Baker"]),
        ("I flew to Porto (Portugal).", "I like Porto best in Portugal.", ["Porto", "Portugal"]),
        ("I read Lord of the Flies.", "I lent out Lord of the Flies.", ["Lord of the Flies"]),
    ],
)
async def test_two_names_are_one_entity_only_on_evidence(memory, first, second, entities):
    await memory.add_messages(ANA, said(first, second))
    await sleep(memory, "entity_links")
    assert sorted(await texts(memory, "entity")) == entities
    assert {(text, entities[0]) for text in (first, second)} <= set(await links(memory, "MENTIONS"))


async def test_a_pet_that_is_called_is_not_taken_for_the_listener(memory):
    chat = spoken("Maren: I bought a new lead today.", "Jon: Meet my dog, Max!", "Jon: Good boy, Max. He sat down.")
    await memory.add_messages(ANA, chat, conversation="c")
    await sleep(memory, "entity_links")
    assert "Max" in await texts(memory, "entity")


async def test_the_capitals_of_headings_make_no_entity(memory):
    lists = [f"1. **Useful Forums**: ask at Zorbix.\n## More Essentials {n}" for n in "12"]
    await memory.add_messages(ANA, [{"role": "assistant", "content": text} for text in lists])
    await sleep(memory, "entity_links")
    assert await texts(memory, "entity") == ["Zorbix"]


async def test_a_store_that_holds_nicknames_and_mere_words_is_put_right_and_that_can_be_undone(memory):
    more = spoken("Robert: See you on Fri. However, it may rain.", "Isadora: Not on Fri. However, Sat is free.")
    await memory.add_messages(ANA, CHAT + more, conversation="c")
    await made_by_an_earlier_sleep(memory, "Isa", "Isadora", "Bob", "Fri", "However")
    before = sorted(await texts(memory, "entity")), sorted(await links(memory, "MENTIONS"))
    report = await sleep(memory, "entity_links")
    assert sorted(await texts(memory, "entity")) == ["Isadora", "Robert"]
    assert await links(memory, "MENTIONS") == []
    assert changed(await sleep(memory, "entity_links")) == []
    await Runs(memory).undo(ANA, report.run)
    assert (sorted(await texts(memory, "entity")), sorted(await links(memory, "MENTIONS"))) == before


async def test_an_unknown_word_that_the_rules_would_miss_keeps_its_entity(memory):
    await memory.add_messages(ANA, said("Zorbix: good.", "Zorbix: bad."))
    await made_by_an_earlier_sleep(memory, "Zorbix")
    assert changed(await sleep(memory, "entity_links")) == []


async def test_an_entity_that_someone_has_used_is_kept_or_hands_on_its_links(memory):
    await memory.add_messages(ANA, [*CHAT, *spoken("Robert: On Fri.", "Isadora: Yes, on Fri.")], conversation="c")
    bob, fri = await made_by_an_earlier_sleep(memory, "Bob", "Fri")
    await memory.update(ANA, fri.id, pinned=True)
    yard = await memory.remember(ANA, "Boatyard", kind="entity")
    await memory.commit(ANA, Changes(link=[Edge(source=bob.id, relation="WORKS_AT", target=yard.id)]))
    await sleep(memory, "entity_links")
    assert sorted(await texts(memory, "entity")) == ["Boatyard", "Fri", "Isadora", "Robert"]
    assert await links(memory, "WORKS_AT") == [("Robert", "Boatyard")]
    assert changed(await sleep(memory, "entity_links")) == []
