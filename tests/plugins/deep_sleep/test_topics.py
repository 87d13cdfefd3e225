import pytest
from tests.plugins.deep_sleep.sleeping import ANA, changed, links, said, sleep

from dormio import Memory
from dormio.testing import WordEmbedder

CHATTER = [f"word{n} and term{n}" for n in range(30)]


@pytest.fixture
def parts(store):
    """With so many dimensions no two of these words share one."""
    return {"store": store, "embedder": WordEmbedder(2000)}


async def talk(memory, **conversations):
    for name, messages in {"chatter": said(*CHATTER), **conversations}.items():
        await memory.add_messages(ANA, messages, conversation=name)


async def test_a_message_is_linked_to_earlier_ones_on_its_subject(memory):
    await talk(memory, may=said("We camped by a lake", "The lake was cold"), june=said("We camped in a forest"))
    await sleep(memory, "topic_links")
    assert await links(memory, "REVISITS") == [("We camped in a forest", "We camped by a lake")]
    assert await links(memory, "ECHOES") == [("The lake was cold", "We camped by a lake")]
    assert changed(await sleep(memory, "topic_links")) == []


async def test_one_speaker_does_not_revisit_what_another_said(memory):
    await talk(memory, may=said("We camped by a lake"), june=said(*CHATTER, "We camped in a forest", name="Bo"))
    await sleep(memory, "topic_links")
    assert await links(memory, "REVISITS") == []


async def test_what_is_said_every_day_makes_no_hub(memory):
    await talk(memory, **{f"day{n}": said("Walked the dog") for n in range(20)})
    await sleep(memory, "topic_links")
    targets = [edge.target for edge in await memory.edges(ANA)]
    assert max(map(targets.count, targets)) == 10


async def test_the_mentions_of_a_common_name_are_weak_links(memory):
    greetings = [f"Hello, Marta, on day {n}" for n in range(20)]
    await memory.add_messages(ANA, said("I bought a kayak from Bo for Marta", "We visited Bo", *greetings))
    await sleep(memory, "entity_links")
    weights = {((await memory.get(ANA, edge.target)).text, edge.weight) for edge in await memory.edges(ANA)}
    assert weights == {("Bo", 1), ("Marta", 0.05)}


async def test_with_no_embedder_it_links_nothing(store):
    async with Memory.open(store, embedder="off") as memory:
        await talk(memory, may=said("We camped by a lake"), june=said("We camped in a forest"))
        assert changed(await sleep(memory, "topic_links")) == []
