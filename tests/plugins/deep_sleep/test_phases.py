from collections import Counter

import pytest
from tests.plugins.deep_sleep.sleeping import ANA, EVERYTHING, changed, links, said, sleep, texts

import dormio_stale_tickets
from dormio import Changes, Domain, Edge, Hit, Memory, Query, Reason, Record, events
from dormio.testing import ScriptedModel, plugin


async def recalled(memory, *records, through_an_edge=False):
    why = (Reason(signal="spreading", path=("a", "KNOWS", "b")),) if through_an_edge else (Reason(signal="keywords"),)
    hits = tuple(Hit(record=record, score=1, why=why) for record in records)
    memory.host("deep_sleep").emit(events.Recalled(hits, scope=ANA))
    await memory.flush()


async def importance(memory, record):
    return (await memory.get(record.scope, record.id)).importance


async def extracted(memory, text, **fields):
    """File a fact as an extractor would, from a message."""
    [message] = (await memory.add_messages(ANA, said("Hello"))).added
    await memory.commit(ANA, Changes(add=[Record(text=text, label="PROFILE", derived_from=[message.id], **fields)]))


async def test_two_recalls_strengthen_a_fact_and_one_through_an_edge_counts_half(memory):
    twice, once, thrice_by_edge, four_by_edge = [await memory.remember(ANA, f"Fact {n}") for n in range(4)]
    await recalled(memory, twice, once)
    await recalled(memory, twice)
    for _ in range(3):
        await recalled(memory, thrice_by_edge, four_by_edge, through_an_edge=True)
    await recalled(memory, four_by_edge, through_an_edge=True)
    await sleep(memory)
    assert [await importance(memory, r) for r in (twice, once, thrice_by_edge, four_by_edge)] == [0.6, 0.5, 0.5, 0.6]


async def test_recalling_a_message_counts_for_the_fact_that_it_stated(memory):
    await extracted(memory, "Keeps bees")
    message, fact = await memory.find(ANA)
    for _ in range(2):
        await recalled(memory, message)
    await sleep(memory, "strengthen")
    assert await importance(memory, fact) == 0.6


async def test_recalls_outlive_the_process_and_count_for_the_scope_that_owns_the_fact(parts):
    async with Memory.open(**parts) as memory:
        fact = await memory.remember("org:acme", "Refunds take five days")
        for _ in range(2):
            await memory.recall(ANA, "refunds")
    async with Memory.open(**parts) as memory:
        assert changed(await sleep(memory)) == []
        await sleep(memory, scope="org:acme")
        assert await importance(memory, fact) == 0.6


async def test_facts_learned_together_get_a_few_links_each(memory, clock):
    for n in range(20):
        await memory.remember(ANA, f"Fact {n}")
    clock.advance(days=1)
    await memory.remember(ANA, "Much later")
    await sleep(memory, "cooccurrence")
    degrees = Counter(end for pair in await links(memory, "CO_OCCURS") for end in pair)
    assert len(degrees) == 20 and max(degrees.values()) == 3


async def test_facts_recalled_together_twice_are_linked(memory):
    tea, cake, chess = [await memory.remember(ANA, text) for text in ("Likes tea", "Bakes cake", "Plays chess")]
    await recalled(memory, tea, cake, chess)
    await recalled(memory, cake, tea)
    await sleep(memory, "synthetic_links")
    assert await links(memory, "RECALLED_WITH") == [("Likes tea", "Bakes cake")]


async def test_names_in_two_episodes_become_entities(memory):
    chat = said("Thanks! Marta's in New York on Monday.", "Thanks, I saw Marta and Bo.", "Monday suits New York.")
    await memory.add_messages(ANA, chat)
    await sleep(memory, "entity_links")
    assert await texts(memory, "entity") == ["Marta", "New York"]
    assert Counter(name for _, name in await links(memory, "MENTIONS")) == {"Marta": 2, "New York": 2}


async def test_a_forgotten_entity_is_not_made_again(memory):
    await memory.add_messages(ANA, said("I saw Marta", "Lunch with Marta"))
    await sleep(memory)
    [entity] = await memory.find(ANA, Query(kinds=("entity",)))
    await memory.forget(ANA, entity.id)
    await memory.flush()
    await sleep(memory)
    assert await texts(memory, "entity") == []


