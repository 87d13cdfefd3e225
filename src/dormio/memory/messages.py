"""Messages as records, and back.

A message record's `source` is its role. An assistant's calls are `metadata["tool_calls"]`, each with `id`, `name`
and `args`; a tool's result has `tool_call_id`, `name` and `status` there. Both derive from the message they answer.
"""

from __future__ import annotations

import json
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from dormio.contracts import vocabulary
from dormio.contracts.records import Record, stable_id
from dormio.contracts.times import as_time, offset_of
from dormio.errors import InputError
from dormio.text.messages import read_message


def to_records(messages: Iterable[Mapping[str, Any]], conversation: str | None, now: datetime) -> list[Record]:
    """System and empty messages are left out. One with an `id` or a `timestamp` gets the same record id every time."""
    if isinstance(messages, str | Mapping):
        raise InputError('messages are a list of dicts such as {"role": "user", "content": "Hello"}')
    records: list[Record] = []
    asked: dict[str | None, str] = {}
    seen: Counter[str] = Counter()
    unnumbered: defaultdict[str | None, deque[str]] = defaultdict(deque)
    for index, given in enumerate(messages):
        try:
            for message in read_message(given, strict=False):
                _pair(message, unnumbered)
                record = _to_record(message, conversation, records[-1].local_at if records else now, asked, seen)
                records += [record] if record else []
        except InputError as error:
            raise InputError(f"message {index}: {error}") from None
        except (TypeError, KeyError, AttributeError, ValueError, OverflowError, OSError):
            raise InputError(f"message {index} is not shaped like an OpenAI chat message") from None
    return records


def _pair(message: dict[str, Any], unnumbered: defaultdict[str | None, deque[str]]) -> None:
    """Where calls have no ids, as in Gemini's messages, a result answers the earliest waiting call of its name."""
    for call in message.get("tool_calls", ()):
        if not call["id"]:
            unnumbered[call["function"]["name"]].append(_call(call)["id"])
    if message["role"] == "tool" and not message["tool_call_id"] and (waiting := unnumbered[message.get("name")]):
        message["tool_call_id"] = waiting.popleft()


def _to_record(
    message: Mapping[str, Any], default: str | None, earlier: datetime, asked: dict[str | None, str], seen: Counter[str]
) -> Record | None:
    source, content, listed = message["role"], message["content"], message.get("tool_calls", ())
    calls = [_call(call) for call in listed]
    if source == "system" or not (content.strip() or calls or source == "tool"):
        return None
    given, name, conversation = (_optional(message.get(field)) for field in ("id", "name", "conversation"))
    conversation = conversation or default
    stamp = message.get("timestamp")
    when = earlier if stamp is None else stamp
    at = as_time(when)

    id = uuid.uuid4().hex[:24]
    if given or stamp is not None:
        typed, listed = message.get("id_from") or (content, listed)
        id = stable_id(conversation, given, source, name, stamp is not None and at, typed, list(map(_call, listed)))
        seen[id] += not given
        id = stable_id(id, seen[id]) if seen[id] > 1 else id
    metadata = offset_of(when) | dict(message.get("metadata") or {}) | ({vocabulary.TOOL_CALLS: calls} if calls else {})
    if source == "tool":
        metadata |= {vocabulary.TOOL_CALL_ID: _optional(message.get("tool_call_id")), vocabulary.TOOL_NAME: name}
        metadata |= {vocabulary.TOOL_STATUS: message["status"]} if "status" in message else {}
    elif source == "user":
        asked[conversation] = id
    return Record(
        id=id,
        text=content,
        layer="episodic",
        kind="message",
        source=source,
        speaker=name,
        conversation=conversation,
        message_id=given,
        derived_from=(asked[conversation],) if source != "user" and conversation in asked else (),
        at=at,
        searchable=source != "tool" and bool(content.strip()),
        metadata=metadata,
    )


def to_message(record: Record) -> dict[str, Any]:
    """A message record as an OpenAI-style dict."""
    message: dict[str, Any] = {"role": record.source, "content": record.text}
    if calls := vocabulary.TOOL_CALLS.of(record):
        message["tool_calls"] = [
            {"id": c["id"], "type": "function", "function": {"name": c["name"], "arguments": json.dumps(c["args"])}}
            for c in calls
        ]
    if record.source == "tool":
        message |= {k: record.metadata[k] for k in ("tool_call_id", "name", "status") if k in record.metadata}
    return message


def _optional(value: object) -> str | None:
    return None if value is None or value == "" else str(value)


def _call(call: Mapping[str, Any]) -> dict[str, Any]:
    function = call["function"]
    try:
        args = json.loads(function["arguments"])
    except (ValueError, RecursionError):
        args = {"arguments": function["arguments"]}
    return {
        "id": str(call.get("id") or f"call_{stable_id(function['name'], args)}"),
        "name": function["name"],
        "args": args if isinstance(args, dict) else {"arguments": args},
    }
