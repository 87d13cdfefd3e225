"""Every time argument takes the same forms, and days are the speaker's."""

from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from dormio import Agent, InputError, Memory, Query
from dormio.testing import ScriptedModel
from dormio_reminders import Reminders

ANA = "user:ana"
MARCH = datetime(2034, 3, 1, tzinfo=UTC)
FORMS = [
    MARCH,
    MARCH.astimezone(timezone(timedelta(hours=9))),
    date(2034, 3, 1),
    "2034-03-01",
    " 2034-03-01 00:00 ",
    "2034-03-01t00:00:00z",
    "2034-02-28T16:00:00-08:00",
    MARCH.timestamp(),
    str(int(MARCH.timestamp())),
    int(MARCH.timestamp()) * 1000,
]


def said(text, at, **more):
    return {"role": "user", "content": text, "timestamp": at, **more}


@pytest.mark.parametrize("form", FORMS, ids=repr)
async def test_every_time_argument_takes_the_same_forms(memory, form):
    record = await memory.remember(ANA, "Is on leave", at=form, expires_at=form)
    updated = await memory.update(ANA, record.id, until=form)
    message = (await memory.add_messages(ANA, [said("Off to the hills", form)])).added[0]
    query = Query(after=form, before=form, as_of=form)
    assert {record.at, record.expires_at, updated.until, message.at, query.after, query.before, query.as_of} == {MARCH}
    assert await memory.recall(ANA, "hills", as_of=form)
    assert (await Reminders(memory).create(ANA, "Pack", due=form)).due.astimezone(UTC).date() == MARCH.date()


@pytest.mark.parametrize("form", ["soon", "2034-02-30", "", True, float("nan"), 1e30, MARCH.replace(tzinfo=None)])
async def test_every_time_argument_refuses_the_same_forms(memory, form):
    for field in ("at", "until", "expires_at"):
        with pytest.raises(InputError, match="time"):
            await memory.remember(ANA, "Is on leave", **{field: form})
    with pytest.raises(ValueError, match="time"):
        Query(after=form)


async def test_a_timestamps_offset_gives_the_day_of_a_message_and_of_its_facts(memory):
    evening = "2024-03-05T19:30:00-08:00"
    await memory.add_messages(ANA, [said("I saw the dentist yesterday.", evening), said("I live in Fresno.", evening)])
    for block in (await memory.context(ANA, "dentist in Fresno"), await memory.briefing(ANA, "dentist in Fresno")):
        assert "[yesterday = 2024-03-04]" in block
        assert "2024-03-05" in block
        assert "2024-03-06" not in block
    [fact] = await memory.find(ANA, Query(keys=("home_city",)))
    assert fact.local_at.isoformat() == evening


async def test_keeping_the_offset_changes_no_id(memory):
    await memory.add_messages(ANA, [said("Hello", "2024-03-06T03:30:00Z")])
    assert not (await memory.add_messages(ANA, [said("Hello", "2024-03-05T19:30:00-08:00")])).added


async def test_a_message_with_no_offset_is_read_in_the_zone_that_its_speaker_was_in_then(memory):
    await memory.remember(ANA, "Time zone is America/Los_Angeles", key="timezone", at="2024-02-01")
    await memory.remember(ANA, "Time zone is Asia/Tokyo", key="timezone", at="2024-06-01")
    visits = ["2024-01-10T03:00:00Z", "2024-03-10T03:00:00Z", "2024-07-10T20:00:00Z", "2024-04-10"]
    await memory.add_messages(ANA, [said("I saw the dentist yesterday.", at) for at in visits])
    hits = await memory.recall(ANA, "dentist", where=Query(kinds=("message",)))
    assert sorted(f"{hit.record.local_at:%m-%d}" for hit in hits) == ["01-09", "03-09", "04-10", "07-11"]


async def test_each_speaker_has_their_own_zone(memory):
    at = "2024-03-05T23:00:00Z"
    zones = [
        said("My time zone is Asia/Tokyo.", at, name="Aiko"),
        said("My time zone is Europe/London.", at, name="Bo"),
    ]
    await memory.add_messages(ANA, zones + [said("The kiln comes tomorrow.", at, name=name) for name in ("Aiko", "Bo")])
    block = await memory.context(ANA, "When does the kiln come?")
    assert "Aiko: The kiln comes tomorrow. [tomorrow = 2024-03-07]" in block
    assert "Bo: The kiln comes tomorrow. [tomorrow = 2024-03-06]" in block


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("Time zone is europe/oslo", "Europe/Oslo"),
        ("Is in America/Argentina/Buenos_Aires.", "America/Argentina/Buenos_Aires"),
        ("Works on Pacific Time", "America/Los_Angeles"),
        ("Time zone is UTC-3", "Etc/GMT+3"),
        ("GMT +05:30", "Asia/Kolkata"),
        ("Time zone is UTC", "UTC"),
        ("Time zone is CST and/or UTC+99", None),
    ],
)
async def test_a_zone_is_read_as_people_name_it(memory, text, zone):
    await memory.remember(ANA, text, key="timezone")
    assert getattr(await memory.timezone(ANA), "key", None) == zone