async def test_a_model_can_find_the_names_but_not_invent_them(parts):
    model, config = (
        ScriptedModel("pet: biscuit\nperson: Nobody"),
        {"plugins": {"deep_sleep": {"entity_finder": "model"}}},
    )
    async with Memory.open(**parts, model=model, config=config) as memory:
        await memory.add_messages(ANA, said("walked biscuit", "fed biscuit"))
        await sleep(memory, dry_run=True)
        await sleep(memory)
        [entity] = await memory.find(ANA, Query(kinds=("entity",)))
    assert (entity.text, entity.metadata["types"], len(model.requests)) == ("biscuit", ["pet"], 1)


async def test_spacy_can_find_the_names(parts, tmp_path):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "acme"}])
    pipeline.to_disk(tmp_path / "pipeline")
    settings = {"entity_finder": "spacy", "spacy_model": str(tmp_path / "pipeline")}
    async with Memory.open(**parts, config={"plugins": {"deep_sleep": settings}}) as memory:
        await memory.add_messages(ANA, said("joined acme", "left acme"))
        await sleep(memory)
        assert await texts(memory, "entity") == ["acme"]


async def test_a_missing_spacy_pipeline_is_named(parts):
    settings = {"entity_finder": "spacy", "spacy_model": "absent"}
    async with Memory.open(**parts, config={"plugins": {"deep_sleep": settings}}) as memory:
        [phase] = (await memory.sleep(ANA, phases=["entity_links"])).phases
    assert 'pipeline "absent"' in phase.error


async def test_an_edge_is_completed_once_both_ends_exist(memory):
    await memory.commit(ANA, Changes(link=[Edge(source="Ana", relation="WORKS_AT", target="acme corp")]))
    await memory.remember(ANA, "Ana", kind="entity")
    assert changed(await sleep(memory)) == []
    await memory.remember(ANA, "Acme Corp", kind="entity")
    await sleep(memory)
    assert await links(memory, "WORKS_AT") == [("Ana", "Acme Corp")]
    assert [edge.pending for edge in await memory.edges(ANA)] == [False]


SAME = [
    ("Likes green tea", "The user really enjoys green tea."),
    ("Is allergic to peanuts", "Has a peanut allergy"),
    ("Doesn't eat meat", "I do not eat meat"),
    ("Favourite colour is blue", "My favorite color is blue"),
]
DIFFERENT = [
    ("Has 2 children", "Has 3 children"),
    ("Balance is -5", "Balance is 5"),
    ("Dose is 1.5 mg", "Dose is 15 mg"),
    ("Owes $20", "Owes €20"),
    ("Sister is Anna", "Sister is Anne"),
    ("Eats meat", "Never eats meat"),
    ("Can swim", "Can't swim"),
    ("Is able to drive", "Is unable to drive"),
    ("Prefers tea to coffee", "Prefers coffee to tea"),
    ("Lives in Oslo", "Lived in Oslo"),
    ("Flies to Rome", "Flies from Rome"),
    ("Takes vitamin A daily", "Takes vitamin daily"),
    ("Blood type is AB-", "Blood type is AB"),
    ("Writes C++", "Writes C"),
    ("Is a doctor", "Has a doctor"),
    ("我对花生过敏", "我对花生不过敏"),
]


async def test_facts_merge_only_if_they_say_the_same(memory):
    merged = []
    for n, pair in enumerate(SAME + DIFFERENT):
        for text in pair:
            await memory.remember(f"case:{n}", text, id=text)
        await sleep(memory, "merge", scope=f"case:{n}")
        merged += [pair] if len(await texts(memory, "fact", f"case:{n}")) == 1 else []
    assert merged == SAME


async def test_two_peoples_facts_do_not_merge(memory):
    for subject in ("Ana", "Bo"):
        await memory.remember(ANA, "Likes tea", subject=subject)
    assert changed(await sleep(memory, "merge")) == []


async def test_merging_unites_types_weighs_confidence_moves_edges_and_keeps_history(memory):
    first = await memory.remember(ANA, "Acme", kind="entity", confidence=1.0, metadata={"types": ["company"]})
    second = await memory.remember(ANA, "ACME", kind="entity", confidence=0.5, metadata={"types": ["employer"]})
    job = await memory.remember(ANA, "Is an engineer")
    edges = [Edge(source=job.id, relation=r, target=e.id) for r, e in (("WORKS_AT", first), ("works at", second))]
    await memory.commit(ANA, Changes(link=edges))
    await sleep(memory, "merge")
    [kept] = await memory.find(ANA, Query(kinds=("entity",)))
    assert (kept.id, kept.metadata["types"], kept.confidence) == (first.id, ["company", "employer"], 0.75)
    assert [(edge.relation, edge.target) for edge in await memory.edges(ANA)] == [("WORKS_AT", first.id)]
    assert (await memory.get(ANA, second.id)).metadata["merged_into"] == first.id


