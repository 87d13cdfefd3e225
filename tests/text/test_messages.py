import base64
import io
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from openai.types.chat import ChatCompletionMessage

from dormio import InputError
from dormio.text.binary import without_binary
from dormio.text.cursor import json_values
from dormio.text.messages import read_message, read_messages, read_transcript

ASK, REPLY, TOOL, ARGS = "Dim the hall light.", "The hall light is dimmed.", "dim", {"room": "hall"}
USER, ASSISTANT = {"role": "user", "content": ASK}, {"role": "assistant", "content": REPLY}
BYTES = base64.b64encode(random.Random(1).randbytes(3001)).decode()


def openai(ok):
    call = {"id": "c", "type": "function", "function": {"name": TOOL, "arguments": json.dumps(ARGS)}}
    result = {"role": "tool", "tool_call_id": "c", "content": "at 20%", "status": "ok" if ok else "error"}
    return [USER, {"role": "assistant", "content": None, "tool_calls": [call]}, result, ASSISTANT]


def anthropic(ok):
    use = {"type": "tool_use", "id": "c", "name": TOOL, "input": ARGS}
    result = {"type": "tool_result", "tool_use_id": "c", "is_error": not ok, "content": "at 20%"}
    thought = {"type": "thinking", "thinking": "Hmm", "signature": "s"}
    return [USER, {"role": "assistant", "content": [thought, use]}, {"role": "user", "content": [result]}, ASSISTANT]


def anthropic_mcp(ok):
    use = {"type": "mcp_tool_use", "id": "c", "name": TOOL, "server_name": "home", "input": ARGS}
    output = [{"type": "text", "text": "at 20%"}]
    result = {"type": "mcp_tool_result", "tool_use_id": "c", "is_error": not ok, "content": output}
    return [USER, {"role": "assistant", "content": [use, result, {"type": "text", "text": REPLY}]}]


def responses(ok):
    return [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "function_call", "id": "f", "call_id": "c", "name": TOOL, "arguments": json.dumps(ARGS)},
        {"type": "function_call_output", "call_id": "c", "output": "at 20%", "status": "completed" if ok else "failed"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]},
    ]


def responses_mcp(ok):
    call = {"type": "mcp_call", "id": "c", "name": TOOL, "arguments": json.dumps(ARGS), "output": None, "error": None}
    return [USER, {"type": "mcp_list_tools", "tools": []}, call | {"output" if ok else "error": "at 20%"}, ASSISTANT]


def gemini(ok):
    response = {"name": TOOL, "response": {"output" if ok else "error": "at 20%"}}
    return [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"thoughtSignature": "s", "functionCall": {"name": TOOL, "args": ARGS}}]},
        {"role": "user", "parts": [{"function_response": response, "text": None}]},
        {"role": "model", "parts": [{"text": "Hmm", "thought": True}, {"text": REPLY}]},
    ]


def gemini_cli(ok):
    result = [{"functionResponse": {"id": "c", "name": TOOL, "response": {"output": "at 20%"}}}]
    call = {"id": "c", "name": TOOL, "args": ARGS, "result": result, "status": "success" if ok else "cancelled"}
    return [{"type": "user", "content": [{"text": ASK}]}, {"type": "gemini", "content": REPLY, "toolCalls": [call]}]


