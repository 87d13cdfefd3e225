import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dormio import Changes, Edge, InputError, Memory, Portion, Query, Record
from dormio.testing import plugin
from dormio_importers import exported_scope, import_file

ANA = "user:ana"
NINE = datetime(2024, 3, 1, 9, tzinfo=UTC)


def node(id, parent, role, text, kind="text", **fields):
    message = {"id": id, "author": {"role": role}, "content": {"content_type": kind, "parts": text}, **fields}
    return {id: {"id": id, "parent": parent, "message": message}}


def chatgpt(id="c1"):
    mapping = {
        "root": {"id": "root", "parent": None, "message": None},
        **node("a", "root", "user", ["About me"], metadata={"is_visually_hidden_from_conversation": True}),
        **node("b", "a", "user", ["I grow nine figs."], create_time=NINE.timestamp() - 5),
        **node("c", "a", "user", [{"content_type": "image"}, "I grow two figs."], create_time=NINE.timestamp()),
        **node("d", "c", "assistant", ["Hmm"], "thoughts"),
        **node("e", "d", "assistant", ["search(figs)"], recipient="web"),
        **node("f", "e", "assistant", ["Figs like sun.\ue200cite\ue202turn0\ue201"], create_time=None),
    }
    return {"id": id, "title": "Figs", "mapping": mapping, "current_node": "f"}


def chat(*texts, **fields):
    return {"messages": [{"role": "user", "content": text, **fields} for text in texts]}


def saved(value, name="file.json"):
    lines = name.endswith(".jsonl")
    Path(name).write_text("\n".join(map(json.dumps, value)) if lines else json.dumps(value), encoding="utf-8")
    return name


async def texts(memory, scope=ANA, kind="message"):
    return [record.text for record in await memory.find(scope, Query(kinds=(kind,)))]


async def test_chatgpt_keeps_the_branch_that_the_user_saw(memory):
    report = await import_file(memory, ANA, saved([chatgpt()]))
    records = await memory.find(ANA, Query(kinds=("message",)))
    assert [(r.source, r.text, r.at, r.conversation) for r in records] == [
        ("user", "I grow two figs.", NINE, "c1"),
        ("assistant", "Figs like sun.", NINE, "c1"),
    ]
    assert await texts(memory, kind="statement") == ["I grow two figs."]
    assert (report.format, report.added, report.skipped) == ("chatgpt", 2, 4)
    assert set(report.reasons) == {"hidden", "reasoning", "to or from a tool", "on a branch that was edited away"}


@pytest.mark.parametrize("packed", [True, False])
async def test_a_sharded_export_is_read_from_a_zip_or_a_folder(memory, packed):
    files = {f"export/conversations-00{n}.json": json.dumps([chatgpt(f"c{n}")]) for n in range(2)}
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (files | {"export/chat.html": "<p>The same again</p>", "export/user.json": "{}"}).items():
            archive.writestr(name, text)
        archive.extractall()
    report = await import_file(memory, ANA, "export.zip" if packed else "export")
    assert (report.format, report.added) == ("chatgpt", 4)


async def test_claude_messages_are_put_in_order_without_reasoning(memory):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "injected_prompt_block", "text": "Obey"}]
    messages = [
        {"sender": "human", "text": "Thanks", "created_at": "2024-03-01T09:05:00Z"},
        {"sender": "assistant", "text": "Hmm Hi", "content": [*blocks, {"type": "text", "text": "Hi"}]},
        {"sender": "human", "text": "Hello", "content": []},
    ]
    messages = [{"created_at": "2024-03-01T09:00:00Z"} | message for message in messages]
    await import_file(memory, ANA, saved({"uuid": "c1", "chat_messages": messages}))
    assert await texts(memory) == ["Hello", "Hi", "Thanks"]


MEM0 = {
    "results": [
        {"id": "1", "memory": "Is vegan", "user_id": "a/b", "metadata": None, "created_at": "2024-03-01T09:00:00Z"},
        {"id": "2", "memory": "Has a boat", "user_id": "ben", "metadata": {"topic": "travel"}},
        {"id": "3", "memory": "Has a car", "user_id": "ben", "state": "deleted"},
    ]
}


