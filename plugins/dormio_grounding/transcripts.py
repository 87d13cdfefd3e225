"""Read conversations as frameworks log them and people save them."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from dormio import InputError
from dormio.text import text_stream

MAX_CONVERSATION = 64_000_000
"""Characters."""

Message = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_SHAPE = 'expected a conversation such as {"messages": [{"role": "user", "content": "Hello"}]}'
# Editors leave these at the ends of lines, and joining two files leaves a byte-order mark in the middle.
_PADDING = " \t\r\n\ufeff\xa0\u200b\x1a"
_GAP = re.compile(f"[{_PADDING}]*")


@dataclass(frozen=True)
class Conversation:
    line: int
    messages: list[Message]
    """OpenAI style. One message of the file may have become several."""
    places: list[int]
    """The index in the file of each of `messages`."""
    tools: list[Message]


def read(stream: IO[bytes]) -> Iterator[Conversation]:
    """JSON Lines, or one JSON document that holds a conversation or a list of them."""
    if not stream.seekable():
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield from read(copy)
        return
    for line, value in _values(text_stream(stream)):
        for offset, each in enumerate(_unwrapped(value)):
            yield _conversation(line + offset, each)


def _unwrapped(value: Any) -> list[Any]:
    listed = value.get("conversations") if isinstance(value, dict) else value
    if isinstance(listed, list) and listed and all(isinstance(each, dict) and "messages" in each for each in listed):
        return listed
    return [value]


def _lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_CONVERSATION + 1), ""), 1):
        if len(line) > MAX_CONVERSATION:
            raise InputError(f"line {number} is longer than {MAX_CONVERSATION:,} characters")
        yield number, line


def _values(text: IO[str]) -> Iterator[tuple[int, Any]]:
    lines = _lines(text)
    for number, line in lines:
        if not line.strip(_PADDING):
            continue
        if line.strip(_PADDING) in ("{", "[", "[{"):
            yield from _indented(number, chain([line], (rest for _, rest in lines)))
        else:
            yield from _decode(number, line)


def _indented(first: int, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line)) > MAX_CONVERSATION:
            raise InputError(f"indented JSON may have {MAX_CONVERSATION:,} characters; save one conversation a line")
    yield from _decode(first, "".join(kept))


def _decode(first: int, text: str) -> Iterator[tuple[int, Any]]:
    decoder, at, line, counted = json.JSONDecoder(strict=False), 0, first, 0
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            place = first + text.count("\n", 0, min(error.pos, len(text.rstrip())))
            raise InputError(
                f"line {place} is not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
            ) from None
        except (RecursionError, ValueError):
            raise InputError(f"line {line} is nested too deeply or holds too long a number") from None
        yield line, value


def _conversation(line: int, value: Any) -> Conversation:
    fields = value if isinstance(value, dict) else {"messages": value}
    given, tools = fields.get("messages"), fields.get("tools") or []
    if not isinstance(given, list):
        raise InputError(f"line {line}: {_SHAPE}")
    if not isinstance(tools, list) or not all(
        isinstance(t, dict) and isinstance(t.get("function", t), dict) for t in tools
    ):
        raise InputError(f'line {line}: "tools" must be a list of tool definitions')
    placed: list[tuple[int, Message]] = (
        [(0, {"role": "system", "content": fields["system"]})] if fields.get("system") else []
    )
    for index, message in enumerate(given):
        try:
            placed += [(index, each) for each in _messages(message)]
        except InputError as error:
            raise InputError(f"line {line}, message {index}: {error}") from None
    return Conversation(line, [message for _, message in placed], [index for index, _ in placed], tools)


def _messages(message: Any) -> list[Message]:
    """OpenAI chat and Responses items, Anthropic blocks and LangChain dumps, all as OpenAI chat messages."""
    if not isinstance(message, dict):
        raise InputError("a message must be an object")
    kind = message.get("type")
    if kind == "function_call":
        return [{"role": "assistant", "tool_calls": [message | {"id": message.get("call_id")}]}]
    if kind == "function_call_output":
        return [{"role": "tool", "tool_call_id": message.get("call_id"), "content": message.get("output")}]
    if kind == "reasoning":
        return []
    if "role" not in message and isinstance(inner := message.get("data", message.get("kwargs")), dict):
        message = {"type": kind} | inner
    role = _ROLES.get(str(message.get("role", message.get("type"))).strip().lower())
    if role is None:
        raise InputError('"role" must be system, user, assistant or tool')
    content = message.get("content")
    if role != "tool" and not isinstance(content, str | list | None):
        raise InputError('"content" must be a string, a list of parts, or null')
    calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
    if not isinstance(calls, list) or not all(
        isinstance(c, dict) and isinstance(c.get("function", c), dict) for c in calls
    ):
        raise InputError('"tool_calls" must be a list of calls')
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    calls = calls or [block | {"args": block.get("input")} for block in blocks if block.get("type") == "tool_use"]
    results = [
        block | {"role": "tool", "tool_call_id": block.get("tool_use_id")}
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    if results and len(results) == len(blocks):
        return results
    return [*results, message | {"role": role, "tool_calls": calls}]
