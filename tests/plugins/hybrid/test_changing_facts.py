import pytest

from dormio import Changes, Memory, Record

ANA = "user:ana"


@pytest.fixture
async def memory(parts):
    async with Memory.open(**parts, config={"disable": ["rules"]}) as memory:
        yield memory


async def state(memory, message, fact, day, reply=None):
    messages = [{"role": "user", "content": message, "id": day, "timestamp": f"{day}T09:00:00Z", "conversation": day}]
    messages += [{"role": "assistant", "content": reply, "conversation": day}] if reply else []
    said = (await memory.add_messages(ANA, messages)).added[0]
    stated = Record(text=fact, key="home_city", at=said.at, derived_from=(said.id,), message_id=day)
    return (await memory.commit(ANA, Changes(add=[stated]))).added[0]


@pytest.fixture
async def moved(memory):
    await state(memory, "I live in Oslo.", "Lives in Oslo", "2023-01-01", reply="Oslo is a fine place to live!")
    await state(memory, "I moved to Rome.", "Lives in Rome", "2024-01-01")
    return memory


@pytest.mark.parametrize("query", ["Where do I live?", "Oslo"])
async def test_a_message_whose_fact_was_replaced_ranks_below_the_current_one(moved, query):
    hits = await moved.recall(ANA, query)
    assert "Rome" in hits[0].record.text
    assert [hit.outdated for hit in hits if "Oslo" in hit.record.text] == [True, True]


async def test_the_context_gives_only_the_current_value(moved):
    block = await moved.context(ANA, "Where do I live?")
    assert "Rome" in block
    assert "Oslo" not in block


async def test_a_question_about_the_past_gets_the_old_message_marked(moved):
    lines = (await moved.context(ANA, "Where did I live before?")).splitlines()
    assert "user (outdated: this has since changed): I live in Oslo." in lines


@pytest.mark.parametrize("query", ["What was my home city in June 2023?", "What was my previous home city?"])
async def test_a_query_about_an_earlier_time_finds_the_fact_that_was_true_then(memory, query):
    await memory.remember(ANA, "Oslo", key="home_city", at="2022-01-01")
    await memory.remember(ANA, "Rome", key="home_city", at="2024-01-01")
    assert [(hit.record.text, hit.outdated) for hit in await memory.recall(ANA, query)] == [
        ("Oslo", True),
        ("Rome", False),
    ]
    assert "true until 2024-01-01" in await memory.context(ANA, query)
    assert [hit.record.text for hit in await memory.recall(ANA, "What is my home city?")] == ["Rome"]


async def test_as_of_then_the_old_message_is_current_again(moved):
    hits = await moved.recall(ANA, "Where do I live?", as_of="2023-06-01")
    assert all("Oslo" in hit.record.text and not hit.outdated for hit in hits)
    assert hits


async def test_the_rest_of_an_outdated_message_can_still_be_recalled(memory):
    await state(memory, "I live in Oslo, and my tortoise hibernates in the fridge.", "Lives in Oslo", "2023-01-01")
    await state(memory, "I moved to Rome.", "Lives in Rome", "2024-01-01")
    assert "(outdated: this has since changed): I live in Oslo, and my" in await memory.context(ANA, "tortoise fridge")


async def test_a_fact_and_its_message_take_one_place(memory):
    await state(memory, "I live in Oslo.", "Lives in Oslo", "2023-01-01")
    [hit] = await memory.recall(ANA, "Oslo")
    assert (hit.record.kind, hit.record.message_id) == ("fact", "2023-01-01")


async def test_a_message_that_says_more_than_its_fact_is_the_one_in_the_context(memory):
    await state(memory, "I live in Oslo, above a noisy bakery.", "Lives in Oslo", "2023-01-01")
    block = await memory.context(ANA, "home city Oslo")
    assert block.count("Oslo") == 1
    assert "bakery" in block


async def test_a_forgotten_fact_is_recalled_from_neither_itself_nor_its_message(memory):
    fact = await state(memory, "I live in Oslo.", "Lives in Oslo", "2023-01-01")
    assert await memory.recall(ANA, "Oslo")
    await memory.forget(ANA, fact.id)
    assert not [hit for hit in await memory.recall(ANA, "Oslo") if "Oslo" in hit.record.text]
