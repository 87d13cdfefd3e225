import asyncio
from pathlib import Path

import pytest
from tests.plugins.commands import running
from tests.plugins.deep_sleep.sleeping import ANA, EVERYTHING, Phase, changed, contents, lived_in, said, sleep, texts

from dormio import Agent, Changes, ConfigError, ErasedError, InputError, Memory, NotFoundError, Query, Record
from dormio.testing import ScriptedModel, plugin
from dormio_deep_sleep import Runs


async def described(memory, report):
    run = await Runs(memory).describe(report)
    return [(phase.name, phase.reason, phase.counts, phase.changes) for phase in run.phases]


async def note(sleep):
    return Changes(add=[Record(text="Slept well")])


async def test_a_dry_run_changes_nothing_and_shows_exactly_what_the_real_run_does(memory, clock):
    await lived_in(memory, clock)
    before = await contents(memory)
    dry = await described(memory, await sleep(memory, dry_run=True))
    assert await contents(memory) == before
    assert await Runs(memory).list(ANA) == []
    real = await sleep(memory)
    assert await described(memory, real) == dry
    assert set(changed(real)) == {phase.name for phase in memory.registry.plugins["deep_sleep"].provides["phases"]}


async def test_a_second_run_changes_nothing(memory, clock):
    await lived_in(memory, clock)
    await sleep(memory)
    clock.advance(seconds=5)
    assert changed(await sleep(memory)) == []
    assert changed(await sleep(memory, nap=True)) == []


async def test_undo_puts_everything_back_once(memory, clock):
    await lived_in(memory, clock)
    before = await contents(memory)
    report = await sleep(memory)
    undone = await Runs(memory).undo(ANA, report.run)
    assert await contents(memory) == before
    assert undone.kept == 0 < undone.reverted
    with pytest.raises(InputError, match="undone already"):
        await Runs(memory).undo(ANA, report.run)


async def test_undo_keeps_later_edits(memory, clock):
    await lived_in(memory, clock)
    canoe = await memory.remember(ANA, "Owns a red canoe", at="2025-03-01T12:00:00Z")
    report = await sleep(memory)
    [entity] = await memory.find(ANA, Query(kinds=("entity",)))
    await memory.update(ANA, entity.id, text="Marta Lind")
    assert (await memory.update(ANA, canoe.id, text="Owns a blue canoe")).importance < 0.5
    await memory.remember(ANA, "Plays chess")
    assert (await Runs(memory).undo(ANA, report.run)).kept == 1
    canoe = await memory.get(ANA, canoe.id)
    assert (canoe.text, canoe.importance) == ("Owns a blue canoe", 0.5)
    assert await texts(memory, "entity") == ["Marta Lind"]
    assert "Plays chess" in await texts(memory, "fact")


async def test_a_forgotten_fact_leaves_summaries_and_logs_and_undo_does_not_restore_it(memory, clock, store):
    secret = await memory.remember(ANA, "Keeps a zeppelin")
    others = [await memory.remember(ANA, text) for text in ("The user keeps a zeppelin", "Likes tea", "Plays chess")]
    first = await sleep(memory)
    await memory.update(ANA, others[1].id, text="Likes coffee")
    second = await sleep(memory)  # replaces the summary, so the old one is in this run's log
    await memory.forget(ANA, secret.id)
    for report in (second, first):
        assert "zeppelin" not in (await Runs(memory).get(ANA, report.run)).model_dump_json()
        await Runs(memory).undo(ANA, report.run)
    assert "zeppelin" not in str(await contents(memory)) + str(await memory.host("deep_sleep").state.scan(None))
    assert not any(b"zeppelin" in file.read_bytes() for file in Path().glob("memory.db*"))


