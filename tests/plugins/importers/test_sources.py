"""Frameworks' logs, coding agents and messengers; encodings; and what is refused."""

import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from tests.text.test_messages import ASK, REPLY, SHAPES, langchain, sdk_objects

from dormio import InputError, Query
from dormio_importers import import_file

ANA = "user:ana"
NINE = datetime(2024, 3, 14, 9, tzinfo=UTC)
STAMP = "2024-03-14T09:00:00Z"


def saved(name, *lines, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    text = "\n".join(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False) for line in lines)
    Path(name).write_text(text, encoding=encoding)
    return name


def zipped(name, folder):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in Path(folder).rglob("*"):
            archive.write(file, file.relative_to(folder))
    return name


async def messages(memory):
    return await memory.find(ANA, Query(kinds=("message",)))


async def dialogue(memory):
    return [(record.speaker or record.source, record.text) for record in await messages(memory)]


@pytest.mark.parametrize("way", ["wrapped", "bare", "add_messages"])
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape not in (langchain, sdk_objects)])
async def test_every_shape_is_stored_with_its_call_and_result(memory, shape, way):
    if way == "add_messages":
        await memory.add_messages(ANA, shape(False))
    else:
        path = saved("a.jsonl", *(shape(False) if way == "bare" else [{"messages": shape(False)}]))
        await import_file(memory, ANA, path, format="openai")
        assert (await import_file(memory, ANA, path, format="openai")).added == 0
    question, asking, result, reply = await messages(memory)
    assert (question.text, reply.text, result.metadata["status"]) == (ASK, REPLY, "error")
    assert result.metadata["tool_call_id"] == asking.metadata["tool_calls"][0]["id"]


async def test_conversations_of_parts_are_told_apart(memory):
    chats = [{"contents": [{"role": "user", "parts": [{"text": text}]}]} for text in "ab"]
    await import_file(memory, ANA, saved("a.jsonl", *chats))
    assert len({record.conversation for record in await messages(memory)}) == 2


RICH = [
    {
        "role": "user",
        "content": [{"type": "text", "text": "See "}, {"type": "image"}, {"type": "text", "text": "this"}],
    },
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "Wait"}, {"type": "tool_use", "id": "c", "name": "look"}],
    },
    {"type": "function_call", "call_id": "d", "name": "zoom", "arguments": "{}"},
    {"role": "assistant", "content": "A fig: data:image/png;base64,AAAA"},
]
FORMAT_1_IDS = {
    "wrapped": ["e55c6e52cded49119aca5001", "9563d45f7201f92d9b8015f4", "025b8530382b5db9a6540794"],
    "bare": ["71ad5cab4d2ff798e02f8bc8", "215ba8655c7c4e562bd7edb5", "cd5a64b83b7efe881f7a2c29"],
    "add_messages": ["c958a9d339a63534161adc22", "23ef42d8a4035414cfa0b407", "984bf3672f89195d81ae225c"],
}


@pytest.mark.parametrize("way", FORMAT_1_IDS)
async def test_messages_that_are_now_read_more_fully_keep_the_ids_that_users_have_stored(memory, way):
    if way == "add_messages":
        await memory.add_messages(ANA, [each | {"timestamp": STAMP} for each in RICH])
    else:
        await import_file(memory, ANA, saved("a.jsonl", *(RICH if way == "bare" else [{"messages": RICH}])))
    assert [record.id for record in await messages(memory) if record.text] == FORMAT_1_IDS[way]


async def test_a_message_that_cannot_be_read_fails_the_import_once_the_rest_is_stored(memory):
    listed = [{"role": "user", "content": "a"}, {"role": "user", "body": "b"}, {"role": "user", "content": 3}]
    with pytest.raises(InputError, match=r'line 1, column 1: message 2: .*"body"'):
        await import_file(memory, ANA, saved("a.json", {"messages": listed}))
    assert await dialogue(memory) == [("user", "a"), ("user", "3")]


@pytest.mark.parametrize("value", [{"results": [1, 2]}, {"messages": [{"sender_name": "Bo", "content": "Hi"}]}])
@pytest.mark.parametrize("format", [None, "openai", "mem0", "whatsapp"])
async def test_a_format_is_not_claimed_for_a_file_that_it_cannot_read(memory, value, format):
    with pytest.raises(InputError, match=r"a\.json"):
        await import_file(memory, ANA, saved("a.json", value), format=format)


