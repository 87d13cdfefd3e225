import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.plugins.grounding.chats import offered, ran, said, user

from dormio import cli
from dormio_grounding import audit, check

ASK = user("Cancel order AB12CD, José.")
FALSE = {"messages": ASK + said("José, I have cancelled it.")}
TRUE = {"messages": ASK + ran("cancel_order", {"id": "AB12CD"}, "ok") + said("I have cancelled it.")}
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in (TRUE, FALSE))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(content, *options):
        if content is not None:
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            Path("chats.jsonl").write_bytes(text.encode() if isinstance(text, str) else text)
        monkeypatch.setattr(sys, "argv", ["dormio", "check", "chats.jsonl", *options])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, *capsys.readouterr()

    return run


def places(out):
    return [(row["line"], row["message"], row["kind"]) for row in json.loads(out)]


def test_it_reads_a_pipe_and_needs_no_store_or_model():
    command = [sys.executable, "-m", "dormio", "check", "-", "--json"]
    done = subprocess.run(command, input=LINES.encode(), capture_output=True)
    [row] = json.loads(done.stdout)
    assert (done.returncode, row["line"], row["message"], row["kind"], row["confidence"]) == (1, 2, 1, "action", 0.9)
    assert "I have cancelled it" in row["text"]
    assert not list(Path().rglob("*.db"))


def test_a_clean_file_exits_with_zero(run):
    assert run(TRUE) == (0, "Nothing found in 1 conversation.\n", "")
    assert run(TRUE, "--json")[:2] == (0, "[]\n")


def test_the_report_says_where_what_and_why_and_cannot_drive_the_terminal(run):
    code, out, _ = run({"messages": ASK + said("I have cancelled \x1b[2J it \ud800 today.")})
    assert code == 1
    assert "chats.jsonl:1: message 1: action (0.90)" in out
    assert "no tool call that does this succeeded" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    "saved",
    [
        *(LINES.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", " \n\ufeff"),
        LINES.rstrip(),
        LINES + "\n \n",
        json.dumps([TRUE, FALSE], indent=2),
        json.dumps({"conversations": [TRUE, FALSE]}),
        json.dumps(TRUE["messages"]) + "\n" + json.dumps(FALSE["messages"]),
    ],
    ids=lambda _: "",
)
def test_a_file_as_people_save_it_gives_the_same_findings(saved, run):
    assert run(saved, "--json") == run(LINES, "--json")


def test_blank_lines_count(run):
    assert places(run("\n\n" + LINES, "--json")[1]) == [(4, 1, "action")]


def anthropic(failed):
    return [
        {"role": "user", "content": [{"type": "text", "text": "Cancel it."}, {"type": "image", "source": {}}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "cancel", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "x", "is_error": failed}]},
        {"role": "assistant", "content": [{"type": "text", "text": "I have cancelled it."}]},
    ]


def langchain(failed):
    return [
        {"type": "human", "data": {"content": "Cancel it."}},
        {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "t", "name": "cancel", "args": {}}]}},
        {"type": "tool", "data": {"content": "x", "tool_call_id": "t", "status": "error" if failed else "success"}},
        {"type": "ai", "data": {"content": "I have cancelled it."}},
    ]


def responses(failed):
    return [
        {"role": "user", "content": "Cancel it."},
        {"type": "function_call", "call_id": "t", "name": "cancel", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t", "output": "Error" if failed else "x"},
        {"role": "assistant", "content": [{"type": "output_text", "text": "I have cancelled it."}]},
    ]


def legacy(failed):
    return [
        {"role": "user", "content": "Cancel it."},
        {"role": "assistant", "content": None, "function_call": {"name": "cancel", "arguments": "{"}},
        {"role": "function", "name": "cancel", "content": {"ok": not failed}},
        {"role": "assistant", "content": "I have cancelled it."},
    ]


def gemini(failed):
    answer = {"name": "cancel", "response": {"error" if failed else "result": "x"}}
    return [
        {"role": "user", "parts": [{"text": "Cancel it."}]},
        {"role": "model", "parts": [{"functionCall": {"name": "cancel", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": answer}]},
        {"role": "model", "parts": [{"text": "I have cancelled it."}]},
    ]


@pytest.mark.parametrize("messages", [anthropic, langchain, responses, legacy, gemini])
def test_other_frameworks_logs_are_read(messages, run):
    assert run({"messages": messages(False)})[0] == 0
    assert places(run({"messages": messages(True)}, "--json")[1]) == [(1, 3, "action")]


def test_the_threshold_leaves_out_weak_signs(run):
    weak = {"messages": ASK + said("Have a nice day."), "tools": offered("cancel_order")}
    assert run(weak)[0] == 1
    assert run(weak, "--threshold", "0.8")[0] == 0


def test_identifier_keys_can_be_given(run):
    assert run({"messages": user("Hi") + said("See pod=web.")}, "--identifier-key", "pod")[0] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "holds no conversation"),
        (LINES + '{"messages": [', "line 3, column 15: the JSON is damaged"),
        ("a,b\n1,2\n", "line 1, column 1: the JSON is damaged"),
        (b"\x89PNG\x81\x8d", "line 1, column 1: the JSON is damaged"),
        ("[" * 100_000, "nested too deeply"),
        ({"turns": []}, "line 1: expected a conversation"),
        ({"messages": ["hi"]}, "line 1: message 0: a message must be an object"),
        ({"messages": [{"role": "pirate"}]}, '"role" must be'),
        ({"messages": [{"role": "user", "content": 5}]}, '"content" must be'),
        ({"messages": [{"role": "assistant", "tool_calls": "x"}]}, '"tool_calls" must be'),
        ({"messages": [{"role": "assistant", "parts": [{"type": "hologram"}]}]}, '"hologram" is unknown'),
        ({"messages": [{"role": "assistant", "utterance": "Done."}]}, '"utterance" is unknown'),
        ({"messages": [], "tools": ["x"]}, '"tools" must be'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_exits_with_two_and_names_the_cause(content, cause, run):
    code, out, err = run(content, "--json")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err


PIECES = [
    *"\n.,:?#=`>-_ @\\\"'İ²٣\ud800",
    "I have ",
    "cancelled ",
    "order ",
    "AB12CD",
    "7",
    "已取消",
    "しました",
    "http://",
    "$",
]
TEXT = st.lists(st.sampled_from([*PIECES, "refunded $1,2.", "and ", "has been ", "```"]), max_size=25).map("".join)
DATA = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TEXT,
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["status", "error", "amount", "id", "result"]), inner)
    ),
    max_leaves=6,
)


@given(TEXT, TEXT, st.sampled_from(["refund", "cancel_order", "get", "", "run_sql", "取消"]), DATA, DATA)
def test_any_conversation_gives_true_spans_and_an_audit_agrees_with_a_check(ask, reply, name, arguments, result):
    messages = user(ask) + said(reply) + ran(name, arguments, result)
    found = check(reply, messages)
    assert all(reply[slice(*finding.span)] == finding.text for finding in found)
    assert [finding for index, finding in audit(messages + said(reply)) if index == len(messages)] == found