async def test_a_fact_forgotten_just_as_its_summary_is_replaced_does_not_return_with_undo(memory, monkeypatch):
    secret, tea, _ = [await memory.remember(ANA, text) for text in ("Keeps a zeppelin", "Likes tea", "Plays chess")]
    await sleep(memory)
    await memory.update(ANA, tea.id, text="Likes coffee")
    commit = memory.commit

    async def commit_then_forget(scope, changes):
        committed = await commit(scope, changes)
        await commit(scope, Changes(forget=[secret]))
        return committed

    with monkeypatch.context() as patch:
        patch.setattr(memory, "commit", commit_then_forget)
        report = await sleep(memory, "meta_nodes")
    await Runs(memory).undo(ANA, report.run)
    assert "zeppelin" not in str(await contents(memory)) + str(await memory.host("deep_sleep").state.scan(None))


async def test_undoing_a_merge_does_not_revive_the_fact_of_a_forgotten_message(memory):
    [message] = (await memory.add_messages(ANA, said("Hello"))).added
    await memory.remember(ANA, "Keeps bees")
    await memory.commit(ANA, Changes(add=[Record(text="The user keeps bees", derived_from=[message.id])]))
    report = await sleep(memory)
    await memory.forget(ANA, message.id)
    await Runs(memory).undo(ANA, report.run)
    assert await texts(memory, "fact") == ["Keeps bees"]


async def test_erasing_a_scope_erases_its_runs_and_recall_counts(memory, clock):
    await lived_in(memory, clock)
    report = await sleep(memory)
    await memory.recall(ANA, "tea")
    await memory.erase(ANA)
    with pytest.raises(NotFoundError):
        await Runs(memory).get(ANA, report.run)
    assert await memory.host("deep_sleep").state.scan(None) == []


async def test_sleep_stays_within_its_scope(memory, clock):
    for scope in ("org:acme", "org:acme/user:bo", f"{ANA}/device:phone"):
        await memory.remember(scope, "I like green tea")
        await memory.add_messages(scope, said("Lunch with Marta and Quentin"))
    await lived_in(memory, clock)
    before = {scope: await contents(memory, scope) for scope in await memory.scopes() if scope != ANA}
    report = await sleep(memory)
    assert {scope: await contents(memory, scope) for scope in before} == before
    assert "Quentin" not in str(await contents(memory))
    with pytest.raises(NotFoundError):
        await Runs(memory).undo("org:acme/user:bo", report.run)


async def test_failing_phases_commit_nothing_and_the_others_go_on(parts):
    async def crash(sleep):
        raise ValueError("my secret")

    async def stray(sleep):
        return Changes(add=[Record(text="Mine"), Record(text="Theirs", scope="org:other")])

    async def nothing(sleep):
        return None

    phases = [Phase(work.__name__, work) for work in (crash, stray, nothing, note)]
    async with Memory.open(**parts, plugins=[plugin(phases=phases)]) as memory:
        report = await memory.sleep(ANA, phases=[phase.name for phase in phases])
        assert await texts(memory, "fact") == ["Slept well"]
    errors = [phase.error for phase in report.phases]
    assert errors[0] == "ValueError"
    assert "only its own" in errors[1] and "not Changes" in errors[2]
    assert errors[3] is None


async def test_a_slow_phase_is_cut_short_and_the_next_one_starts(parts):
    async def dawdle(sleep):
        await asyncio.Event().wait()

    phases = [Phase("first", dawdle), Phase("second", dawdle)]
    async with Memory.open(**parts, plugins=[plugin(phases=phases)], config={"phase_timeout": 0.05}) as memory:
        report = await memory.sleep(ANA, phases=["first", "second"])
    assert ["phase_timeout" in phase.error for phase in report.phases] == [True, True]


async def test_a_turn_during_sleep_neither_waits_nor_loses_a_write(parts):
    reading, turned = asyncio.Event(), asyncio.Event()

    async def pin(sleep):
        facts = await sleep.find(Query(kinds=("fact",)))
        reading.set()
        await turned.wait()
        return Changes(update=[fact.replace(pinned=True) for fact in facts])

    async with Agent(ScriptedModel("Noted."), **parts, plugins=[plugin(phases=[Phase("pin", pin)])]) as agent:
        fact = await agent.memory.remember(ANA, "Likes tea")
        sleeping = asyncio.create_task(sleep(agent.memory))
        await reading.wait()
        await agent.run("Good evening", scope=ANA)
        await agent.memory.update(ANA, fact.id, text="Likes coffee")
        turned.set()
        await sleeping
        fact = await agent.memory.get(ANA, fact.id)
        assert (fact.text, fact.pinned) == ("Likes coffee", True)
        assert await texts(agent.memory, "message") == ["Good evening", "Noted."]


