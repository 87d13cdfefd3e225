import asyncio
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from dormio import Changes, ConfigError, ConflictError, Edge, InputError, Memory, Query, Record

ANA = "user:ana"


def texts(items):
    return [getattr(item, "record", item).text for item in items]


@pytest.mark.parametrize("order", [1, -1])
async def test_a_later_value_replaces_an_earlier_one_in_either_order_of_arrival(memory, order):
    for city, at in [("Oslo", "2023-01-01"), ("Rome", "2024-01-01")][::order]:
        await memory.remember(ANA, f"Lives in {city}", key="home_city", at=at)
    assert texts(await memory.recall(ANA, "where does she live?")) == ["Lives in Rome"]
    assert texts(await memory.recall(ANA, "where does she live?", as_of="2023-06-01")) == ["Lives in Oslo"]
    assert await memory.recall(ANA, "where does she live?", as_of="2020-01-01") == []
    oslo, rome = await memory.history(ANA, "home_city")
    assert (oslo.text, oslo.until, rome.until) == ("Lives in Oslo", rome.at, None)


async def test_moving_back_gives_the_same_history_in_every_order(memory):
    for n, moves in enumerate(permutations([("Oslo", 2021), ("Rome", 2022), ("Oslo", 2023)])):
        for city, year in moves:
            await memory.remember(f"user:{n}", city, key="home_city", at=f"{year}-01-01")
        history = await memory.history(f"user:{n}", "home_city")
        spans = [(r.text, r.at.year, r.until and r.until.year) for r in history]
        assert spans == [("Oslo", 2021, 2022), ("Rome", 2022, 2023), ("Oslo", 2023, None)]


async def test_a_move_that_is_still_to_come_is_not_current(memory):
    await memory.remember(ANA, "Oslo", key="home_city", at="2020-01-01")
    await memory.remember(ANA, "Rome", key="home_city", at=datetime.now(UTC) + timedelta(days=30))
    assert texts(await memory.find(ANA)) == ["Oslo"]


async def test_two_subjects_each_keep_their_own_value(memory):
    await memory.remember(ANA, "Oslo", key="home_city", subject="Ana")
    await memory.remember(ANA, "Rome", key="home_city", subject="Ben")
    assert texts(await memory.find(ANA)) == ["Oslo", "Rome"]
    assert texts(await memory.history(ANA, "home_city", subject="ben")) == ["Rome"]


async def test_a_changed_taste_replaces_itself_and_no_other(memory):
    for year, text in enumerate(["I love jazz", "I love hiking", "I hate jazz"], 2020):
        await memory.remember(ANA, text, at=f"{year}-01-01")
    assert texts(await memory.find(ANA)) == ["I love hiking", "I hate jazz"]
    assert len(await memory.find(ANA, Query(history=True))) == 3


@pytest.mark.parametrize("key", [None, "pet"])
async def test_twenty_identical_facts_at_once_give_one_record(memory, key):
    records = await asyncio.gather(*(memory.remember(ANA, "Has a parrot", key=key) for _ in range(20)))
    assert {r.id for r in records} == {r.id for r in await memory.find(ANA, Query(history=True))} == {records[0].id}


async def test_twenty_values_at_once_give_one_current_and_a_whole_history(memory):
    await asyncio.gather(*(memory.remember(ANA, f"v{n}", key="k", at=f"{2000 + n}-01-01") for n in range(20)))
    assert texts(await memory.find(ANA)) == ["v19"]
    assert texts(await memory.history(ANA, "k")) == [f"v{n}" for n in range(20)]


async def test_the_assistants_repeating_a_fact_changes_nothing(memory):
    fact = await memory.remember(ANA, "Has a parrot", confidence=0.6)
    for _ in range(50):
        await memory.remember(ANA, "has a parrot.", source="assistant")
    assert await memory.find(ANA) == [fact]


