import json
from pathlib import Path

import pytest

from dormio import Agent, ConfigError, Memory, Query
from dormio.testing import ScriptedModel, calls
from dormio_active_memory import ActiveMemories

ANA = "user:ana"
PHASE = ["promote_active_memories"]
PLAN = "Priya Nair works at Globex.\nThe launch budget is 40 zorkmids.\nCall Omar about the venue."


@pytest.fixture
def notes(memory):
    return ActiveMemories(memory)


async def texts(memory, kind, **conditions):
    return [record.text for record in await memory.find(ANA, Query(kinds=(kind,), **conditions))]


async def everything(memory):
    return json.dumps([line async for line in memory.export(ANA)]).lower()


async def settled(notes, title="Launch", plan=PLAN):
    made = await notes.create(ANA, title, content={"plan": plan})
    return (await notes.consolidate(ANA, made.id)).id


async def test_a_section_is_consolidated_at_its_threshold_and_only_what_is_new(notes, memory):
    id = (await notes.create(ANA, "Launch", "task")).id
    counts = []
    for n in range(10):
        note = await notes.update(ANA, id, [{"section": "progress", "action": "insert", "content": f"Did part {n}."}])
        counts.append(note.sections["progress"].update_count)
    assert counts == [1, 2, 3, 4, 0] * 2
    assert note.sections["progress"].awake_update_count == 10
    first, second = await texts(memory, "note_passage", layers=("episodic",))
    assert "part 4" in first
    assert "part 5" in second
    assert "part 4" not in second


async def test_one_search_covers_three_tiers_with_entities_and_relationships(notes, memory):
    id = await settled(notes)
    await memory.sleep(ANA, phases=PHASE)
    assert sorted(await texts(memory, "entity")) == ["Globex", "Omar", "Priya Nair"]
    found = await notes.search(ANA, "Globex")
    assert {passage.tier for passage in found.passages} == {"active", "short_term", "long_term"}
    assert {(passage.active_memory, passage.section) for passage in found.passages} == {(id, "plan")}
    assert {"Priya Nair", "Globex"} <= {entity.name for entity in found.entities}
    assert [(r.source, r.relation, r.target) for r in found.relationships] == [("Priya Nair", "WORKS_AT", "Globex")]
    assert found.synthesis is None


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("Maria Lopez restarted the primary.", ["Maria Lopez"]),
        ("Deploy failed on Monday.", []),
        ("Billing depends on Redis. However, not on Fri.", ["Billing", "Redis"]),
        ("Ask Dana whether I may.", ["Dana"]),
        ("The Payments API depends on Redis.", ["Payments API", "Redis"]),
    ],
)
async def test_a_capital_that_only_opens_a_sentence_makes_no_entity(notes, memory, statement, names):
    await settled(notes, plan=statement)
    assert await texts(memory, "entity") == names


async def test_a_synthesis_is_written_from_what_was_found(parts, notes):
    await settled(notes)
    with pytest.raises(ConfigError, match="no chat model"):
        await notes.search(ANA, "budget", synthesise=True)
    model = ScriptedModel("Forty.")
    async with Memory.open(**parts, model=model) as memory:
        assert (await ActiveMemories(memory).search(ANA, "budget", synthesise=True)).synthesis == "Forty."
    assert "40 zorkmids" in model.prompt


async def test_sleep_promotes_only_what_has_lasted_and_only_once(notes, memory):
    id = await settled(notes)
    await notes.update(ANA, id, [{"section": "plan", "content": "", "old_content": "Call Omar about the venue."}])
    await memory.sleep(ANA)
    facts = await texts(memory, "fact")
    assert facts == ["Priya Nair works at Globex.", "Launch, plan: The launch budget is 40 zorkmids."]
    assert not any(phase.changes or phase.error for phase in (await memory.sleep(ANA)).phases)


async def test_a_changed_statement_closes_its_fact_and_keeps_it_as_history(notes, memory):
    id = await settled(notes, plan="The budget is 40.")
    await memory.sleep(ANA, phases=PHASE)
    await notes.update(ANA, id, [{"section": "plan", "content": "55", "old_content": "40"}])
    await notes.consolidate(ANA, id)
    await memory.sleep(ANA, phases=PHASE)
    assert await texts(memory, "fact") == ["Launch, plan: The budget is 55."]
    assert len(await texts(memory, "fact", history=True)) == 2


