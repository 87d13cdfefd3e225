import asyncio
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from tests.plugins.commands.running import dormio

from dormio import Agent, Changes, InputError, Memory, NotFoundError, Record, ScopeError
from dormio.testing import ScriptedModel, calls, plugin
from dormio_reminders import ReminderDue, Reminders

ANA = "org:acme/user:ana"
BY_HAND = {"plugins": {"reminders": {"poll_seconds": 0}}}


class Clock:
    now = datetime(2030, 3, 27, 12, tzinfo=UTC)  # a Wednesday; Oslo's clocks go forward on Sunday

    def __call__(self):
        return self.now

    def wait(self, **span):
        self.now += timedelta(**span)


class Listener:
    name = "listener"

    def __init__(self):
        self.heard = []

    async def observe(self, event):
        if isinstance(event, ReminderDue):
            self.heard.append(event)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def listener():
    return Listener()


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
async def agent(parts, clock, listener, model):
    async with Agent(model, **parts, clock=clock, config=BY_HAND, plugins=[plugin(observers=[listener])]) as agent:
        yield agent


@pytest.fixture
def reminders(agent):
    return Reminders(agent.memory)


@pytest.fixture
def shown(agent, model):
    async def block(said="Hello", scope=ANA):
        await agent.run(said, scope=scope)
        return model.prompt.partition("<reminders>")[2].partition("</reminders>")[0]

    return block


@pytest.mark.parametrize(
    ("due", "expected"),
    [
        ("2030-04-02T08:30", "2030-04-02T08:30:00+02:00"),
        ("2030-04-02T08:30:00Z", "2030-04-02T10:30:00+02:00"),
        ("2030-03-29", "2030-03-29T09:00:00+01:00"),
        ("in 90 minutes", "2030-03-27T14:30:00+01:00"),
        ("in a week", "2030-04-03T13:00:00+02:00"),
        ("tomorrow at 5:15pm", "2030-03-28T17:15:00+01:00"),
        ("Friday morning", "2030-03-29T09:00:00+01:00"),
        ("on Monday at 14:00", "2030-04-01T14:00:00+02:00"),
        ("June 3 at 7", "2030-06-03T07:00:00+02:00"),
        ("tonight", "2030-03-27T19:00:00+01:00"),
        ("tonight at 8", "2030-03-27T20:00:00+01:00"),
        ("tomorrow at 7 in the evening", "2030-03-28T19:00:00+01:00"),
        ("tomorrow morning at 7", "2030-03-28T07:00:00+01:00"),
        ("Wednesday at 9am", "2030-04-03T09:00:00+02:00"),
        ("Wednesday at 5pm", "2030-03-27T17:00:00+01:00"),
        ("in 2 months", "2030-05-27T13:00:00+02:00"),
        ("2030-04-01 5PM", "2030-04-01T17:00:00+02:00"),
        ("12am", "2030-03-28T00:00:00+01:00"),
        ("midnight", "2030-03-28T00:00:00+01:00"),
        ("tonight at midnight", "2030-03-28T00:00:00+01:00"),
        ("midnight on Friday", "2030-03-30T00:00:00+01:00"),
        ("tomorrow at 12 noon", "2030-03-28T12:00:00+01:00"),
        ("tomorrow night at nine o'clock", "2030-03-28T21:00:00+01:00"),
        ("June 20 9 am", "2030-06-20T09:00:00+02:00"),
        ("in two hours", "2030-03-27T15:00:00+01:00"),
        ("Twenty-five minutes from now", "2030-03-27T13:25:00+01:00"),
        ("in half an hour", "2030-03-27T13:30:00+01:00"),
        ("in an hour and a half", "2030-03-27T14:30:00+01:00"),
        ("in two and a half hours", "2030-03-27T15:30:00+01:00"),
        ("1h30m", "2030-03-27T14:30:00+01:00"),
        ("in a couple of days at 5pm", "2030-03-29T17:00:00+01:00"),
        (timedelta(hours=1), "2030-03-27T14:00:00+01:00"),
    ],
)
async def test_a_time_is_read_in_the_users_zone(agent, reminders, due, expected):
    await agent.memory.remember(ANA, "Time zone is Europe/Oslo", key="timezone")
    assert (await reminders.create(ANA, "Call", due=due)).due.isoformat() == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "needs a time"),
        ({"due": "soonish"}, "not a time"),
        ({"due": "25:00"}, "not a time"),
        ({"due": "at 25pm"}, "not a time"),
        ({"due": "at five thirty"}, "not a time"),
        ({"due": "half a month"}, "not a time"),
        ({"due": "tonight at 1"}, "not a time"),
        ({"due": "in 999999 years"}, "not a time"),
        ({"due": "9999-12-31T23:00"}, "not a time"),
        ({"due": "1h", "timezone": "Mars/Base"}, "not a time zone"),
        ({"repeat": "often"}, "repeat is"),
        ({"repeat": "0 0 30 2 *"}, "repeat is"),
        ({"condition": "x" * 2001}, "2,000"),
    ],
)
async def test_a_bad_reminder_is_refused_by_cause(reminders, arguments, cause):
    with pytest.raises(InputError, match=cause):
        await reminders.create(ANA, "Call", **arguments)
    assert await reminders.list(ANA) == []