def bedrock(ok):
    result = {"toolUseId": "c", "status": "success" if ok else "error", "content": [{"json": {"level": "at 20%"}}]}
    return [
        {"role": "user", "content": [{"text": ASK}, {"cachePoint": {"type": "default"}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": TOOL, "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": result}]},
        {"role": "assistant", "content": [{"reasoningContent": {"reasoningText": {"text": "Hmm"}}}, {"text": REPLY}]},
    ]


def vercel_model(ok):
    call = {"toolCallId": "c", "toolName": TOOL}
    output = {"type": "text" if ok else "error-text", "value": "at 20%"}
    return [
        USER,
        {"role": "assistant", "content": [call | {"type": "tool-call", "input": ARGS}]},
        {"role": "tool", "content": [call | {"type": "tool-result", "output": output}]},
        ASSISTANT,
    ]


def vercel_ui(ok):
    ended = (
        {"state": "output-available", "output": "at 20%"} if ok else {"state": "output-error", "errorText": "at 20%"}
    )
    parts = [{"type": "step-start"}, {"type": f"tool-{TOOL}", "toolCallId": "c", "input": ARGS} | ended]
    return [USER, {"id": "m", "role": "assistant", "parts": [*parts, {"type": "text", "text": REPLY}]}]


def vercel_4(ok):
    result = {"level" if ok else "error": "at 20%"}
    call = {"state": "result", "toolCallId": "c", "toolName": TOOL, "args": ARGS, "result": result}
    parts = [{"type": "tool-invocation", "toolInvocation": call}, {"type": "text", "text": REPLY}]
    return [USER, ASSISTANT | {"parts": parts, "toolInvocations": [call]}]


def otel(ok):
    response = {"type": "tool_call_response", "id": "c", "response": {"level" if ok else "error": "at 20%"}}
    return [
        {"role": "user", "parts": [{"type": "text", "content": ASK}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": TOOL, "arguments": ARGS}]},
        {"role": "tool", "parts": [response]},
        {"role": "assistant", "parts": [{"type": "text", "content": REPLY}], "finish_reason": "stop"},
    ]


def langchain(ok):
    block = {"type": "tool_use", "id": "c", "name": TOOL, "input": ARGS}
    return [
        HumanMessage(ASK),
        AIMessage([block], tool_calls=[{"id": "c", "name": TOOL, "args": ARGS}]),
        ToolMessage("at 20%", tool_call_id="c", status="success" if ok else "error"),
        AIMessage(REPLY),
    ]


def langchain_dicts(ok):
    return messages_to_dict(langchain(ok))


def langchain_dumps(ok):
    return dumpd(langchain(ok))


def sdk_objects(ok):
    return [ChatCompletionMessage(**each) if each["role"] == "assistant" else each for each in openai(ok)]


def coding_agents(ok):
    wrapped = [{"type": each["role"], "message": each} for each in anthropic(ok)]
    return [*wrapped[:-1], {"role": "assistant", "message": {"content": [{"type": "text", "text": REPLY}]}}]


SHAPES = [
    *(openai, anthropic, anthropic_mcp, responses, responses_mcp, gemini, gemini_cli, bedrock, vercel_model, vercel_ui),
    *(vercel_4, otel, langchain, langchain_dicts, langchain_dumps, sdk_objects, coding_agents),
]


@pytest.mark.parametrize("ok", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_question_the_call_its_result_and_the_reply(shape, ok):
    read = read_messages(shape(ok))
    question, asking, result, reply = read
    [call] = asking["tool_calls"]
    assert [message["role"] for message in read] == ["user", "assistant", "tool", "assistant"]
    assert (question["content"], asking["content"], reply["content"]) == (ASK, "", REPLY)
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == (TOOL, ARGS)
    assert (result["tool_call_id"], result["status"] != "error") == (call["id"], ok)
    assert "at 20%" in result["content"]
    assert read_messages(read) == read


def test_tools_that_the_provider_ran_are_calls_with_results():
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "rain"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": failure},
    ]
    item = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "rain"}}
    for message, status in (({"role": "assistant", "content": blocks}, "error"), (item, "ok")):
        asking, result = read_message(message)
        assert asking["tool_calls"][0]["function"] == {"name": "web_search", "arguments": '{"query": "rain"}'}
        assert result["status"] == status


def test_a_call_that_is_still_waiting_has_no_result():
    part = {"type": "tool-dim", "toolCallId": "c", "state": "approval-requested", "input": ARGS}
    item = {"type": "function_call", "call_id": "c", "name": TOOL, "arguments": "{}", "status": "completed"}
    assert [m["role"] for m in read_messages([{"role": "assistant", "parts": [part]}, item])] == ["assistant"] * 2


def test_rows_that_a_tool_returned_are_kept_whole():
    rows = [{"text": "Buy milk", "done": False}, {"type": "file", "name": "a.txt"}]
    [result] = read_message({"role": "tool", "tool_call_id": "c", "content": rows})
    assert json.loads(result["content"]) == rows


@pytest.mark.parametrize(
    ("part", "note"),
    [
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{BYTES}"}}, "[image]"),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BYTES}}, "[image]"),
        ({"inlineData": {"mimeType": "image/png", "data": BYTES}}, "[image]"),
        ({"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}, "[image]"),
        ({"type": "blob", "modality": "audio", "content": BYTES}, "[audio]"),
        ({"type": "file", "mediaType": "application/pdf", "url": "https://example.com/a.pdf"}, "[file]"),
    ],
)
def test_an_attachment_leaves_a_note_in_a_list_or_alone(part, note):
    contents = ([{"type": "text", "text": "Look"}, part], part)
    assert [read_message({"role": "user", "content": each})[0]["content"] for each in contents] == [
        f"Look\n{note}",
        note,
    ]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "must be an object"),
        ({"role": "pirate", "content": "Arr"}, '"role" must be'),
        ({"role": "user", "body": "Hello"}, 'field "body" is unknown'),
        ({"role": "user", "content": 5}, '"content" must be'),
        ({"role": "user", "parts": [{"hologram": {}}]}, 'type "hologram" is unknown'),
        ({"type": "item_reference", "id": "m"}, 'type "item_reference" cannot be read'),
        ({"role": "assistant", "tool_calls": "x"}, '"tool_calls" must be'),
        ({"role": "assistant", "content": [{"type": "tool_use", "id": "c"}]}, "has no name"),
    ],
)
@pytest.mark.parametrize("strict", [True, False])
def test_what_cannot_be_read_is_refused_by_name(message, cause, strict):
    with pytest.raises(InputError, match=f"message 1: .*{cause}"):
        read_messages([USER, message], strict=strict)


def test_an_unknown_part_beside_text_is_refused_or_else_noted():
    message = {"role": "user", "content": ["Look", {"type": "hologram"}]}
    assert read_message(message, strict=False)[0]["content"] == "Look\n[hologram]"
    with pytest.raises(InputError, match="hologram"):
        read_message(message)


NAMES = "role type content parts text tool_calls function name result output state toolCallId message data id lc value"
WORDS = "user tool gemini text tool_use tool_result mcp_call tool-invocation non_standard output-error image"
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=5),
)