async def test_one_statement_in_two_active_memories_is_one_fact_with_both_origins(notes, memory):
    first = await settled(notes, "Launch", "Priya Nair works at Globex.")
    await memory.sleep(ANA, phases=PHASE)
    second = await settled(notes, "Hiring", "Priya Nair works at Globex")
    await notes.update(ANA, first, [{"section": "plan", "content": "Nothing."}])
    await memory.sleep(ANA, phases=PHASE)
    [fact] = await memory.find(ANA, Query(kinds=("fact",)))
    assert [entry["active_memory"] for entry in fact.metadata["promotions"]] == [first, second]
    assert len(await texts(memory, "entity")) == 2


async def test_what_a_deleted_active_memory_last_said_is_still_promoted(notes, memory):
    id = await settled(notes, plan="The door is red.\nThe roof is flat.")
    await notes.update(ANA, id, [{"section": "plan", "content": "The roof is flat."}])
    await notes.delete(ANA, id)
    await memory.sleep(ANA, phases=PHASE)
    assert await texts(memory, "fact") == ["Launch, plan: The roof is flat."]


async def test_forgetting_an_active_memory_leaves_nothing_of_it(notes, memory):
    id = await settled(notes)
    await memory.sleep(ANA)
    await notes.delete(ANA, id, forget=True)
    assert await memory.find(ANA, Query(history=True, hidden=True)) == []
    assert await memory.edges(ANA) == []


@pytest.mark.parametrize("kind", ["fact", "note_passage", "note_section"])
async def test_what_is_forgotten_in_one_tier_is_gone_from_all(notes, memory, store, kind):
    await settled(notes)
    await memory.sleep(ANA, phases=PHASE)
    await memory.forget(ANA, (await memory.find(ANA, Query(kinds=(kind,))))[0].id)
    await memory.sleep(ANA, phases=PHASE)
    left = await everything(memory)
    assert "globex" not in left
    assert "works_at" not in left
    assert ("zorkmids" in left) == (kind == "fact")
    if "://" not in store:
        assert not any(b"globex" in file.read_bytes().lower() for file in Path(store).parent.glob("memory.db*"))


async def test_forgetting_a_short_fact_spares_sentences_that_only_share_its_words(notes, memory):
    id = await settled(notes, plan="Done.\nThe roof is done at last.")
    await memory.sleep(ANA, phases=PHASE)
    await memory.forget(ANA, (await memory.find(ANA, Query(kinds=("fact",))))[0].id)
    assert (await notes.get(ANA, id)).sections["plan"].content == "The roof is done at last."


async def test_the_agent_keeps_notes_with_its_tools_and_forgetting_clears_the_calls(parts):
    def update(request):
        id = json.loads(request[-1].text)["id"]
        updates = [{"section": "cause", "action": "insert", "content": "The flux capacitor leaked.\nIt was old."}]
        return calls(("update_memory_sections", {"id": id, "updates": updates}), ("get_active_memories", {"id": id}))

    model = ScriptedModel(calls(("create_active_memory", {"title": "Outage", "template": "incident"})), update, "OK.")
    async with Agent(model, **parts) as agent:
        await agent.run("Take notes on this outage", scope=ANA)
        notes = ActiveMemories(agent.memory)
        [note] = await notes.list(ANA)
        assert note.sections["cause"].content.startswith("The flux capacitor leaked.")
        await agent.run("Did the capacitor leak?", scope=ANA, conversation="later")
        assert "flux capacitor" in model.prompt
        assert "update_memory_sections" in model.offered[-1]
        await notes.delete(ANA, note.id, forget=True)
        assert "flux" not in await everything(agent.memory)


@pytest.mark.parametrize(
    ("mode", "said", "offered"), [("auto", "Hello", False), ("always", "Hello", True), ("off", "Take notes", False)]
)
async def test_the_tools_are_offered_only_when_wanted(parts, mode, said, offered):
    model = ScriptedModel()
    async with Agent(model, **parts, config={"plugins": {"active_memory": {"tools": mode}}}) as agent:
        await agent.run(said, scope=ANA)
    assert ("create_active_memory" in model.offered[0]) == offered


async def test_a_forgotten_fact_leaves_the_notes_that_state_it_and_not_those_about_another(memory):
    fact = await memory.remember("user:ana", "Lives in Oslo")
    note = await ActiveMemories(memory).create(
        "user:ana", "Move", content={"facts": "Based in Oslo.\nSister lives in Oslo."}
    )
    await memory.forget("user:ana", fact.id)
    assert (await ActiveMemories(memory).get("user:ana", note.id)).sections["facts"].content == "Sister lives in Oslo."