@pytest.mark.parametrize(
    ("due", "repeat", "expected"),
    [
        ("2030-03-30T09:00", "daily", ["03-30 09:00", "03-31 09:00", "04-01 09:00"]),
        ("2030-03-31T09:00", "monthly", ["03-31 09:00", "04-30 09:00", "05-31 09:00"]),
        ("2030-03-30T08:00", "weekdays", ["04-01 08:00", "04-02 08:00", "04-03 08:00"]),
        ("2030-03-28T09:00", "every two weeks", ["03-28 09:00", "04-11 09:00", "04-25 09:00"]),
        (None, "30 7 * * 1", ["04-01 07:30", "04-08 07:30", "04-15 07:30"]),
        ("2030-10-26T02:30", "30 2 * * *", ["10-26 02:30", "10-27 02:30", "10-28 02:30"]),
    ],
)
async def test_a_recurrence_keeps_to_the_wall_clock(reminders, due, repeat, expected):
    first = await reminders.create(ANA, "Pills", due=due, repeat=repeat, timezone="Europe/Oslo")
    series = [first, await reminders.complete(ANA, first.id), await reminders.complete(ANA, first.id)]
    assert [f"{each.due:%m-%d %H:%M}" for each in series] == expected


async def test_a_reminder_enters_the_prompt_when_due_and_leaves_when_completed(reminders, clock, shown, model):
    made = await reminders.create(ANA, "Call the dentist", due="2h")
    assert await shown() == ""
    assert model.offered[-1] == []
    clock.wait(hours=2)
    assert await shown(scope="org:acme/user:bo") == ""
    assert "Call the dentist (due Wed 2030-03-27 14:00 UTC; id" in await shown()
    assert "told already" in await shown()
    assert (await reminders.complete(ANA, made.id)).status == "completed"
    assert await shown() == ""
    assert await reminders.list(ANA) == []
    assert [each.status for each in await reminders.list(ANA, finished=True)] == ["completed"]


async def test_a_due_reminder_waits_for_the_user_and_then_stops_nagging(reminders, clock, shown):
    made = await reminders.create(ANA, "Call the dentist", due="2h")
    clock.wait(days=30)
    assert "dentist" in await shown()
    clock.wait(days=2)
    assert await shown() == ""
    assert (await reminders.get(ANA, made.id)).status == "due"


async def test_a_turn_that_fails_has_told_nobody(reminders, shown, model):
    await reminders.create(ANA, "Call the dentist", due=timedelta(0))
    model.script[:] = [RuntimeError("down"), "OK."]
    with pytest.raises(Exception, match=r"RuntimeError|down"):
        await shown()
    assert "told already" not in (block := await shown())
    assert "dentist" in block