async def test_a_fact_can_be_stated_again_after_it_was_edited_or_closed(memory):
    first = await memory.remember(ANA, "Has a parrot")
    await memory.update(ANA, first.id, text="Has a budgie")
    await memory.commit(ANA, Changes(close=[await memory.remember(ANA, "Has a parrot")]))
    await memory.remember(ANA, "Has a parrot")
    assert texts(await memory.find(ANA)) == ["Has a budgie", "Has a parrot"]


async def test_an_edit_is_found_by_its_new_words_only(memory):
    fact = await memory.remember(ANA, "Has a parrot")
    await memory.update(ANA, fact.id, text="Keeps bees", pinned=True)
    assert texts(await memory.recall(ANA, "bees")) == ["Keeps bees"]
    assert await memory.context(ANA, "parrot") == ""
    with pytest.raises(InputError, match='"key" cannot be edited'):
        await memory.update(ANA, fact.id, key="x")


async def test_a_stale_update_commits_nothing(memory):
    fact = await memory.remember(ANA, "Has a parrot")
    await memory.update(ANA, fact.id, importance=0.9)
    with pytest.raises(ConflictError):
        await memory.commit(ANA, Changes(add=[Record(text="new")], update=[fact.replace(importance=0.1)]))
    assert [r.importance for r in await memory.find(ANA)] == [0.9]


async def test_a_dry_run_tells_the_changes_and_makes_none(memory):
    result = await memory.commit(ANA, Changes(add=[Record(text="Has a parrot")]), dry_run=True)
    assert texts(result.added) == ["Has a parrot"]
    assert await memory.find(ANA) == []


async def test_edges_follow_their_records_and_wait_for_missing_ends(memory):
    bees, honey = Record(text="Keeps bees"), Record(text="Sells honey")
    link = [Edge(source=bees.id, relation="SO", target=honey.id), Edge(source=bees.id, relation="AT", target="Porto")]
    bees, honey = (await memory.commit(ANA, Changes(add=[bees, honey], link=link))).added
    assert {(e.target, e.pending) for e in await memory.edges(ANA, [bees.id])} == {(honey.id, False), ("Porto", True)}
    await memory.forget(ANA, bees.id)
    assert await memory.edges(ANA) == []


async def test_working_memory_expires_after_a_day(parts):
    now = [datetime(2024, 1, 1, tzinfo=UTC)]
    async with Memory.open(**parts, clock=lambda: now[0]) as memory:
        await memory.remember(ANA, "Draft is half done", layer="working")
        now[0] += timedelta(hours=23)
        assert len(await memory.find(ANA)) == 1
        now[0] += timedelta(hours=2)
        assert await memory.find(ANA) == await memory.recall(ANA, "draft") == []


async def test_a_layer_that_is_off_is_neither_written_nor_read(parts):
    async with Memory.open(**parts) as memory:
        await memory.remember(ANA, "Keeps bees")
    async with Memory.open(**parts, config={"layers": ["episodic"]}) as memory:
        assert await memory.recall(ANA, "bees") == []
        with pytest.raises(ConfigError, match="semantic layer is switched off"):
            await memory.remember(ANA, "Sells honey")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": " "}, "not empty"),
        ({"text": "x" * 1_000_001}, "the limit is 1,000,000"),
        ({"text": "x", "at": "soon"}, "not an ISO 8601 time"),
        ({"text": "x", "at": datetime(2024, 1, 1)}, "needs a time zone"),  # noqa: DTZ001
        ({"text": "x", "key": "k" * 257}, "the limit is 256"),
        ({"text": "x", "layer": "semantik"}, "layer"),
        ({"text": "x", "importance": 7}, "importance"),
        ({"text": "x", "metadata": {"a": object()}}, "JSON cannot"),
    ],
)
async def test_bad_input_is_named(memory, arguments, cause):
    with pytest.raises(InputError, match=cause):
        await memory.remember(ANA, **arguments)