async def test_a_sleep_under_way_does_not_bring_an_erased_scope_back(parts):
    async def erase(sleep):
        await sleep.memory.erase(ANA)
        return await note(sleep)

    async with Memory.open(**parts, plugins=[plugin(phases=[Phase("erase", erase)])]) as memory:
        with pytest.raises(ErasedError):
            await memory.sleep(ANA)
        assert await memory.find(ANA, EVERYTHING) == []


async def test_two_sleeps_at_once_make_their_changes_once(memory, clock):
    await lived_in(memory, clock)
    reports = await asyncio.gather(sleep(memory), sleep(memory))
    assert sorted(bool(changed(report)) for report in reports) == [False, True]


async def test_phases_can_be_ordered_and_switched_off(parts):
    phases = [Phase("late", note, after="merge"), Phase("early", note, before=("working_ttl", "absent"))]
    async with Memory.open(**parts, plugins=[plugin(phases=phases)], config={"disable": ["tag_risk"]}) as memory:
        names = [phase.name for phase in (await sleep(memory)).phases]
        with pytest.raises(ConfigError, match='did you mean "merge"'):
            await memory.sleep(ANA, phases=["marge"])
    assert names.index("early") < names.index("working_ttl")
    assert names.index("late") > names.index("merge")
    assert "tag_risk" not in names


async def test_phases_that_wait_for_each_other_are_named(parts):
    phases = [Phase("hen", note, after=("egg",)), Phase("egg", note, after=("hen",))]
    with pytest.raises(ConfigError, match="phases wait for each other: hen -> egg -> hen"):
        Memory.open(**parts, plugins=[plugin(phases=phases)])


async def test_a_nap_sees_only_what_is_new(parts):
    seen = []

    async def look(sleep):
        seen.append([record.text for record in await sleep.find(Query(since=sleep.since))])
        return Changes()

    async with Memory.open(**parts, plugins=[plugin(phases=[Phase("look", look, nap=True)])]) as memory:
        await memory.remember(ANA, "Is allergic to nuts")
        await sleep(memory)
        await memory.remember(ANA, "Plays chess")
        nap = await sleep(memory, nap=True)
    assert seen == [["Is allergic to nuts"], ["Plays chess"]]
    assert "meta_nodes" not in [phase.name for phase in nap.phases]


def test_the_command_previews_runs_lists_and_undoes(store):
    def dormio(*arguments):
        return running.dormio(*arguments, "--store", store)

    dormio("remember", "Is allergic to peanuts")
    preview = dormio("sleep", "--dry-run").out
    assert 'updated fact "Is allergic to peanuts": risk "hazard"' in preview and "merge" not in preview
    run = dormio("sleep", "--json").json
    assert [phase["name"] for phase in run["phases"] if phase["changes"]] == ["tag_risk"]
    assert dormio("sleep", "--undo", run["run"]).out == "Reversed 1 change.\n"
    assert "1 change, undone" in dormio("sleep", "--history").out
    mistake = dormio("sleep", "--undo", "nonsense")
    assert (mistake.code, mistake.err.count("\n")) == (2, 1)


def test_the_command_says_that_it_leaves_out_the_scopes_below_and_can_include_them(store):
    def dormio(*arguments):
        return running.dormio(*arguments, "--store", store)

    dormio("remember", "Is allergic to peanuts", "--scope", "org:acme/user:bo")
    assert "leaves out 1 scope below it; --below" in dormio("sleep", "--scope", "org:acme").out
    runs = dormio("sleep", "--scope", "org:acme", "--below", "--json").json
    tagged = [(run["scope"], any(phase["changes"] for phase in run["phases"])) for run in runs]
    assert tagged == [("org:acme", False), ("org:acme/user:bo", True)]