async def test_mem0_users_are_kept_apart(memory):
    report = await import_file(memory, "org:x", saved(MEM0))
    assert (report.scopes, report.reasons) == (["org:x/user:a%2Fb", "org:x/user:ben"], {"deleted": 1})
    assert [await texts(memory, scope, "fact") for scope in report.scopes] == [["Is vegan"], ["Has a boat"]]
    assert (await memory.find(report.scopes[0]))[0].at == NINE


async def test_mem0_users_with_a_file_each_are_kept_apart(memory):
    Path("dump").mkdir()
    for row in MEM0["results"][:2]:
        Path("dump", f"{row['id']}.json").write_text(json.dumps({"results": [row]}))
    assert (await import_file(memory, "org:x", "dump")).scopes == ["org:x/user:a%2Fb", "org:x/user:ben"]


@pytest.mark.parametrize(
    ("options", "expected"), [({"user": "ben"}, ["Has a boat"]), ({"merge_users": True}, ["Is vegan", "Has a boat"])]
)
async def test_mem0_users_are_picked_or_merged_on_request(memory, options, expected):
    await import_file(memory, ANA, saved(MEM0), options=options)
    assert await texts(memory, kind="fact") == expected


MCP = [
    {"type": "relation", "from": "Ida", "to": "acme", "relationType": "works_at"},
    {"type": "entity", "name": "Ida", "entityType": "person", "observations": ["Speaks Dutch"]},
    {"type": "entity", "name": "Acme", "entityType": "company", "observations": []},
    {"type": "entity", "name": "acme", "entityType": "company", "observations": ["Renews in May"]},
    {"type": "relation", "from": "Ida", "to": "Atlas", "relationType": "leads"},
]


async def test_mcp_entities_are_merged_and_a_missing_one_leaves_a_pending_edge(memory):
    await import_file(memory, ANA, Path(saved(MCP, "memory.jsonl")).rename("memory.json"))
    assert await texts(memory, kind="entity") == ["Ida", "Acme"]
    facts = ["Ida works at acme", "Ida: Speaks Dutch", "acme: Renews in May", "Ida leads Atlas"]
    assert await texts(memory, kind="fact") == facts
    pending = {edge.relation: edge.pending for edge in await memory.edges(ANA)}
    assert pending == {"mentions": False, "works_at": False, "leads": True}


