"""Why a model stopped writing, and which of its tool calls it had finished."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, cast

from dormio.contracts.model_call import ModelCall
from dormio.errors import ModelError
from dormio.events import Stopped

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage
    from langchain_core.messages.tool import ToolCallChunk

# Only some of LangChain's clients normalise the reason, and Gemini's calls its filters a refusal.
_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
_WORDS: dict[Stopped, tuple[str, ...]] = {
    "content_filter": ("content_filter", "safety", "blocklist", "prohibited_content", "guardrail"),
    "model_refusal": ("refusal",),
    "length": ("length", "max_tokens", "context_exceeded"),
}
_BROKEN = ("error", "insufficient_system_resource")
_FAULTS: dict[Stopped, str] = {
    "content_filter": "was stopped by the provider's content filter",
    "model_refusal": "declined to answer",
    "length": "was cut off at its output limit; raise max_tokens in model_options",
}


def stop_reason(message: AIMessage) -> Stopped | None:
    """None if the model ended its answer itself, or the provider does not say."""
    if (message.response_metadata.get("prompt_feedback") or {}).get("block_reason"):
        return "content_filter"
    said = _said(message)
    return next((reason for reason, words in _WORDS.items() if any(word in said for word in words)), None)


def check_stop(call: ModelCall, message: AIMessage) -> None:
    """Raise if the answer is of no use. A reply reports its own stop, and plain text is of some use when cut off."""
    if any(word in _said(message) for word in _BROKEN):
        raise ModelError(f"{call.model_name} broke off its answer")
    reason = stop_reason(message)
    if reason and call.purpose != "reply" and (call.schema or reason != "length"):
        raise ModelError(f"{call.model_name} {_FAULTS[reason]}", retryable=False)


def whole_calls(streamed: AIMessage) -> AIMessage:
    """The joined chunks as a message. LangChain closes arguments that were cut off; here they make an invalid call."""
    from langchain_core.messages import message_chunk_to_message
    from langchain_core.messages.tool import invalid_tool_call

    message = cast("AIMessage", message_chunk_to_message(streamed))
    dropped = "model_provider" in message.response_metadata and not _said(message)
    cut = [part for part in getattr(streamed, "tool_call_chunks", ()) if not _is_whole(part, dropped)]
    names = {(part["id"], part["name"] or "") for part in cut}
    for call in [call for call in message.tool_calls if (call["id"], call["name"]) in names]:
        message.tool_calls.remove(call)
        message.invalid_tool_calls.append(invalid_tool_call(id=call["id"], name=call["name"]))
    return message


def _is_whole(call: ToolCallChunk, dropped: bool) -> bool:
    """`dropped` is whether the stream ended without saying so, perhaps before the arguments began."""
    if not call["args"]:
        return not dropped
    try:
        json.loads(call["args"], strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _said(message: AIMessage) -> str:
    return "".join(str(message.response_metadata.get(key) or "") for key in _KEYS).lower()
