from datetime import UTC, datetime

import pytest

from dormio import ConflictError, InputError, Memory, Query, vocabulary

ANA = "user:ana"
FACTS = Query(kinds=("fact",))


async def told(memory, *texts):
    await memory.add_messages(ANA, [{"role": "user", "content": text, "timestamp": "2024-01-01"} for text in texts])
    return await memory.find(ANA, Query(layers=("semantic",)))


@pytest.mark.parametrize(
    ("said", "text", "key", "value"),
    [
        ("I'm allergic to sesame.", "Is allergic to soy", "allergy:soy", "soy"),
        ("I'm allergic to sesame.", "I am allergic to pine nuts", "allergy:pine_nuts", "pine nuts"),
        ("I'm allergic to sesame.", "Is badly allergic to sesame", "allergy:sesame", "sesame"),
        ("I'm allergic to sesame.", "Is not allergic to sesame", "allergy:sesame", None),
        ("I'm allergic to sesame.", "Gets a rash from wool", None, None),
        ("I live in Oslo.", "Lives in Bergen", "home_city", "Bergen"),
        ("I live in Oslo.", "Has settled by the sea", "home_city", None),
    ],
)
async def test_the_key_and_the_value_follow_the_text(memory, said, text, key, value):
    [old] = await told(memory, said)
    new = await memory.update(ANA, old.id, text=text)
    assert (new.id, new.key, vocabulary.VALUE.of(new)) == (old.id, key, value)
    assert await memory.find(ANA, FACTS) == [new]


async def test_each_edit_shows_in_the_history_even_by_a_clock_that_stands_still(parts):
    async with Memory.open(clock=lambda: datetime(2025, 1, 1, tzinfo=UTC), **parts) as memory:
        fact = await memory.remember(ANA, "Lives in Oslo", key="home")
        await memory.update(ANA, fact.id, text="Lives in Bergen")
        history = await memory.history(ANA, "home")
    assert [(r.text, r.until is None) for r in history] == [("Lives in Oslo", False), ("Lives in Bergen", True)]


async def test_an_edit_wins_in_the_next_briefing_and_the_old_sentence_is_outdated(memory):
    [old] = await told(memory, "I live in Oslo.")
    await memory.update(ANA, old.id, text="Lives in Bergen")
    for shown in (await memory.briefing(ANA, "Do I live in Oslo?"), await memory.context(ANA, "Do I live in Oslo?")):
        current = [line for line in shown.splitlines() if "outdated" not in line and "true until" not in line]
        assert "Bergen" in "".join(current)
        assert "Oslo" not in "".join(current)


async def test_an_edited_statement_becomes_a_fact(memory):
    [old] = await told(memory, "My commute takes me ninety minutes by ferry every day.")
    new = await memory.update(ANA, old.id, text="Commutes by tram")
    assert (old.kind, new.kind, vocabulary.QUOTE_SPAN.of(new)) == ("statement", "fact", None)
    lines = (await memory.briefing(ANA, "How is my commute?")).splitlines()
    assert all("outdated" in line or "true until" in line for line in lines if "ferry" in line)
    assert any("tram" in line for line in lines)


async def test_an_edit_onto_a_key_that_is_taken_leaves_one_value(memory):
    sesame, _ = await told(memory, "I'm allergic to sesame.", "I'm allergic to soy.")
    await memory.update(ANA, sesame.id, text="Is allergic to soy")
    assert [record.id for record in await memory.find(ANA, FACTS)] == [sesame.id]


async def test_always_can_be_set_and_cleared_and_leaves_no_history(memory):
    fact = await memory.remember(ANA, "The shed is green")
    await memory.update(ANA, fact.id, always=True)
    assert "shed" in (await memory.briefing(ANA, "hello")).standing
    assert (await memory.update(ANA, fact.id, always=None)).metadata == {}
    assert len(await memory.find(ANA, Query(history=True))) == 1
    with pytest.raises(InputError, match="always is True, False or None"):
        await memory.update(ANA, fact.id, always="yes")


async def test_forgetting_an_edited_fact_takes_its_earlier_values(memory):
    [old] = await told(memory, "I'm allergic to sesame.")
    await memory.update(ANA, old.id, text="Is allergic to soy")
    await memory.forget(ANA, old.id)
    assert "sesame" not in str([row async for row in memory.export(ANA)])


async def test_an_edit_from_values_that_have_changed_since_is_refused(memory):
    fact = await memory.remember("user:ana", "Budget: 100", expires_at="2099-01-01T00:00:00Z")
    seen = {"text": "Budget: 100", "expires_at": "2099-01-01T01:00:00+01:00"}
    await memory.update("user:ana", fact.id, text="Budget: 1000", expected=seen)
    with pytest.raises(ConflictError, match="the text has changed"):
        await memory.update("user:ana", fact.id, text="Budget: 250", expected=seen)
    with pytest.raises(InputError, match="may name only"):
        await memory.update("user:ana", fact.id, text="Budget: 250", expected={"txet": ""})
    assert (await memory.get("user:ana", fact.id)).text == "Budget: 1000"
