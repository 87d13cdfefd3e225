from dormio import Agent, Changes, Record
from dormio.testing import ScriptedModel, calls
from dormio_audit import Audit, acting_as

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