@given(
    st.sampled_from([{}, {"role": "user"}, {"role": "tool"}]), st.dictionaries(st.sampled_from(NAMES.split()), ANYTHING)
)
def test_any_json_is_read_as_text_or_refused(role, fields):
    try:
        read = read_message(fields | role)
    except InputError:
        return
    assert all(isinstance(message["content"], str) for message in read)


SPEC = {"name": TOOL, "description": "Dims a light."}


@pytest.mark.parametrize(
    "body",
    [
        {"system": "Be brief.", "messages": [USER], "tools": [SPEC]},
        {"messages": [("system", "Be brief."), USER], "tools": [{"type": "function", "function": SPEC}]},
        {"instructions": "Be brief.", "input": [USER], "tools": [{"type": "function"} | SPEC]},
        {"system": [{"text": "Be brief."}], "messages": [USER], "toolConfig": {"tools": [{"toolSpec": SPEC}]}},
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": gemini(True)[:1],
            "tools": [{"functionDeclarations": [SPEC]}],
        },
        {
            "attributes": {
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
                "gen_ai.input.messages": json.dumps(otel(True)[:1]),
                "gen_ai.tool.definitions": [SPEC],
            }
        },
    ],
)
def test_a_conversation_comes_with_its_system_prompt_and_tools(body):
    read = read_transcript(body)
    assert [(each["role"], each["content"]) for each in read.messages] == [("system", "Be brief."), ("user", ASK)]
    assert [(tool["name"], tool["description"]) for tool in read.tools] == [(TOOL, "Dims a light.")]


def test_each_message_knows_its_place_in_the_source():
    assert read_transcript(anthropic_mcp(True)).places == [0, 1, 1, 1]


def wrapped(width):
    return "\n".join(BYTES[start : start + width] for start in range(0, len(BYTES), width))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"See ![plan](data:image/png;base64,{BYTES}) here", "See ![plan]([image]) here"),
        (f"data:application/pdf;name=a.pdf;base64,{wrapped(76)}\nThanks", "[file]\nThanks"),
        (f'{{"photo": "{BYTES}"}}', '{"photo": "[binary data]"}'),
        (f"Attached:\n{wrapped(76)}\nThanks", "Attached:\n[binary data]\nThanks"),
    ],
    ids=["link", "wrapped link", "bare", "wrapped"],
)
def test_base64_leaves_a_note(text, expected):
    assert without_binary(text) == expected


@pytest.mark.parametrize("text", ["GATTACA" * 500, "3141592653" * 500, "0fA9" * 500, "a key: " + BYTES[:200]], ids=len)
def test_other_long_words_stay(text):
    assert without_binary(text) == text


def test_json_values_come_with_their_lines():
    assert list(json_values(io.StringIO('\n{"a": "b\tc"}\xa0\n[\n1\n] 2\x1a'))) == [
        (2, {"a": "b\tc"}),
        (3, [1]),
        (5, 2),
    ]


def test_a_line_that_was_cut_short_is_the_one_named():
    with pytest.raises(InputError, match=r"^line 2, .*does not end"):
        list(json_values(io.StringIO('{}\n{"a": "b\n{"a": "c"}\n')))
