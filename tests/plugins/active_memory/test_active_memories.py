import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from dormio import Domain, InputError, Memory, NotFoundError, ScopeError
from dormio.testing import plugin
from dormio_active_memory import ActiveMemories

ANA = "org:acme/user:ana"


@pytest.fixture
def notes(memory):
    return ActiveMemories(memory)


async def test_an_active_memory_is_made_from_a_template_with_content_and_metadata(notes):
    made = await notes.create(ANA, "Launch", "task", content={"Goal": "Ship it", "extra": "More"}, metadata={"n": 1})
    assert list(made.sections) == ["goal", "plan", "progress", "blockers", "next_steps", "extra"]
    assert (made.title, made.template, made.metadata) == ("Launch", "task", {"n": 1})
    goal = made.sections["goal"]
    assert (goal.content, goal.update_count, goal.awake_update_count, goal.last_updated) == ("Ship it", 0, 0, None)
    assert await notes.list(ANA) == [made]


@pytest.mark.parametrize(
    "template",
    [
        {"sections": ["no", "2025"]},
        {"sections": [{"name": "no"}, {"name": "2025", "description": "The year"}]},
        "sections:\n  no: Why not\n  2025:\n",
        "sections: [no, 2025]",
    ],
)
async def test_a_template_is_yaml_or_a_dict(notes, template):
    assert list((await notes.create(ANA, "Notes", template)).sections) == ["no", "2025"]


async def test_a_dozen_templates_ship_and_each_explains_its_sections(notes):
    templates = notes.templates()
    assert len(templates) >= 12
    assert {"task", "project", "research", "incident", "customer", "meeting"} <= templates.keys()
    assert all(section.description for template in templates.values() for section in template.sections)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_templates_come_from_a_folder_and_from_a_plugin(parts, tmp_path, encoding):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/task.YML").write_bytes("sections:\r\n  café: Où\r\n".encode(encoding))
    shop = plugin(domains=[Domain(name="shop", templates=[{"name": "order", "sections": ["items"]}])])
    config = {"plugins": {"active_memory": {"templates": "own"}}}
    async with Memory.open(**parts, plugins=[shop], config=config) as memory:
        assert list((await ActiveMemories(memory).create(ANA, "A", "task")).sections) == ["café"]
        assert list((await ActiveMemories(memory).create(ANA, "B", "order")).sections) == ["items"]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("tusk", "no template 'tusk'"),
        ("own.yaml", "no template"),
        ("sections: [a", "not valid YAML"),
        ("sections:\n\ta: b", "line 2; write tabs"),
        ("sections: []", "at least 1"),
        ("sections: [a, A]", "same name"),
        ("sections: &a [b]\nmetadata: *a", "aliases"),
        ("sections: " + "[" * 5000, "nest"),
        ("sections: " + "a" * 100_001, "larger"),
        ({"parts": ["a"]}, "sections"),
        ({"sections": [{"id": "a"}]}, "sections.0.name"),
    ],
    ids=range(11),
)
async def test_a_bad_template_is_refused_by_cause(notes, tmp_path, template, cause):
    (tmp_path / "own.yaml").write_text("sections: [a]")
    with pytest.raises(InputError, match=cause):
        await notes.create(ANA, "Notes", template)
    assert await notes.list(ANA) == []


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ({"action": "replace", "content": "new"}, "new"),
        ({"action": "replace", "content": ""}, ""),
        ({"action": "replace", "content": "1", "old_content": "one"}, "- 1 two\n- three"),
        ({"action": "insert", "content": "- four"}, "- one two\n- three\n- four"),
        ({"action": "insert", "content": " and", "old_content": "one"}, "- one and two\n- three"),
        ({"action": "insert", "content": "- half", "old_content": "two"}, "- one two\n- half\n- three"),
    ],
)
async def test_each_action_does_what_the_table_says(notes, update, expected):
    made = await notes.create(ANA, "List", content={"items": "- one two\n- three"})
    section = (await notes.update(ANA, made.id, [{"section": "items", **update}])).sections["items"]
    assert (section.content, section.update_count, section.awake_update_count) == (expected, 1, 1)
    assert section.last_updated


