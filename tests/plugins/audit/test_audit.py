import pytest

from dormio import Agent, Changes, Record
from dormio.testing import ScriptedModel, calls
from dormio_audit import Audit, acting_as
from dormio_budgets import BudgetError
from dormio_reminders import Reminders

ORG, ANA = "org:acme", "org:acme/user:ana"


def refund(note: str):
    """Refund."""


async def test_changes_approvals_exports_and_erasures_are_logged_without_content(parts):
    model = ScriptedModel(calls(("refund", {"note": "quokka"})), "OK.")
    async with Agent(model, tools=[refund], **parts, config={"interrupt_before_tools": ["refund"]}) as agent:
        memory = agent.memory
        with acting_as("ana"):
            record = await memory.remember(ANA, "Has a quokka")
        await memory.commit(ANA, Changes(add=[Record(text="Quokkas hop")], reason="about her quokka"))
        reply = await agent.run("Refund the quokka", scope=ANA)
        await agent.resume(reply.pauses[0].token, "approve", scope=ANA)
        await memory.forget(ANA, record.id)
        assert [row async for row in memory.export(ANA)]
        await memory.erase(ORG)
        await memory.flush()
        entries = (await Audit(memory).entries(ORG))[::-1]
    assert [entry.action for entry in entries] == ["remember", "change", "approve", "forget", "export", "erase"]
    assert (entries[0].actor, entries[0].details, entries[1].actor) == ("ana", {"added": 1}, None)
    assert "quokka" not in repr(entries).lower()


async def test_messages_are_logged_as_such_though_facts_are_learned_with_them(memory):
    await memory.add_messages(ANA, [{"role": "user", "content": "I live in Oslo."}])
    await memory.flush()
    assert [(entry.action, entry.details) for entry in await Audit(memory).entries(ANA)] == [
        ("add_messages", {"added": 2})
    ]


async def test_the_log_pages_and_keeps_to_its_scope(memory):
    audit = Audit(memory)
    for scope in (ANA, ORG, "org:other", ANA):
        await audit.add(scope, "login")
    [latest] = await audit.entries(ORG, limit=1)
    assert [entry.scope for entry in await audit.entries(ORG, before=latest.id)] == [ORG, ANA]
    assert [len(await audit.entries(scope)) for scope in (ANA, None)] == [2, 4]


async def test_each_entry_says_what_was_done(memory):
    fact = await memory.remember(ANA, "Has a quokka")
    await memory.update(ANA, fact.id, text="Has two quokkas")
    await memory.update(ANA, fact.id, always=True, importance=0.9)
    reminder = await Reminders(memory).create(ANA, "Feed the quokka", repeat="weekly")
    await Reminders(memory).snooze(ANA, reminder.id)
    await memory.forget(ANA, reminder.id)
    await memory.flush()
    await Audit(memory).add(ANA, "change_plan", {"seats": 1200, "rate": 0.00004, "plan": "team"})
    assert [entry.summary for entry in await Audit(memory).entries(ANA)][::-1] == [
        "Added 1 fact.",
        "Edited 1 fact: its text.",
        "Edited 1 fact: whether every answer gets it and its importance.",
        "Added 1 reminder.",
        "Snoozed a reminder.",
        "Forgot 1 memory for good, in whole or in part.",
        "Change plan: seats 1,200, rate 0.00004, plan team.",
    ]


async def test_a_refusal_by_a_budget_is_logged_with_whose_it_is(parts):
    config = {"enable": ["budgets"], "plugins": {"budgets": {"daily_tokens": 2}}}
    async with Agent(ScriptedModel("OK."), **parts, config=config) as agent:
        with pytest.raises(BudgetError):
            await agent.run("Hello there, how are you?", scope=ANA)
        await agent.memory.flush()
        [entry] = await Audit(agent.memory).entries(ANA)
    assert entry.summary == f"Refused a model call: it would pass the budget of 2 tokens a day of {ORG}."