async def test_the_users_own_zone_comes_before_an_ancestors_and_that_before_an_offset(memory):
    scope = "org:a/user:ana"
    await memory.add_messages(scope, [said("Hello", "2024-03-05T19:30:00+09:00")])
    assert (await Reminders(memory).create(scope, "Pack", due="2034-03-01T09:00")).due == MARCH
    await memory.remember("org:a", "Europe/Oslo", key="timezone")
    assert (await memory.timezone(scope)).key == "Europe/Oslo"
    await memory.remember(scope, "Asia/Dubai", key="timezone")
    assert (await memory.timezone(scope)).key == "Asia/Dubai"


async def test_yesterday_in_a_query_is_the_users(parts):
    evening = datetime(2024, 3, 6, 3, tzinfo=UTC)
    async with Memory.open(**parts, clock=lambda: evening) as memory:
        meals = [
            said("Lunch was soup", "2024-03-04T12:00:00-08:00"),
            said("Lunch was rice", "2024-03-05T12:00:00-08:00"),
        ]
        await memory.add_messages(ANA, meals)
        hits = await memory.recall(ANA, "What was lunch yesterday?")
    dates = {hit.record.text: reason.score for hit in hits for reason in hit.why if reason.signal == "date"}
    assert dates["Lunch was soup"] > dates["Lunch was rice"]


async def test_a_date_is_resolved_by_its_tense_or_not_at_all(memory):
    texts = ["I have an interview on Thursday.", "I had an interview on Thursday.", "I do an interview every Thursday."]
    await memory.add_messages(ANA, [said(text, "2024-03-05T10:00:00Z") for text in texts])
    block = await memory.context(ANA, "interview")
    assert f"{texts[0]} [Thursday = 2024-03-07]\n" in block
    assert f"{texts[1]} [Thursday = 2024-02-29]\n" in block
    assert f"{texts[2]}\n" in block


@pytest.mark.parametrize("offset", [5, "west", "+99:00", None])
async def test_a_users_own_value_under_the_offsets_key_is_passed_over(memory, offset):
    record = await memory.remember(ANA, "Keeps bees", at="2024-03-05T23:00:00Z", metadata={"utc_offset": offset})
    assert record.local_at.day == 5
    assert "2024-03-05" in await memory.context(ANA, "bees")


@pytest.mark.parametrize("context", ["stratified", "jit"])
@pytest.mark.parametrize(
    ("first", "settings", "clock"),
    [
        ("My time zone is Pacific/Honolulu.", {}, "2024-03-05 17:00 HST"),
        ("I'm on Eastern time.", {"timezone": "Asia/Tokyo"}, "2024-03-05 22:00 EST"),
        ("Hello", {"timezone": "Asia/Tokyo"}, "2024-03-06 12:00 JST"),
        ("Hello", {}, "2024-03-06 03:00 UTC"),
    ],
)
async def test_the_prompts_clock_is_the_users(parts, context, first, settings, clock):
    model, config = ScriptedModel(), {"context": context, "plugins": {"reminders": settings}}
    async with Agent(model, **parts | {"config": config}, clock=lambda: datetime(2024, 3, 6, 3, tzinfo=UTC)) as agent:
        await agent.run(first, scope=ANA)
        await agent.run("What day is it?", scope=ANA, conversation="later")
    assert clock in model.prompt


async def test_a_zone_that_only_a_timestamp_showed_lasts_from_turn_to_turn(parts):
    model = ScriptedModel()
    async with Agent(model, **parts, clock=lambda: datetime(2024, 3, 6, 3, tzinfo=UTC)) as agent:
        await agent.memory.add_messages(ANA, [said("Hello", "2024-03-01T09:00:00-08:00")])
        await agent.run("I saw the dentist yesterday.", scope=ANA)
        await agent.run("When did I see the dentist?", scope=ANA, conversation="later")
    assert "2024-03-05 19:00 -08" in model.prompt
    assert "[yesterday = 2024-03-04]" in model.prompt
