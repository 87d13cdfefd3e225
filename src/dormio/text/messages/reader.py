"""One message of any known shape, as plain OpenAI-style messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from dormio.errors import InputError
from dormio.text.binary import without_binary
from dormio.text.messages.fields import Role, first, folded, keyword, role_of, squashed
from dormio.text.messages.parts import (
    Call,
    Part,
    Result,
    Text,
    Unknown,
    holds_results,
    read_call,
    read_parts,
    result_text,
    tidied,
    typed_text,
    words_of,
)

Message = dict[str, Any]

ROLE_FIELDS = ("role", "sender", "from", "author", "type")
CONTENT_FIELDS = ("content", "text", "value", "message")

_CALL_FIELDS = ("tool_calls", "toolcalls", "toolinvocations", "function_call")
_ENVELOPES = ("data", "kwargs", "message", "payload", "content")
_PASSED_ON = ("id", "timestamp", "conversation")
_HARMLESS = {*ROLE_FIELDS, *_PASSED_ON, "name", "metadata", "status", "reasoning", "reasoning_content"}
_LANGCHAIN_CLASS = re.compile(r"(\w+?)message(?:chunk)?")
_GEMINI_CLI: dict[str, Role] = {"gemini": "assistant", "info": "system", "warning": "system", "error": "system"}


def read_messages(messages: Iterable[Any], *, strict: bool = True) -> list[Message]:
    """A list of messages in any known shapes, as `read_message` gives each but without `id_from`."""
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InputError('messages are a list of dicts such as {"role": "user", "content": "Hello"}')
    read: list[Message] = []
    for index, message in enumerate(messages):
        try:
            read += read_message(message, strict=strict)
        except InputError as error:
            raise InputError(f"message {index}: {error}") from None
    return [{name: value for name, value in message.items() if name != "id_from"} for message in read]


def read_message(message: Any, *, strict: bool = True, tidy: bool = False) -> list[Message]:
    """The OpenAI-style messages that this one amounts to; an `InputError` if it cannot be read.

    Each has a `role` and a string of `content`. An assistant's may have `tool_calls`; a tool's has `tool_call_id`, and
    `status` if the source says how the call ended. `id`, `name`, `timestamp`, `conversation` and `metadata` are passed
    on. Calls that were answered within the message come first, then the results, and last what was said.

    A record's id is made from the typed text and the `tool_calls` field alone, so that it stays the same as the reader
    learns more shapes. Where a message has more than those, `id_from` holds them.

    Unless `strict`, an unknown part beside known ones leaves a note of its type. `tidy` trims each text, and puts an
    empty line between them.
    """
    try:
        return _read(_opened(message), strict, tidy)
    except InputError:
        raise
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except (TypeError, ValueError):
        raise InputError("it holds a value that JSON cannot") from None


def _opened(message: Any) -> dict[str, Any]:
    """A message's fields, out of the object or the envelope that its framework puts around them."""
    if hasattr(message, "content_blocks"):
        return _from_langchain(message)
    if isinstance(message, tuple) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    if not (fields := folded(message)):
        raise InputError('a message must be an object such as {"role": "user", "content": "Hello"}')
    if "lc" in fields and isinstance(fields.get("id"), list):
        fields["type"] = fields.pop("id")[-1] if fields["id"] else None
    for name in _ENVELOPES:
        inner = folded(fields.get(name))
        if name == "content":
            wraps = "parts" in inner and _role(fields) != "tool"
        else:
            wraps = bool(inner.keys() & {"content", "parts", "role", "call_id"}) and "content" not in fields
        if wraps:
            return {key: value for key, value in fields.items() if key != name} | inner
    return fields


def _from_langchain(message: Any) -> dict[str, Any]:
    blocks = message.content if isinstance(message.content, list) else []
    others = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    text, status = str(message.text), "error" if getattr(message, "status", "") == "error" else "ok"
    return {**vars(message), "content": [text, *others] if text else others or "", "status": status}


def _role(fields: dict[str, Any]) -> Role | None:
    given = first(fields, *ROLE_FIELDS)
    word = keyword(folded(given).get("role", given))
    if of_class := _LANGCHAIN_CLASS.fullmatch(word):
        word = of_class[1]
    return role_of(word) or (_GEMINI_CLI.get(word) if word == "gemini" or "role" not in fields else None)


