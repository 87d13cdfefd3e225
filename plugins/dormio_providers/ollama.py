"""Ollama silently drops the start of a prompt that is longer than its window, `num_ctx`. So no request is."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dormio import ModelCall, ModelError
from dormio.text import count_tokens, cut

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

SPARE_TOKENS = 4096
"""What a window holds beside the prompt budget: the tools' descriptions and the reply."""
REPLY_TOKENS = 2048
MESSAGE_TOKENS = 8
MIN_RESULT_TOKENS = 50
CUT = "\n[cut to fit the model's window]"


def prompt_budget(model: Any, budget: int) -> int:
    """The prompt budget, or less if the model's own window could not hold it."""
    return min(budget, model.num_ctx - _reply_tokens(model, model.num_ctx)) if model.num_ctx else budget


def fitted(call: ModelCall, budget: int) -> ModelCall:
    """The call inside its window. The oldest turns make way first, then the longest tool results."""
    model: Any = call.model
    window = model.num_ctx or _rounded(budget + SPARE_TOKENS, 1024)
    beside = _reply_tokens(model, window) + sum(count_tokens(json.dumps(tool.spec)) for tool in call.tools)
    messages, stable = list(call.messages), call.stable
    while _tokens(messages) + beside > window:
        starts = [index for index, message in enumerate(messages[: stable + 1]) if message.type == "human"]
        if len(starts) < 2:
            messages = _with_shorter_results(messages, window - beside)
            break
        del messages[starts[0] : starts[1]]
        stable -= starts[1] - starts[0]

    if (needed := _tokens(messages) + beside) > window:
        if model.num_ctx:
            fault = f"the request and its reply need about {needed:,} tokens, and num_ctx is {window:,}"
            raise ModelError(f"{fault}; raise it in model_options", retryable=False)
        window = _rounded(needed, SPARE_TOKENS)  # in large steps, since each new size loads the model again
    return replace(call, model=model.model_copy(update={"num_ctx": window}), messages=messages, stable=stable)


def _with_shorter_results(messages: Sequence[BaseMessage], room: int) -> list[BaseMessage]:
    sizes = sorted(count_tokens(str(message.text)) for message in messages if message.type == "tool")
    room -= _tokens(messages) - sum(sizes)
    while sizes and sizes[0] <= room // len(sizes):
        room -= sizes.pop(0)
    share = max(MIN_RESULT_TOKENS, room // max(1, len(sizes)))

    def shortened(result: BaseMessage) -> BaseMessage:
        return result.model_copy(update={"content": cut(str(result.text), share - count_tokens(CUT) - 2) + CUT})

    return [shortened(m) if m.type == "tool" and count_tokens(str(m.text)) > share else m for m in messages]


def _tokens(messages: Sequence[BaseMessage]) -> int:
    calls = (json.dumps(calls) for message in messages if (calls := getattr(message, "tool_calls", None)))
    return sum(count_tokens(str(m.text)) + MESSAGE_TOKENS for m in messages) + sum(map(count_tokens, calls))


def _reply_tokens(model: Any, window: int) -> int:
    return min(model.num_predict if (model.num_predict or 0) > 0 else REPLY_TOKENS, window // 4)


def _rounded(tokens: int, step: int) -> int:
    return -(-tokens // step) * step