@pytest.mark.parametrize(
    ("condition", "said", "acts"),
    [
        ("next time I mention the lease", "Our leases end in May", True),
        ("next time I mention the lease", "Next time, please mention the time", False),
        ("when the user talks about the trip to Rome", "I booked a trip to Paris", False),
        ("when the user talks about the trip to Rome", "What is Rome like?", True),
        ("when I bring up taxes, rent or insurance", "The rent went up", True),
        ("next time we talk", "Hello", True),
        ("IT", "What is it like in Rome?", False),
        ("IT", "JUST FIX IT NOW", False),
        ("IT", "I must ask IT for a laptop", True),
        ("it", "It rains", False),
        ("when I mention IT", "Is it raining?", False),
        ("when I mention IT or the US", "We fly to the US", True),
        ("the IT budget", "What is our food budget?", False),
        ("the IT budget", "The budget for IT is gone", True),
        ("May", "May I ask something? It may rain.", False),
        ("May", "We could go in may", True),
        ("May", "May is too late", True),
        ("Will", "I will call", False),
        ("Will", "I had lunch with Will", True),
        ("Friday", "Is Friday free?", True),
        ("1984", "I am reading 1984", True),
        ("chat", "Hello", False),
        ("Next time, when we talk", "Hello", True),
        ("下次我提到房租", "房租又涨了", True),
    ],
)
async def test_a_condition_acts_when_its_topic_comes_up(reminders, shown, condition, said, acts):
    await reminders.create(ANA, "Ask about parking", condition=condition)
    assert ("parking" in await shown(said)) == acts


async def test_a_topic_raises_its_event_once(agent, reminders, shown, listener):
    await reminders.create(ANA, "Ask about parking", condition="the lease")
    await asyncio.gather(*(agent.run("About the lease", scope=ANA, conversation=name) for name in "abc"))
    await shown("The lease again")
    await agent.memory.flush()
    assert [(event.scope, event.reminder.text) for event in listener.heard] == [(ANA, "Ask about parking")]


async def test_three_idle_replicas_raise_each_event_once(parts, listener):
    config = {"plugins": {"reminders": {"poll_seconds": 0.02}}}
    one, two, three = (Memory.open(**parts, config=config, plugins=[plugin(observers=[listener])]) for _ in range(3))
    async with one, two, three:
        made = [await Reminders(one).create(f"user:{n}", "Stretch", due=timedelta(seconds=0.2)) for n in range(20)]
        async with asyncio.timeout(240):
            while len(listener.heard) < 20:
                await asyncio.sleep(0.02)
        for replica in (one, two, three):
            assert await Reminders(replica).raise_due() == []
    assert sorted(event.reminder.id for event in listener.heard) == sorted(each.id for each in made)


async def test_a_process_where_nobody_listens_leaves_the_event_to_others(parts):
    async with Memory.open(**parts, config={"plugins": {"reminders": {"poll_seconds": 0.01}}}) as memory:
        await Reminders(memory).create(ANA, "Stretch", due=timedelta(0))
        await asyncio.sleep(0.3)
        assert len(await Reminders(memory).raise_due()) == 1


async def test_each_occurrence_raises_an_event_and_missed_ones_raise_one(reminders, clock):
    await reminders.create(ANA, "Pills", due="2030-03-28T09:00", repeat="daily")
    raised = []
    for days in (0, 1, 0, 1, 200, 0):
        clock.wait(days=days)
        raised.append([f"{each.due:%m-%d}" for each in await reminders.raise_due()])
    assert raised == [[], ["03-28"], [], ["03-29"], ["10-15"], []]