def _read(fields: dict[str, Any], strict: bool, tidy: bool) -> list[Message]:
    role, content = _role(fields), first(fields, *CONTENT_FIELDS)
    if role is None:
        role, parts = "assistant", _item(fields)
        if not parts:
            return []
    elif role == "tool" and not holds_results(content := fields.get("parts") or content):
        return [_tool_message(fields, content, tidy)]
    else:
        parts = _parts(fields, content)
    listed = [part for call in _calls_in(fields) for part in read_call(call)]
    parts = _without_repeats(listed, _noted(parts, strict, beside_calls=bool(listed)))

    results = [part for part in parts if isinstance(part, Result)]
    answered = {result.id or result.name for result in results}
    calls = [part for part in parts if isinstance(part, Call)]
    done = [call for call in calls if (call.id or call.name) in answered]
    messages = [{"role": "assistant", "content": "", "tool_calls": _as_calls(done)}] if done else []
    messages += map(_as_tool_message, results)

    texts = [part for part in parts if isinstance(part, Text)]
    waiting = _as_calls([call for call in calls if (call.id or call.name) not in answered])
    text = _joined([part.text for part in texts], tidy)
    if role != "tool" and (text.strip() or waiting or not results):
        said: Message = {"role": role, "content": without_binary(text)} | ({"tool_calls": waiting} if waiting else {})
        typed = _joined([part.text for part in texts if part.typed], tidy)
        given = _as_calls([call for call in listed if isinstance(call, Call)]) if fields.get("tool_calls") else []
        if (typed.strip() or given) and (typed, given) != (said["content"], waiting):
            said["id_from"] = (typed, given)
        messages.append(said | _passed_on(fields, "name", "metadata", "id_from"))

    shared = _passed_on(fields, *_PASSED_ON)
    for number, each in enumerate(messages, 1):
        each |= shared | ({"id": f"{shared['id']}:{number}"} if "id" in shared and number < len(messages) else {})
    return messages


def _item(fields: dict[str, Any]) -> list[Part]:
    """The Responses API lists calls, results and reasoning beside the messages, with a type and no role."""
    if fields.keys().isdisjoint(ROLE_FIELDS[:-1]) and "type" in fields:
        parts = list(read_parts(fields))
        if all(isinstance(part, Call | Result) for part in parts):
            return parts
        raise InputError(f'it has no "role", and an item of type {_shown(fields["type"])} cannot be read')
    raise InputError('"role" must be user, assistant, tool or system')


def _parts(fields: dict[str, Any], content: Any) -> list[Part]:
    parts, more = list(read_parts(content)), fields.get("parts")
    if more is not content:
        # Where there are both, `content` repeats the text of `parts`.
        repeats = any(isinstance(part, Text) and part.text.strip() for part in parts)
        parts += [part for part in read_parts(more) if not (repeats and isinstance(part, Text) and part.typed)]
    spoken = fields.get("refusal") or folded(fields.get("audio")).get("transcript")
    parts += [Text(spoken, typed=False)] if isinstance(spoken, str) else []
    if not parts and fields.keys().isdisjoint((*CONTENT_FIELDS, *_CALL_FIELDS, "parts")):
        unread = [name for name, value in fields.items() if value and name not in _HARMLESS]
        if unread:
            raise InputError(f'it has no "content", and its field {_shown(unread[0])} is unknown')
    return parts


def _calls_in(fields: dict[str, Any]) -> list[Any]:
    for holder in (fields, folded(fields.get("additional_kwargs"))):
        for name in _CALL_FIELDS:
            if calls := holder.get(name):
                if name != "function_call" and not isinstance(calls, list | tuple):
                    raise InputError('"tool_calls" must be a list of calls')
                return [calls] if name == "function_call" else list(calls)
    return []


def _noted(parts: list[Part], strict: bool, *, beside_calls: bool) -> list[Part]:
    unknown = [part for part in parts if isinstance(part, Unknown)]
    known = beside_calls or any(not isinstance(part, Unknown) for part in parts)
    if unknown and (strict or not known):
        raise InputError(f"a part of type {_shown(unknown[0].kind)} is unknown")
    return [Text(f"[{part.kind}]", typed=False) if isinstance(part, Unknown) else part for part in parts]


def _without_repeats(listed: list[Call | Result], parts: list[Part]) -> list[Part]:
    """LangChain and the Vercel AI SDK give a call both in a list of calls and among the parts."""
    seen = {(type(each), key) for each in listed for key in (each.id, each.name)}
    new = (
        part for part in parts if not isinstance(part, Call | Result) or (type(part), part.id or part.name) not in seen
    )
    return [*listed, *new]


def _tool_message(fields: dict[str, Any], content: Any, tidy: bool) -> Message:
    text, names = result_text(content), squashed(fields)
    typed = words_of(content) if tidy else content if isinstance(content, str) else _typed_in(content)
    message: Message = {"role": "tool", "content": without_binary(tidied([text]) if tidy else text)}
    message["tool_call_id"] = first(names, "toolcallid", "tooluseid", "callid")
    message |= {"id_from": (typed, [])} if typed != message["content"] else {}
    message |= _passed_on(fields, *_PASSED_ON, "name", "metadata", "status", "id_from")
    return message | ({"status": "error"} if names.get("iserror") else {})


def _typed_in(content: Any) -> str:
    parts = content if isinstance(content, list | tuple) else []
    return "\n".join(text for part in parts if (text := typed_text(part)) is not None)


def _as_calls(calls: list[Call]) -> list[Message]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in calls
    ]


def _as_tool_message(result: Result) -> Message:
    message = {"role": "tool", "content": without_binary(result.text), "tool_call_id": result.id}
    return message | {"status": "error" if result.failed else "ok"} | ({"name": result.name} if result.name else {})


def _joined(texts: list[str], tidy: bool) -> str:
    return tidied(texts) if tidy else "\n".join(texts)


def _passed_on(fields: dict[str, Any], *names: str) -> Message:
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _shown(name: object) -> str:
    return f'"{str(name)[:40]}"'
