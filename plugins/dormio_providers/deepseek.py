"""What DeepSeek needs: a tool turn's reasoning in every later request, and no forced tool call."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from dormio import Changes, Host, ModelCall, Record, Turn, stable_id

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

REASONING = "reasoning_content"
DAY = 24 * 3600
_AS_JSON = "Answer with one JSON object that fits this JSON Schema:\n"


async def send(host: Host[Any], call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
    if type(call.model).__name__ == "ChatDeepSeek":  # the user's own object
        from dormio_providers.deepseek_client import ChatDeepSeekWithReasoning

        call = replace(call, model=ChatDeepSeekWithReasoning.model_construct(**dict(call.model)))
    if call.schema:
        return await proceed(_in_json_mode(call, call.schema))
    if call.purpose != "reply" or not (turn := call.turn):
        return await proceed(call)

    key = f"reasoning/{turn.conversation}"
    stored: dict[str, str] = await host.copies.get(turn.scope, key) or {}
    places = _places(call.messages)
    messages = [_with_reasoning(m, stored.get(place, "")) for m, place in zip(call.messages, places, strict=True)]
    answer = await proceed(replace(call, messages=messages))
    if (place := _places([*call.messages, answer])[-1]) and (reasoning := answer.additional_kwargs.get(REASONING)):
        kept = {known: stored[known] for known in places if known in stored}
        ttl = 30 * DAY if turn.settings.auto_remember else DAY  # no longer than the messages last
        await host.copies.put(turn.scope, key, kept | {place: await _filtered(turn, reasoning)}, ttl=ttl)
    return answer


def _in_json_mode(call: ModelCall, schema: type[BaseModel]) -> ModelCall:
    """JSON mode takes no schema, so the prompt gives it."""
    from langchain_core.messages import SystemMessage

    asked = SystemMessage(_AS_JSON + json.dumps(schema.model_json_schema()))
    return replace(call, messages=[asked, *call.messages], schema_method="json_mode")


def _places(messages: Sequence[BaseMessage]) -> list[str]:
    """For each of the assistant's messages in a tool turn, a name that outlasts the turn; "" for the rest."""
    places, latest = [], None
    for message in messages:
        calls = getattr(message, "tool_calls", None)
        latest = calls[0]["id"] if calls else None if message.type == "human" else latest
        places.append(stable_id(latest, bool(calls)) if latest and message.type == "ai" else "")
    return places


def _with_reasoning(message: BaseMessage, reasoning: str) -> BaseMessage:
    if not reasoning:
        return message
    return message.model_copy(update={"additional_kwargs": {REASONING: reasoning} | message.additional_kwargs})


async def _filtered(turn: Turn, reasoning: str) -> str:
    """The text as the filters would store it: reasoning may quote a secret."""
    draft = Record(text=reasoning, layer="working", kind="message", source="assistant", searchable=False)
    planned = await turn.memory.commit(turn.scope, Changes(add=[draft], reason="turn"), dry_run=True)
    return planned.added[0].text if planned.added else ""