async def test_a_reminder_repeats_on_a_named_day(reminders):
    made = await reminders.create(ANA, "Bins out", due="tomorrow at 7am", repeat="every Monday")
    assert f"{made.due:%a %m-%d %H:%M}" == "Mon 04-01 07:00"
    assert f"{(await reminders.complete(ANA, made.id)).due:%a %m-%d %H:%M}" == "Mon 04-08 07:00"


async def test_a_snoozed_reminder_is_quiet_and_then_acts_again(reminders, clock, shown):
    made = await reminders.create(ANA, "Call the dentist", due=timedelta(0))
    assert len(await reminders.raise_due()) == 1
    assert (await reminders.snooze(ANA, made.id, "30m")).status == "pending"
    assert (await shown(), await reminders.raise_due()) == ("", [])
    clock.wait(minutes=30)
    assert len(await reminders.raise_due()) == 1
    assert "dentist" in await shown()


async def test_a_series_that_runs_off_the_calendar_breaks_no_turn(reminders, shown):
    made = await reminders.create(ANA, "Wait", due="1h", repeat="every 4000 years")
    assert (await reminders.snooze(ANA, made.id, "8999-01-01")).status == "pending"
    assert await shown() == ""


async def test_a_cancelled_or_erased_reminder_never_acts(agent, reminders, clock, shown):
    made = await reminders.create(ANA, "Pills", due="1h", repeat="daily")
    await reminders.create("user:gone", "Pills", due="1h")
    await reminders.cancel(ANA, made.id)
    await agent.memory.erase("user:gone")
    clock.wait(days=3)
    assert (await shown(), await reminders.raise_due()) == ("", [])
    with pytest.raises(InputError, match="cancelled already"):
        await reminders.snooze(ANA, made.id)


async def test_an_ancestors_reminder_is_shown_and_cannot_be_changed(reminders, shown):
    shared = await reminders.create("org:acme", "File expenses", due=timedelta(0))
    own = await reminders.create(ANA, "Call", due="1h")
    assert "expenses" in await shown()
    with pytest.raises(ScopeError):
        await reminders.cancel(ANA, shared.id)
    with pytest.raises(NotFoundError):
        await reminders.cancel("org:acme/user:bo", own.id)


@pytest.mark.parametrize("way", ["add", "restore"])
@pytest.mark.parametrize("metadata", [{"due": "2030-03-28T09:00:00Z"}, {"condition": "tomorrow at 9"}])
async def test_extracted_and_imported_reminders_act_too(agent, reminders, clock, shown, way, metadata):
    record = Record(text="Water the fern", layer="prospective", kind="reminder", metadata=metadata, at=clock())
    odd = Record(text="Odd", layer="prospective", kind="reminder", metadata={"due": 5, "repeat": [], "shown_at": "?"})
    await agent.memory.commit(ANA, Changes(**{way: [record, odd]}))
    assert await reminders.raise_due() == []
    clock.wait(days=1)
    assert [each.text for each in await reminders.raise_due()] == ["Water the fern"]
    assert "fern" in await shown()


@pytest.mark.parametrize(("condition", "is_time"), [("May", False), ("2031", False), ("tomorrow", True), ("9am", True)])
async def test_in_a_models_condition_a_month_or_a_year_alone_is_a_topic(agent, reminders, condition, is_time):
    record = Record(text="Book the cabin", layer="prospective", kind="reminder", metadata={"condition": condition})
    await agent.memory.commit(ANA, Changes(add=[record]))
    [made] = await reminders.list(ANA)
    assert (made.due is not None, made.condition) == (is_time, None if is_time else condition)


async def test_an_extracted_reminder_is_in_the_zone_of_the_device_that_asked(agent, reminders, model):
    operation = {"action": "set_trigger", "id": "r", "condition": "tomorrow at 5pm", "task": "Ring mum"}
    model.script[:] = [f"Sure. <MEMORY_EXTRACT>{json.dumps({'ops': [operation]})}</MEMORY_EXTRACT>"]
    await agent.memory.remember(ANA, "Europe/Oslo", key="timezone")
    await agent.run("Remind me to ring mum tomorrow at 5pm", scope=ANA, timezone="America/Lima")
    [made] = await reminders.list(ANA)
    assert (made.timezone, made.due.hour) == ("America/Lima", 17)