@pytest.mark.parametrize(("old", "cause"), [("zebra", "not in"), ("aa", "more than once")])
async def test_a_batch_with_missing_or_repeated_text_changes_nothing(notes, old, cause):
    made = await notes.create(ANA, "List", content={"items": "aaa"})
    batch = [{"section": "fresh", "content": "x"}, {"section": "items", "content": "y", "old_content": old}]
    with pytest.raises(InputError, match=f"update 2.*{cause}"):
        await notes.update(ANA, made.id, batch)
    assert await notes.get(ANA, made.id) == made


@pytest.mark.parametrize("saved", ["Budget: 1000", "Budget: 100.50", "Budget: 100,000"])
async def test_quoted_text_is_never_found_in_a_longer_number(notes, saved):
    made = await notes.create(ANA, "Trip", content={"money": saved})
    update = {"section": "money", "content": "Budget: 250", "old_content": "Budget: 100"}
    with pytest.raises(InputError, match="not in the section"):
        await notes.update(ANA, made.id, [update])
    await notes.update(ANA, made.id, [{"section": "money", "action": "insert", "content": "Budget: 100, or so."}])
    assert (await notes.update(ANA, made.id, [update])).sections["money"].content == f"{saved}\nBudget: 250, or so."


async def test_updates_from_two_replicas_at_once_lose_nothing(parts, monkeypatch):
    monkeypatch.setattr("dormio_active_memory.api.LOCK_SECONDS", 500)  # the last writer waits for all the others
    async with Memory.open(**parts) as one, Memory.open(**parts) as two:
        replicas = [ActiveMemories(one), ActiveMemories(two)]
        id = (await replicas[0].create(ANA, "Log")).id
        inserts = [[{"section": "log", "action": "insert", "content": f"line {n}"}] for n in range(30)]
        await asyncio.gather(*(replicas[n % 2].update(ANA, id, batch) for n, batch in enumerate(inserts)))
        log = (await replicas[1].get(ANA, id)).sections["log"]
    assert sorted(log.content.splitlines()) == sorted(f"line {n}" for n in range(30))
    assert log.awake_update_count == 30


async def test_a_title_and_metadata_can_be_changed(notes):
    made = await notes.create(ANA, "Old", content={"a": "two\nlines"}, metadata={"kept": 1})
    changed = await notes.update(ANA, made.id, title="New", metadata={"added": 2})
    assert (changed.title, changed.metadata, changed.sections) == ("New", {"kept": 1, "added": 2}, made.sections)


async def test_active_memories_do_not_expire(parts):
    now = [datetime(2030, 1, 1, tzinfo=UTC)]
    async with Memory.open(**parts, clock=lambda: now[0]) as memory:
        made = await ActiveMemories(memory).create(ANA, "Launch", "task", content={"goal": "Ship it"})
        now[0] += timedelta(days=400)
        await memory.sleep(ANA)
        assert await ActiveMemories(memory).list(ANA) == [made]


async def test_a_sibling_sees_nothing_and_a_child_only_reads(notes):
    own, shared = await notes.create(ANA, "Mine", "task"), await notes.create("org:acme", "Ours", "task")
    assert await notes.list("org:acme/user:bo") == [shared]
    with pytest.raises(NotFoundError):
        await notes.update("org:acme/user:bo", own.id, [{"section": "goal", "content": "x"}])
    with pytest.raises(ScopeError):
        await notes.update(ANA, shared.id, [{"section": "goal", "content": "x"}])
    with pytest.raises(ScopeError):
        await notes.delete(ANA, shared.id)


async def test_deleting_takes_only_active_memories(notes, memory):
    made, fact = await notes.create(ANA, "Launch", "task"), await memory.remember(ANA, "Likes tea")
    with pytest.raises(NotFoundError):
        await notes.delete(ANA, fact.id)
    await notes.delete(ANA, made.id)
    assert await memory.find(ANA) == [fact]


async def test_a_section_past_its_limit_is_refused(notes):
    made = await notes.create(ANA, "Big", content={"a": "x" * 100_000})
    with pytest.raises(InputError, match="100,000"):
        await notes.update(ANA, made.id, [{"section": "a", "action": "insert", "content": "y"}])
