"""From a strategy's layout and the stored conversation to the messages that a provider accepts."""

from __future__ import annotations

import json
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from dormio import text
from dormio.records import Record
from dormio.turn import Prompt, Turn

NO_RESULT = "Error: no result was recorded for this call; its effect is unknown."
MESSAGE_TOKENS = 4


def to_langchain(record: Record) -> BaseMessage:
    if record.source == "tool":
        status = "success" if record.metadata.get("status", "ok") == "ok" else "error"
        call_id, name = record.metadata.get("tool_call_id") or "", record.metadata.get("name")
        return ToolMessage(record.text, tool_call_id=call_id, name=name, status=status)
    if record.source == "assistant":
        return AIMessage(record.text, tool_calls=record.metadata.get("tool_calls", []))
    return HumanMessage(record.text)


def assemble(turn: Turn, prompt: Prompt, live: Sequence[BaseMessage]) -> tuple[list[BaseMessage], int]:
    """The request, and how many of its messages are stable. `live` is what followed the user's message."""
    asked = f"{prompt.volatile}\n\n{turn.text}" if prompt.volatile else turn.text
    system = [SystemMessage(prompt.system)] if prompt.system else []
    current = _paired([HumanMessage(asked), *live])
    left = turn.settings.max_prompt_tokens - _cost([*system, *current])

    earlier: list[BaseMessage] = []
    exchange: list[BaseMessage] = []
    for record in reversed(turn.history):
        exchange.insert(0, to_langchain(record))
        if record.source == "user":
            left -= _cost(exchange)
            if left < 0 and earlier:
                break
            earlier, exchange = [*_paired(exchange), *earlier], []
    return [*system, *earlier, *current], len(system) + len(earlier)


def _cost(messages: Sequence[BaseMessage]) -> int:
    calls = (json.dumps(m.tool_calls) for m in messages if isinstance(m, AIMessage) and m.tool_calls)
    return sum(text.count_tokens(str(m.text)) + MESSAGE_TOKENS for m in messages) + sum(map(text.count_tokens, calls))


def _paired(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Each call followed by its result. A crash or a forgotten message can leave either without the other."""
    paired: list[BaseMessage] = []
    for index, message in enumerate(messages):
        if isinstance(message, ToolMessage) or not (message.content or getattr(message, "tool_calls", None)):
            continue
        paired.append(message)
        for call in getattr(message, "tool_calls", ()):
            results = (m for m in messages[index:] if isinstance(m, ToolMessage) and m.tool_call_id == call["id"])
            paired.append(next(results, None) or ToolMessage(NO_RESULT, tool_call_id=call["id"], status="error"))
    return paired