async def test_an_edit_to_the_profile_wins_over_extraction_until_a_person_changes_it(memory, clock):
    name = await memory.remember(ANA, "Is called Alex", key="name", label="PROFILE")
    await memory.update(ANA, name.id, text="Is called Alexandra")
    for _ in range(2):
        clock.advance(hours=1)
        await extracted(memory, "Is called Alex", key="name")
        await sleep(memory, nap=True)
        assert await texts(memory, "fact") == ["Is called Alexandra"]
    assert len(await memory.history(ANA, "name")) == 6
    clock.advance(hours=1)
    await memory.remember(ANA, "Is called Sasha", key="name", label="PROFILE")
    await sleep(memory)
    assert await texts(memory, "fact") == ["Is called Sasha"]


async def test_forgetting_a_reinstated_edit_forgets_its_earlier_copy(memory, clock):
    name = await memory.remember(ANA, "Is called Alex", key="name", label="PROFILE")
    await memory.update(ANA, name.id, text="Is called Zenobia")
    clock.advance(hours=1)
    await extracted(memory, "Is called Alex", key="name")
    await sleep(memory)
    [current] = await memory.find(ANA, Query(keys=("name",)))
    await memory.forget(ANA, current.id)
    assert [fact.text for fact in await memory.history(ANA, "name")] == ["Is called Alex"]


async def test_an_edit_can_be_set_to_yield_to_the_users_later_words(parts, clock):
    config = {"plugins": {"deep_sleep": {"edits_yield_to_user": True}}}
    async with Memory.open(**parts, config=config, clock=clock) as memory:
        home = await memory.remember(ANA, "Lives in Olso", key="home_city", label="PROFILE")
        await memory.update(ANA, home.id, text="Lives in Oslo")
        clock.advance(days=1)
        await extracted(memory, "Lives in Rome", key="home_city")
        await sleep(memory)
        assert await texts(memory, "fact") == ["Lives in Rome"]


async def test_the_wording_that_a_person_corrected_does_not_return(memory):
    await extracted(memory, "Keeps bees")
    [fact] = await memory.find(ANA, Query(kinds=("fact",)))
    await memory.update(ANA, fact.id, text="Keeps wasps")
    await extracted(memory, "Keeps bees")
    await sleep(memory)
    assert await texts(memory, "fact") == ["Keeps wasps"]


async def test_risks_are_tagged_by_a_list_that_a_domain_extends(parts):
    ops = Domain(name="ops", risk_words=["split brain"])
    async with Memory.open(**parts, plugins=[plugin(domains=[ops])]) as memory:
        for text in ("Has a nut allergy", "The deploy failed", "The cluster had a split brain", "Likes brain teasers"):
            await memory.remember(ANA, text)
        await sleep(memory, "tag_risk")
        assert [fact.metadata.get("risk") for fact in await memory.find(ANA)] == ["hazard", "failure", "failure", None]


async def test_a_cluster_gets_a_summary_that_follows_its_facts(memory):
    tea, _ = [await memory.remember(ANA, text) for text in ("Likes tea", "Bakes bread")]
    await sleep(memory)
    assert await texts(memory, "summary") == []
    await memory.remember(ANA, "Plays chess")
    await sleep(memory)
    assert await texts(memory, "summary") == ["Likes tea; Bakes bread; Plays chess."]
    await memory.update(ANA, tea.id, text="Likes coffee")
    await sleep(memory)
    assert await texts(memory, "summary") == ["Likes coffee; Bakes bread; Plays chess."]


async def test_a_models_summary_is_recalled_only_while_its_facts_hold(parts):
    config = {"plugins": {"deep_sleep": {"summariser": "model"}}}
    async with Memory.open(**parts, model=ScriptedModel("A homebody in Oslo."), config=config) as memory:
        await memory.remember(ANA, "Lives in Oslo", key="home_city")
        for text in ("Likes tea", "Bakes bread"):
            await memory.remember(ANA, text)
        await sleep(memory)
        assert "A homebody in Oslo." in [hit.record.text for hit in await memory.recall(ANA, "homebody")]
        await memory.remember(ANA, "Lives in Rome", key="home_city")
        assert "A homebody in Oslo." not in [hit.record.text for hit in await memory.recall(ANA, "homebody")]