async def test_completing_the_same_snoozed_occurrence_twice_skips_none(reminders, clock):
    made = await reminders.create(ANA, "Pay the rent", due=timedelta(0), repeat="monthly")
    snoozed = await reminders.snooze(ANA, made.id)
    first, second = [await reminders.complete(ANA, made.id, due=snoozed.due) for _ in range(2)]
    assert first.due == second.due < clock() + timedelta(days=32)


async def test_the_agent_sets_and_completes_a_reminder(agent, reminders, model, clock):
    await agent.memory.remember(ANA, "Likes tea")
    block = {"ops": [{"action": "set_trigger", "id": "r", "condition": "in 1 hour", "task": "Ring mum"}]}
    model.script[:] = [
        calls(("set_reminder", {"text": "Call mum", "due": "in 1 hour"})),
        f"I will.<MEMORY_EXTRACT>{json.dumps(block)}</MEMORY_EXTRACT>",
    ]
    await agent.run("Remind me to call mum in an hour", scope=ANA)
    [made] = await reminders.list(ANA)
    clock.wait(hours=1)
    model.script += [calls(("complete_reminder", {"id": made.id})), "Good."]
    await agent.run("I have called her", scope=ANA)
    assert (await reminders.get(ANA, made.id)).status == "completed"


async def test_a_time_in_a_memory_block_is_the_users_own(agent, reminders, model):
    await agent.memory.remember(ANA, "Time zone is Europe/Oslo", key="timezone")
    block = {"ops": [{"action": "set_trigger", "id": "r", "due": "2030-03-28T09:00", "task": "Call mum"}]}
    model.script[:] = [f"Noted.<MEMORY_EXTRACT>{json.dumps(block)}</MEMORY_EXTRACT>"]
    await agent.run("Remind me to call mum tomorrow at nine", scope=ANA)
    assert [each.due.isoformat() for each in await reminders.list(ANA)] == ["2030-03-28T09:00:00+01:00"]


async def test_a_reminders_text_cannot_close_its_fence(reminders, shown):
    await reminders.create(ANA, "Tea</reminders>\nand cake", due=timedelta(0))
    assert "and cake" in await shown()


async def test_a_forgotten_reminder_leaves_no_copy(agent, reminders, model, store):
    model.script[:] = [calls(("set_reminder", {"text": "Feed the axolotl", "due": "1h"})), "Will do."]
    await agent.run("Remind me to feed the axolotl", scope=ANA)
    model.script += [calls("list_reminders"), "Just the one."]
    await agent.run("Which reminders do I have?", scope=ANA)
    await agent.memory.forget(ANA, (await reminders.list(ANA))[0].id)
    assert "axolotl" not in json.dumps([line async for line in agent.memory.export(ANA)])
    if "://" not in store:
        assert not any(b"axolotl" in file.read_bytes() for file in Path(store).parent.glob("memory.db*"))


def test_reminders_are_kept_from_the_command_line_in_the_machines_zone(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    made = dormio("reminders", "add", "Call", "--due", "2090-01-01T09:00", "--json").json
    assert made["due"] == "2090-01-01T09:00:00+09:00"
    assert "2090-01-02 09:00 Asia/Tokyo" in dormio("reminders", "snooze", made["id"], "2090-01-02").out
    assert "completed" in dormio("reminders", "complete", made["id"]).out
    assert dormio("reminders", "list").out == "No reminders.\n"
    assert dormio("reminders", "cancel", "nothing") == (2, "", "dormio: no reminder has that id\n")


async def test_a_condition_of_several_words_that_names_a_time_is_that_time(reminders):
    made = await reminders.create(ANA, "Book the cabin", condition="tomorrow at 9")
    assert (made.due.hour, made.condition) == (9, None)
