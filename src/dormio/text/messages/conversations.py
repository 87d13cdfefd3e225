"""A whole conversation, as a request body, a log or a trace holds it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dormio.errors import InputError
from dormio.text.cursor import MAX_ENTRIES, count_entries
from dormio.text.messages.fields import first, folded, squashed
from dormio.text.messages.reader import Message, read_message

_TRACED = ("gen_ai.input.messages", "gen_ai.output.messages")


@dataclass(frozen=True)
class Transcript:
    messages: list[Message]
    """OpenAI style, with the system prompt first. One message of the source may have become several."""
    places: list[int]
    """The index in the source of each of `messages`."""
    tools: list[dict[str, Any]]
    """The tools on offer, each with `name` and usually `description` at its top."""


def read_transcript(value: Any) -> Transcript:
    """A list of messages, or an object that holds one beside its system prompt and its tools."""
    fields = {"messages": value} if isinstance(value, list) else _fields(value)
    if (given := listed_messages(fields)) is None:
        raise InputError('expected a conversation such as {"messages": [{"role": "user", "content": "Hello"}]}')
    system = first(squashed(fields), "system", "systeminstruction", "instructions")
    system = system or _traced(fields, "gen_ai.system_instructions")
    placed = [(0, each) for each in read_message({"role": "system", "content": folded(system).get("parts", system)})]
    placed = placed if system else []
    for index, message in enumerate(given):
        try:
            placed += [(index, each) for each in read_message(message)]
        except InputError as error:
            raise InputError(f"message {index}: {error}") from None
    return Transcript([message for _, message in placed], [index for index, _ in placed], list(_tools(fields)))


def listed_messages(conversation: Any) -> list[Any] | None:
    """The messages that an object holds, unread; None if it is no conversation."""
    fields = _fields(conversation)
    for name in ("messages", "contents"):
        if isinstance(fields.get(name), list):
            return list(fields[name])
    if not fields.keys().isdisjoint(_TRACED):
        return [message for name in _TRACED for message in _traced(fields, name)]
    asked, answered = fields.get("input"), fields.get("output")  # the Responses API
    if not fields.keys() & {"role", "type"} and (_are_items(asked) or _are_items(answered)):
        asked = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
        answered = [{"role": "assistant", "content": answered}] if isinstance(answered, str) else answered
        return [item for items in (asked, answered) if isinstance(items, list) for item in items]
    return None


def _fields(conversation: Any) -> dict[str, Any]:
    fields = folded(conversation)
    return folded(fields.get("attributes")) | fields


def _are_items(value: Any) -> bool:
    return isinstance(value, list) and any(folded(item).keys() & {"role", "type"} for item in value)


def _traced(fields: dict[str, Any], name: str) -> list[Any]:
    """A span's attribute holds a list, or that list as JSON."""
    value = fields.get(name) or []
    if isinstance(value, str) and count_entries(value) > MAX_ENTRIES:
        raise InputError(f'"{name}" has more than the limit of {MAX_ENTRIES:,} entries')
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise InputError(f'"{name}" is not valid JSON; the tracer may have cut it short') from None
    if not isinstance(value, list):
        raise InputError(f'"{name}" must be a list')
    return value


def _tools(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    tools = fields.get("tools") or folded(fields.get("toolconfig")).get("tools")
    tools = tools or _traced(fields, "gen_ai.tool.definitions")
    if isinstance(tools, dict) and all(isinstance(each, dict) for each in tools.values()):  # the Vercel AI SDK
        tools = [{"name": name} | each for name, each in tools.items()]
    for tool in tools if isinstance(tools, list) else [None]:
        names = squashed(tool)
        for each in names.get("functiondeclarations") or [first(names, "function", "toolspec") or {}]:
            if not (isinstance(tool, dict) and isinstance(each, dict)):
                raise InputError('"tools" must be a list of tool definitions')
            outer = {name: value for name, value in tool.items() if name in ("name", "description", "annotations")}
            if name := first(each, "name") or first(names, "name", "type"):
                yield (outer if each else tool) | each | {"name": name}