async def test_an_old_conversation_is_summarised_and_its_messages_stay(memory, clock):
    chat = said("Hi!", "The boiler broke and the boiler man wants 400 pounds.", "OK.", "The kitchen is cold.", "Bye.")
    doubted = {"role": "assistant", "content": "I booked boiler repair ZX9 for you.", "metadata": {"flagged": True}}
    await memory.add_messages(ANA, [*chat, doubted], conversation="c")
    assert changed(await sleep(memory, "episodic_summary")) == []
    clock.advance(days=8)
    await sleep(memory, "episodic_summary")
    [summary] = await texts(memory, "summary")
    assert "400 pounds" in summary and "ZX9" not in summary
    assert (summary, chat[1]["content"]) in await links(memory, "SUMMARISES")
    assert [len(record.derived_from) for record in await memory.find(ANA, Query(kinds=("summary",)))] == [5]
    assert len(await texts(memory, "message")) == 6


async def test_only_expired_working_memory_is_cleared(memory, clock):
    await memory.remember(ANA, "Old note", layer="working")
    clock.advance(hours=25)
    await memory.remember(ANA, "New note", layer="working")
    await sleep(memory)
    assert [record.text for record in await memory.find(ANA, EVERYTHING)] == ["New note"]


async def test_decay_follows_time_and_not_runs(memory, clock):
    often, seldom = [await memory.remember(scope, "Owns a canoe") for scope in (ANA, "user:bo")]
    clock.advance(days=29)
    assert changed(await sleep(memory)) == []
    for _ in range(30):
        clock.advance(days=3)
        await sleep(memory, "decay_importance")
    await sleep(memory, scope="user:bo")
    assert await importance(memory, often) == pytest.approx(await importance(memory, seldom))
    assert await importance(memory, often) == pytest.approx(0.25, abs=0.01)


async def test_a_fact_that_comes_of_age_between_two_runs_in_a_row_waits_for_a_later_one(memory, clock):
    clock.advance(minutes=10)
    await memory.remember(ANA, "Owns a canoe")
    clock.advance(days=30, seconds=-1)
    await sleep(memory)
    clock.advance(seconds=2)
    assert changed(await sleep(memory)) == []
    clock.advance(hours=1)
    assert changed(await sleep(memory)) == ["decay_importance"]


async def test_profile_pinned_vital_and_recalled_facts_do_not_decay(memory, clock):
    await memory.remember(ANA, "Is called Ana", label="PROFILE")
    await memory.remember(ANA, "Likes tea", pinned=True)
    await memory.remember(ANA, "Carries an EpiPen")
    await memory.remember(ANA, "Must be home by six", importance=0.95)
    used = await memory.remember(ANA, "Plays chess")
    await memory.remember(ANA, "Owns a canoe")
    clock.advance(days=100)
    await recalled(memory, used)
    clock.advance(days=20)
    for expected in (["Owns a canoe"], []):
        [phase] = (await sleep(memory, "decay_importance")).phases
        assert [after.text for _, after in phase.changes.updated] == expected


async def test_pruning_archives_derived_orphans_and_never_what_a_user_said(memory, clock):
    await memory.remember(ANA, "Said this", importance=0.1)
    await memory.remember(ANA, "Orphan", source="derived", importance=0.1)
    await memory.remember(ANA, "Important", source="derived", importance=0.8)
    ends = [await memory.remember(ANA, text, source="derived", importance=0.1) for text in ("Linked", "Too")]
    await memory.commit(ANA, Changes(link=[Edge(source=ends[0].id, relation="NEAR", target=ends[1].id)]))
    assert changed(await sleep(memory, "prune_orphans")) == []
    clock.advance(days=91)
    await sleep(memory, "prune_orphans")
    assert [record.text for record in await memory.find(ANA, EVERYTHING) if record.archived] == ["Orphan"]


async def test_the_example_phase_closes_stale_tickets(parts, clock):
    async with Memory.open(**parts, plugins=[dormio_stale_tickets], clock=clock) as memory:
        await memory.remember(ANA, "Printer jams", label="TICKET")
        clock.advance(days=91)
        await memory.remember(ANA, "Screen flickers", label="TICKET")
        await sleep(memory)
        assert await texts(memory, "fact") == ["Screen flickers"]
        assert changed(await sleep(memory)) == []