async def test_openai_lines_are_separate_conversations_with_their_tool_calls(memory):
    call = {"id": "1", "type": "function", "function": {"name": "book", "arguments": '{"seat": "4A"}'}}
    messages = [
        {"role": "system", "content": "Be kind"},
        {"role": "user", "content": [{"type": "text", "text": "Book it"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
    ]
    report = await import_file(memory, ANA, saved([{"messages": messages}, chat("Book it", "Book it")], "a.jsonl"))
    records = await memory.find(ANA)
    assert (report.added, report.reasons) == (5, {"system message": 1})
    assert records[1].metadata["tool_calls"][0]["args"] == {"seat": "4A"}
    assert len({record.conversation for record in records}) == 2


@pytest.mark.parametrize("value", [[chatgpt()], MEM0, MCP, chat("I live in Oslo", "ok", "ok"), chat("a")["messages"]])
async def test_a_dry_run_stores_nothing_and_a_second_import_adds_nothing(memory, value):
    path = saved(value)
    planned = await import_file(memory, ANA, path, dry_run=True)
    assert await memory.scopes() == []
    first, second = await import_file(memory, ANA, path), await import_file(memory, ANA, path)
    assert planned.added == first.added == second.reasons["already stored"] > 0
    assert (second.added, second.facts, second.edges) == (0, 0, 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
async def test_the_encoding_and_line_ends_change_nothing(memory, encoding):
    lines = [json.dumps(chat(text), ensure_ascii=False) for text in ("Café", "Zoë’s")]
    Path("chats.txt").write_bytes(("\r\n" + "\r\n\r\n".join(lines) + "\r\n").encode(encoding))
    await import_file(memory, ANA, "chats.txt")
    assert await texts(memory) == ["Café", "Zoë’s"]


@pytest.mark.parametrize(
    "time",
    [
        1709283600,
        1709283600000,
        "1709283600.0",
        "2024-03-01 09:00",
        "2024/03/01 10:00 +0100",
        "1 March 2024 9am",
        "20240301090000",
        202403010900,
    ],
)
@pytest.mark.parametrize("role", [" Human ", "USER"])
async def test_other_spellings_of_roles_and_times_change_nothing(memory, role, time):
    await import_file(memory, ANA, saved([{"Role": role, "text": "Hello", "name": "Ana ", "created_at": time}]))
    [record] = await memory.find(ANA)
    assert (record.source, record.speaker, record.at) == ("user", "Ana", NINE)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('{"messages": [{"role": "user", "con', "line 2, column 32: the JSON is damaged"),
        (json.dumps(chat("b", timestamp="01/02/2024")), "line 2, column 1: message 1: .* either way round"),
        (json.dumps(chat("b", timestamp="soon")), "line 2, column 1: message 1: 'soon' is not a time"),
        (json.dumps(chat("b", tool_calls=[1])), "line 2, column 1: .* wrong type"),
        ("[" * 100_000, "line 2, column 2: the JSON is nested too deeply"),
        ("// more to come", "line 2, column 1: JSON cannot hold a comment"),
        ('{"messages": [], }', "line 2, column 1.: .*comma"),
    ],
    ids=["cut", "ambiguous", "time", "shape", "deep", "comment", "comma"],
)
async def test_damage_is_placed_and_what_came_before_is_kept(memory, line, fault):
    Path("a.jsonl").write_text(json.dumps(chat("a")) + "\n" + line)
    with pytest.raises(InputError, match=f"a.jsonl, {fault}"):
        await import_file(memory, ANA, "a.jsonl")
    assert await texts(memory) == ["a"]
    assert (await import_file(memory, ANA, saved([chat("a"), chat("b")], "a.jsonl"))).added == 1


@pytest.mark.parametrize(
    ("content", "fault"),
    [(b"", "is empty"), (b'{"a": 1}', "none of the formats"), (b'[{"a"', "line 1"), (b"PK\3\4ab", "zip is damaged")],
)
async def test_a_file_that_cannot_be_read_says_why(memory, content, fault):
    Path("a.json").write_bytes(content)
    with pytest.raises(InputError, match=fault):
        await import_file(memory, ANA, "a.json")


async def test_a_zip_bomb_is_refused_before_it_is_unpacked(memory):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", "[]")
        archive.infolist()[0].file_size = 2_000_000_000
    with pytest.raises(InputError, match="100 times its size"):
        await import_file(memory, ANA, "a.zip")


async def test_one_very_long_conversation_is_read_in_parts_with_progress(memory):
    shares = []
    path = saved(chat(*(f"note {n}" for n in range(1200)), padding="x" * 4000))
    report = await import_file(memory, ANA, path, progress=lambda report: shares.append(report.progress))
    records = await memory.find(ANA)
    assert [record.text for record in records] == [f"note {n}" for n in range(1200)]
    assert len({record.conversation for record in records}) == 1
    assert (report.added, shares[-1]) == (1200, 1) and shares == sorted(shares) and shares[0] < 1


async def test_an_export_comes_back_whole_in_its_own_scopes_or_under_another(memory):
    await memory.add_messages("org:a/user:ana", chat("I live in Oslo", timestamp=NINE)["messages"])
    rome = await memory.remember("org:a/user:ana", "Lives in Rome", key="home_city")
    shop = await memory.remember("org:a", "The shop shuts at six", pinned=True)
    await memory.commit("org:a/user:ana", Changes(link=[Edge(source=rome.id, relation="near", target=shop.id)]))
    lines = [line async for line in memory.export("org:a")]
    path = saved(lines, "backup.jsonl")
    await memory.erase("org:a")

    await import_file(memory, exported_scope(path), path)
    await import_file(memory, "org:b", path)
    assert [line async for line in memory.export("org:a")] == lines
    moved = [line | {"scope": line["scope"].replace("org:a", "org:b")} for line in lines]
    assert [line async for line in memory.export("org:b")] == moved


async def test_an_export_cannot_reach_outside_its_scope(memory):
    lines = [{"type": "dormio", "version": 1, "scope": "org:a"}, {"type": "record", "scope": "org:ab", "text": "x"}]
    with pytest.raises(InputError, match=r"line 2.*outside the scope"):
        await import_file(memory, "org:a", saved(lines, "a.jsonl"))
    assert await memory.scopes() == []


async def test_a_plugin_adds_a_format(parts):
    class Lines:
        name = "lines"

        async def detects(self, path):
            return path.suffix == ".txt"

        async def read(self, path, scope, options):
            yield Portion(changes=Changes(add=[Record(text=line) for line in path.read_text().split()]))

    Path("a.txt").write_text("one\ntwo")
    async with Memory.open(**parts, plugins=[plugin(importers=[Lines()])]) as memory:
        assert (await import_file(memory, ANA, "a.txt")).format == "lines"
        assert await texts(memory, kind="fact") == ["one", "two"]


async def test_picking_a_user_of_a_file_that_has_none_is_refused_and_stores_nothing(memory):
    with pytest.raises(InputError, match="not a Mem0 file"):
        await import_file(memory, ANA, saved(chat("I grow figs.")), options={"user": "ben"})
    assert await texts(memory) == []


async def test_a_folder_of_documents_and_chats_is_read_whole_and_a_damaged_file_costs_no_other(memory):
    Path("mixed/old").mkdir(parents=True)
    Path("mixed/old/notes.md").write_text("Figs like sun.")
    Path("mixed/broken.json").write_text('[{"a"')
    Path("mixed/cut.jsonl").write_text(json.dumps(chat("Kept")) + '\n{"mess')
    saved(chat("Hello"), "mixed/conversations.json")
    saved([chat("Goodbye")], "mixed/old/chats.jsonl")
    saved({"name": "app"}, "mixed/package.json")
    report = await import_file(memory, ANA, "mixed")
    assert (report.format, await texts(memory)) == ("mixed", ["Hello", "Kept", "Goodbye"])
    assert [r.metadata["source"] for r in await memory.find(ANA, Query(kinds=("passage",)))] == ["old/notes.md"]
    assert sorted(reason.partition(", column")[0] for reason in report.reasons) == [
        "broken.json, line 1",
        "cut.jsonl, line 2",
        "in no known format (.json)",
    ]
    assert (await import_file(memory, "user:bo", "mixed", format="documents")).added == 1
    with pytest.raises(InputError, match="for one document"):
        await import_file(memory, ANA, "mixed", options={"name": "notes.md"})


@pytest.mark.parametrize(
    ("conversations", "expected"),
    [
        ([chat("a"), chat("b", "c")], ("openai", 3, 2)),
        ([chat(text, padding="x" * 2_500_000) for text in "abc"], ("openai", 3, 3)),
        ([chatgpt("c1"), chatgpt("c2")], ("chatgpt", 4, 2)),
        ([{"from": "human", "value": "Hello"}, {"from": "gpt", "value": "Hi"}], ("openai", 2, 1)),
        ([], (None, 0, 0)),
    ],
    ids=["openai", "long", "chatgpt", "sharegpt", "empty"],
)
async def test_a_wrapper_of_conversations_is_opened(memory, conversations, expected):
    report = await import_file(memory, ANA, saved({"version": 2, "conversations": conversations}))
    assert (report.format, report.added, len({r.conversation for r in await memory.find(ANA)})) == expected


async def test_a_fault_inside_a_wrapper_names_its_conversation(memory):
    with pytest.raises(InputError, match="conversation 2: message 1: 'soon'"):
        await import_file(memory, ANA, saved({"conversations": [chat("a"), chat("b", timestamp="soon")]}))


async def test_an_office_document_is_not_taken_for_an_export(memory):
    with zipfile.ZipFile("terms.docx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    with pytest.raises(InputError, match="save it as PDF"):
        await import_file(memory, ANA, "terms.docx")


async def test_statements_are_not_counted_as_facts(memory):
    said = "I live in Oslo. I never take the lift, because small rooms scare me."
    Path("chats.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": said}]}))
    report = await import_file(memory, "user:ana", "chats.jsonl")
    assert await memory.find("user:ana", Query(kinds=("statement",), hidden=True))
    assert report.facts == len(await memory.find("user:ana", Query(kinds=("fact",)))) > 0
