import json
from datetime import UTC, datetime, timedelta

import pytest

from dormio import Changes, Memory, PluginError, Query, Record
from dormio_deep_sleep import Runs

ANA = "org:acme/user:ana"
ALL = Query(history=True, hidden=True)
NOW = datetime(2030, 6, 1, tzinfo=UTC)
CHAT = [
    "I live in Oslo.",
    "Noted.",
    "I once met Zebulon at a fair.",
    "What did Zebulon say?",
    "Zebulon was kind.",
    "Good.",
]


def keeping(parts, now, **periods):
    return Memory.open(**parts, clock=lambda: now[0], config={"plugins": {"retention": periods}})


async def chat(memory, days_ago, texts=CHAT, scope=ANA):
    at = (NOW - timedelta(days=days_ago)).isoformat()
    messages = [
        {"role": ("user", "assistant")[n % 2], "content": text, "timestamp": at} for n, text in enumerate(texts)
    ]
    await memory.add_messages(scope, messages, conversation=f"c{days_ago}")


async def stored(memory):
    rows = [row async for row in memory.export(ANA)]
    return json.dumps([rows, await memory.host("deep_sleep").state.scan(ANA)], default=str)


async def test_it_is_idle_until_a_period_is_set(parts):
    async with keeping(parts, [NOW]) as memory:
        await chat(memory, 4000)
        assert not (await memory.sleep(ANA, phases=["retention"])).phases[0].changes


async def test_a_programs_own_kind_named_statement_is_a_record_like_any_other(parts):
    async with keeping(parts, [NOW], messages_days=30) as memory:
        own = Record(text="The mortgage balance is 4,300", kind="statement", at=NOW - timedelta(days=90))
        await memory.commit(ANA, Changes(add=[own]))
        recalled = [hit.record for hit in await memory.recall(ANA, "mortgage balance")]
        listed = (await memory.forget_about(ANA, "the mortgage", dry_run=True)).doubtful
        await memory.sleep(ANA, phases=["retention"])
        assert [[record.id for record in each] for each in (recalled, listed, await memory.find(ANA))] == [[own.id]] * 3


async def test_old_messages_go_from_summaries_and_undo_logs_and_their_facts_stay(parts):
    now = [NOW]
    async with keeping(parts, now, messages_days=90) as memory:
        await chat(memory, 85)
        await chat(memory, 1, ["Any news?", "None."])
        undone = await memory.sleep(ANA)
        assert await memory.find(ANA, ALL.replace(kinds=("summary",)))
        await Runs(memory).undo(ANA, undone.run)
        await memory.sleep(ANA)
        now[0] += timedelta(days=6)
        report = await memory.sleep(ANA)
        await Runs(memory).undo(ANA, report.run)
        assert "Zebulon" not in await stored(memory)
        assert [record.text for record in await memory.find(ANA, ALL)] == ["Lives in Oslo", "Any news?", "None."]
        assert (await memory.recall(ANA, "where do I live?"))[0].record.text == "Lives in Oslo"


async def test_a_fact_lapses_by_when_it_was_last_said_and_leaves_its_message(parts):
    async with keeping(parts, [NOW], facts_days=30) as memory:
        await chat(memory, 60, ["I live in Oslo. I am allergic to peanuts."])
        await chat(memory, 5, ["I am allergic to peanuts."])
        await memory.sleep(ANA, phases=["retention"])
        assert [fact.key for fact in await memory.find(ANA, Query(kinds=("fact",)))] == ["allergy:peanuts"]
        assert "I live in Oslo." in await stored(memory)


async def test_a_dry_run_shows_what_would_go_and_takes_nothing(parts):
    async with keeping(parts, [NOW], days={"ticket": 7}) as memory:
        await memory.remember(ANA, "Printer jams", kind="ticket", at=NOW - timedelta(days=8))
        run = await Runs(memory).describe(await memory.sleep(ANA, dry_run=True))
        [phase] = (phase for phase in run.phases if phase.name == "retention")
        assert [(change.action, "Printer jams" in change.description) for change in phase.changes] == [
            ("forgotten", True)
        ]
        assert len(await memory.find(ANA)) == 1


async def test_each_tenant_has_its_own_period(parts):
    tenants = {"org:acme": {"plugins": {"retention": {"messages_days": 10}}}}
    async with Memory.open(**parts, clock=lambda: NOW, config={"tenants": tenants}) as memory:
        for scope in (ANA, "org:other"):
            await chat(memory, 20, ["Hello?"], scope)
            await memory.sleep(scope)
        assert await memory.scopes() == ["org:other"]


def test_a_period_of_no_days_is_refused():
    with pytest.raises(PluginError, match="messages_days"):
        Memory.open(config={"plugins": {"retention": {"messages_days": 0}}})
