"""What Claude needs: cache breakpoints, thinking that follows its own prefix, and no forced tool call."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from dormio import ModelCall
from dormio_providers.clients import is_a

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

M = TypeVar("M", bound="BaseMessage")

_STAMP = "dormio_prefix"
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_BEFORE_5 = re.compile(r"claude-(?:[a-z]+-)?[1-4]\b")


class Prefix:
    """A request's messages, less the thinking blocks that Claude would refuse.

    Claude refuses a block if the system text, the tools or an earlier message has changed since it was made. So send
    `messages`, and pass the answer to `stamp`, which notes in it what it followed. `context` is whatever is sent
    beside the messages. Other models' messages are left as they are.
    """

    def __init__(self, model: object, messages: Sequence[M], context: object) -> None:
        self.messages: list[Any] = []
        self._checked = is_a(model, "ChatAnthropic") and not _is_old(model)
        self._digest = hashlib.sha256(_encoded([getattr(model, "model", None), context]))
        for message in messages:
            if self._checked and message.response_metadata.get(_STAMP) != self._digest.hexdigest():
                message = _without_thinking(message)
            self.messages.append(message)
            calls = [(call["id"], call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
            self._digest.update(_encoded([message.type, message.content, calls, getattr(message, "status", None)]))

    def stamp(self, answer: BaseMessage) -> None:
        if self._checked:
            answer.response_metadata[_STAMP] = self._digest.hexdigest()


async def send(call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
    prefix = Prefix(call.model, call.messages, [tool.spec for tool in sorted(call.tools, key=lambda tool: tool.name)])
    call = replace(call, messages=_with_breakpoints(prefix.messages, call.stable) if call.stable else prefix.messages)
    thinks = (getattr(call.model, "thinking", None) or {}).get("type") in ("enabled", "adaptive")
    if call.schema and (thinks or not _is_old(call.model)):
        call = replace(call, schema_method=call.schema_method or "json_schema")
    answer = await proceed(call)
    prefix.stamp(answer)
    return answer


def _is_old(model: object) -> bool:
    """Claude 4 and earlier check no prefix, and can be made to call a tool."""
    return bool(_BEFORE_5.search(getattr(model, "model", "")))


def _encoded(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()


def _without_thinking(message: M) -> M:
    if isinstance(message.content, str):
        return message
    kept = [block for block in message.content if isinstance(block, str) or block.get("type") not in _THINKING]
    return message.model_copy(update={"content": kept})


def _with_breakpoints(messages: Sequence[BaseMessage], stable: int) -> list[BaseMessage]:
    """Mark the system text, the end of the earlier turns, and within a tool loop the latest result."""
    marked = list(messages)
    for index in {0, stable - 1, *([len(messages) - 1] if messages[-1].type == "tool" else [])}:
        content = messages[index].content
        blocks: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        if str(messages[index].text).strip() and isinstance(blocks[-1], dict):
            blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
            marked[index] = messages[index].model_copy(update={"content": blocks})
    return marked