def claude_code(role, content, **fields):
    line = {"type": role, "uuid": str(content), "sessionId": "s", "timestamp": STAMP}
    return line | {"message": {"role": role, "content": content}} | fields


def codex(role, text):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
    return {"timestamp": STAMP, "type": "response_item", "payload": payload}


def text(words):
    return {"type": "text", "text": words}


ASKED, ANSWERED = "Use tabs, even in <skill> files.", "Done."
TRANSCRIPTS = {
    "claude-code": [
        {"type": "file-history-snapshot", "snapshot": {}},
        claude_code("user", "Caveat: these came from local commands.", isMeta=True),
        claude_code("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        claude_code("user", [text("<system-reminder>\nBe terse.\n</system-reminder>"), text(ASKED)]),
        claude_code("assistant", [{"type": "thinking", "thinking": "Hmm"}]),
        claude_code("assistant", [{"type": "tool_use", "id": "t", "name": "Edit", "input": {}}]),
        claude_code("user", [{"type": "tool_result", "tool_use_id": "t", "content": "Edited"}]),
        claude_code("user", "Search the repository.", isSidechain=True),
        claude_code("user", [text("[Request interrupted by user]")]),
        claude_code("assistant", [text(ANSWERED)]),
        claude_code("user", "The story so far.", isCompactSummary=True),
    ],
    "codex": [
        {"timestamp": STAMP, "type": "session_meta", "payload": {"id": "s"}},
        codex("developer", "The sandbox is on."),
        codex("user", "# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>Be terse.</INSTRUCTIONS>"),
        codex("user", "<environment_context>\n<cwd>/app</cwd>\n</environment_context>"),
        codex("user", f"# Context from my IDE setup:\n## Open tabs:\n- a.py\n## My request for Codex:\n{ASKED}"),
        {"timestamp": STAMP, "type": "event_msg", "payload": {"type": "user_message", "message": ASKED}},
        {"timestamp": STAMP, "type": "response_item", "payload": {"type": "function_call", "name": "shell"}},
        codex("assistant", ANSWERED),
    ],
    "cursor": [
        {"role": "user", "message": {"content": [text(f"<user_query>\n{ASKED}\n</user_query>")]}},
        {"role": "assistant", "message": {"content": [text(ANSWERED), {"type": "tool_use", "name": "Edit"}]}},
    ],
}


@pytest.mark.parametrize("format", TRANSCRIPTS)
async def test_a_coding_agents_transcript_gives_what_was_said_and_may_grow(memory, format):
    lines = TRANSCRIPTS[format]
    await import_file(memory, ANA, saved("a.jsonl", *lines[:-1]))
    assert (await import_file(memory, ANA, saved("a.jsonl", *lines))).format == format
    assert await dialogue(memory) == [("user", ASKED), ("assistant", ANSWERED)]
    assert len({record.conversation for record in await messages(memory)}) == 1


async def test_chatgpts_memories_are_facts_and_its_canvas_is_kept(memory):
    def says(recipient, **content):
        return {"author": {"role": "assistant"}, "recipient": recipient, "content": content, "create_time": STAMP}

    said = [
        says("all", model_set_context="1. [2023-05-01]. Keeps bees.\n\n2. Has a dinghy."),
        says("bio", parts=["Has a dinghy."]),
        says("bio", parts=["Sails on Sundays."]),
        says("bio", parts=["Forget that the user rows."]),
        says("canmore.create_textdoc", text=json.dumps({"name": "Letter", "content": "Dear Bo"})),
        says("canmore.update_textdoc", parts=[json.dumps({"updates": [{"pattern": ".*", "replacement": "Hi Bo"}]})]),
        says("canmore.create_textdoc", parts=['{"name": "Cut sho']),
    ]
    mapping = {str(n): {"parent": str(n - 1), "message": message} for n, message in enumerate(said)}
    await import_file(memory, ANA, saved("a.json", {"id": "c", "mapping": mapping}))
    facts = {fact.text: fact.at.year for fact in await memory.find(ANA, Query(kinds=("fact",)))}
    assert facts == {"Keeps bees.": 2023, "Has a dinghy.": 2024, "Sails on Sundays.": 2024}
    assert [record.text for record in await messages(memory)] == ["Letter\n\nDear Bo", "Hi Bo", '{"name": "Cut sho']


@pytest.mark.parametrize(
    "head",
    [
        "14/03/2024, 21:00 - ",
        "3/14/24, 9:00\u202fPM - ",
        "14.03.24, 21:00 - ",
        "14/3/24 9:00 p.\u00a0m. - ",
        "2024-03-14, 21:00 - ",
        "\u200e[14/03/2024, 21:00:00] ",
        "[14.3.2024 klo 21.00.00] ",
        "[2024/3/14 下午9:00:00] ",
    ],
)
@pytest.mark.parametrize("packed", [False, True])
async def test_whatsapp_gives_speakers_and_times_in_any_phones_format(memory, head, packed):
    lines = [
        'Bo changed the subject to "Trip: Oslo"',
        "Trip: \u200eMessages and calls are end-to-end encrypted.",
        "Bo Lind: I live in Oslo.\nNote: bring boots",
        "Ana: <Media omitted>",
        "~\u202fAl: Fine <This message was edited>",
    ]
    path = saved("chat/_chat.txt" if packed else "upload.txt", *(head + line for line in lines))
    report = await import_file(memory, ANA, zipped("chat.zip", "chat") if packed else path)
    assert await dialogue(memory) == [("Bo Lind", "I live in Oslo.\nNote: bring boots"), ("Al", "Fine")]
    assert (report.format, {record.at for record in await messages(memory)}) == ("whatsapp", {NINE.replace(hour=21)})
    assert {fact.subject for fact in await memory.find(ANA, Query(kinds=("fact",)))} == {"Bo Lind"}


async def test_whatsapp_dates_that_could_be_either_way_round_are_not_guessed(memory):
    path = saved("a.txt", "01/02/2024, 09:00 - Bo: Hi", "03/02/2024, 09:00 - Al: Hello")
    with pytest.raises(InputError, match=r"a\.txt, line 1: .*--day-first or --month-first"):
        await import_file(memory, ANA, path)
    await import_file(memory, ANA, path, options={"day_first": False})
    assert [record.at.month for record in await messages(memory)] == [1, 3]


async def test_whatsapp_dates_are_read_in_the_order_that_runs_forwards(memory):
    await import_file(memory, ANA, saved("a.txt", "09/02/2024, 09:00 - Bo: Hi", "03/04/2024, 09:00 - Al: Hello"))
    assert [record.at.month for record in await messages(memory)] == [2, 4]


async def test_a_log_is_not_taken_for_a_chat(memory):
    path = saved("a.txt", "[2024-03-14 09:00:00] INFO: up", "[2024-03-14 09:00:01] ERROR: down")
    assert (await import_file(memory, ANA, path)).format == "documents"


@pytest.mark.parametrize("packed", [False, True])
async def test_slack_gives_names_channels_and_threads(memory, packed):
    ts = f"{NINE.timestamp():.6f}"
    day = [
        {"type": "message", "subtype": "channel_join", "user": "U1", "ts": ts, "text": "<@U1> has joined"},
        {"type": "message", "user": "U1", "ts": ts, "text": "<@U2> Q&amp;A in <#C1|sales>: <https://a.example|notes>"},
        {"type": "message", "user": "U2", "ts": ts, "thread_ts": "17.1", "text": "Yes"},
    ]
    saved("slack/users.json", [{"id": "U1", "profile": {"real_name": "Bo Lind"}}, {"id": "U2", "name": "al"}])
    saved("slack/channels.json", [{"id": "C1", "name": "sales"}])
    saved("slack/sales/2024-03-14.json", day)
    assert (await import_file(memory, ANA, zipped("slack.zip", "slack") if packed else "slack")).format == "slack"
    assert [(r.speaker, r.text, r.at, r.conversation) for r in await messages(memory)] == [
        ("Bo Lind", "@al Q&A in #sales: notes (https://a.example)", NINE, "slack:sales"),
        ("al", "Yes", NINE, "slack:sales:17.1"),
    ]


@pytest.mark.parametrize("whole_account", [False, True])
async def test_telegram_gives_speakers_and_formatted_text(memory, whole_account):
    when = {"date": "2024-03-14T10:00:00", "date_unixtime": str(int(NINE.timestamp()))}
    said = [
        {"id": 1, "type": "service", "action": "create_group", "text": "", **when},
        {"id": 2, "type": "message", "from": "Bo", "text": ["At ", {"type": "bold", "text": "six"}, "."], **when},
    ]
    chat = {"name": "Trip", "type": "private_group", "id": 7, "messages": said}
    await import_file(memory, ANA, saved("result.json", {"chats": {"list": [chat]}} if whole_account else chat))
    assert [(r.speaker, r.text, r.at) for r in await messages(memory)] == [("Bo", "At six.", NINE)]


@pytest.mark.parametrize(("encoding", "words"), [("cp1251", "Я живу в Твери"), ("shift_jis", "予定表")])
@pytest.mark.parametrize("name", ["a.json", "README.md"])
async def test_an_encoding_can_be_named(memory, encoding, words, name):
    path = saved(name, {"role": "user", "content": words} if name == "a.json" else words, encoding=encoding)
    report = await import_file(memory, ANA, path, options={"encoding": encoding})
    assert ((await memory.find(ANA))[0].text, report.warnings) == (words, [])
    with pytest.raises(InputError, match="is not in the encoding utf-8"):
        await import_file(memory, ANA, path, options={"encoding": "utf-8"})
    with pytest.raises(InputError, match='unknown encoding "base64"'):
        await import_file(memory, ANA, path, options={"encoding": "base64"})


async def test_each_file_that_was_read_as_windows_1252_is_named_with_the_option(memory):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        saved(f"notes/{encoding}.md", "word " * 3000, "Café", encoding=encoding)
    [warning] = (await import_file(memory, ANA, "notes")).warnings
    assert warning.startswith("cp1252.md ") and "--encoding" in warning


async def test_a_document_that_takes_anothers_place_is_named(memory):
    first = await import_file(memory, ANA, saved("a.md", "Figs"), options={"name": "notes.md"})
    second = await import_file(memory, ANA, saved("b.md", "Boats"), options={"name": "notes.md"})
    assert (first.replaced, second.replaced) == ([], ["notes.md"])


def dormio(*arguments, cap=None, piped=None):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({cap}, {cap})); " if cap else ""
    command = [sys.executable, "-c", f"{limit}from dormio.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, input=piped)


def test_a_chat_can_be_piped_with_its_order_of_dates(monkeypatch):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    chat = "01/02/2024, 09:00 - Bo: Hi\n01/02/2024, 09:01 - Al: Hello"
    assert "Added 2 records (whatsapp)" in dormio("import", "-", "--day-first", piped=chat).stdout


def test_a_damaged_file_in_a_folder_fails_the_command_after_the_rest_is_stored(monkeypatch):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    for name, content in (
        ("a.json", '[{"role'),
        ("b.md", "Figs"),
        ("c.md", ""),
        ("d.zip", "PK\3\4"),
        ("~$e.docx", "?"),
    ):
        saved(f"notes/{name}", content)
    done = dormio("import", "notes")
    assert done.returncode == 2 and "Added 1 record" in done.stdout
    assert "2 files could not be read whole, first a.json, line 1" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("start", "repeated", "refusal"),
    [
        ('[{"messages": [], ', '"f%d": [' + "{}," * 500_000 + "{}],", "apart from its messages"),
        ('[{"mapping": {', '"f%d": [' + "[]," * 500_000 + "[]],", "2,000,000 entries"),
        ('[{"messages": []}, ', "%d," + "{}," * 500_000, "items in a row"),
        ('[{"messages": [{"role": "user"}, ', "%d," + "{}," * 500_000, "stopped after 1,000"),
    ],
    ids=["fields", "one field", "strays", "unreadable"],
)
def test_a_small_zip_that_expands_is_refused_under_a_memory_cap(monkeypatch, start, repeated, refusal):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", start + "".join(repeated % n for n in range(20)))
    done = dormio("import", "a.zip", cap=700_000_000)
    assert done.returncode == 2 and refusal in done.stderr
