"""From a strategy's layout and the stored conversation to the messages that a provider accepts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

import dormio.text as text
from dormio.contracts.records import Record
from dormio.contracts.turn import Part, Prompt, Turn
from dormio.contracts.vocabulary import TOOL_CALL_ID, TOOL_CALLS, TOOL_NAME, TOOL_STATUS

NO_RESULT = "Error: no result was recorded for this call; its effect is unknown."
MESSAGE_TOKENS = 4


def to_langchain(record: Record, attached: Sequence[dict[str, Any]] = ()) -> BaseMessage:
    if record.source == "tool":
        status = "success" if TOOL_STATUS.of(record) in ("ok", None) else "error"
        call_id, name = TOOL_CALL_ID.of(record) or "", TOOL_NAME.of(record)
        return ToolMessage(record.text, tool_call_id=call_id, name=name, status=status)
    if record.source == "assistant":
        return AIMessage(record.text, tool_calls=TOOL_CALLS.of(record) or [])
    return _from_user(record.text, attached)


def _from_user(said: str, attached: Sequence[dict[str, Any]]) -> HumanMessage:
    return HumanMessage([{"type": "text", "text": said}, *attached] if attached else said)


def completed(turn: Turn, prompt: Prompt) -> Prompt:
    """The prompt with the instructions and parts that its strategy left out, less those that may be left out."""
    if prompt.complete:
        return prompt
    laid_out = f"{prompt.system}\n{prompt.volatile}"
    texts = {"fixed": [prompt.system], "cached": [], "volatile": []}
    for part in (Part(turn.instructions, "cached"), *sorted(turn.parts, key=lambda part: part.order)):
        if not any(wording is not None and wording.strip() in laid_out for wording in (part.text, part.short)):
            texts[part.place].append(part.text)
    system, volatile = texts["fixed"] + texts["cached"], [*texts["volatile"], prompt.volatile]
    return Prompt("\n\n".join(filter(None, system)), "\n\n".join(filter(None, volatile)), complete=True)


def assemble(turn: Turn, prompt: Prompt, live: Sequence[BaseMessage]) -> tuple[list[BaseMessage], int]:
    """The request, and how many of its messages are stable. `live` is what followed the user's message."""
    asked = f"{prompt.volatile}\n\n{turn.text}" if prompt.volatile else turn.text
    system = [SystemMessage(prompt.system)] if prompt.system else []
    current = _paired([_from_user(asked, turn.attachments.get("", ())), *live])
    left = turn.settings.max_prompt_tokens - _cost([*system, *current])

    earlier: list[BaseMessage] = []
    exchange: list[BaseMessage] = []
    for record in reversed(turn.history):
        exchange.insert(0, to_langchain(record, turn.attachments.get(record.id, ())))
        if record.source == "user":
            left -= _cost(exchange)
            if left < 0 and earlier:
                break
            earlier, exchange = [*_paired(exchange), *earlier], []
    else:
        earlier = (
            [*_paired(exchange), *earlier] if turn.stateless else earlier
        )  # a client's chat may open with a greeting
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
