"""Which messages stay verbatim. A turn is a user's message and all up to the next, and is kept or dropped whole."""

import json
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, PositiveInt

from dormio import Record, vocabulary
from dormio.text import count_tokens, cut

MESSAGE_TOKENS = 4


class Settings(BaseModel):
    max_turns: PositiveInt = 20
    """The most turns kept word for word, in at most half of `max_prompt_tokens`."""
    summary: Literal["off", "extractive", "llm"] = "extractive"
    """What becomes of older turns. `extractive` needs no model."""
    summary_tokens: PositiveInt = 400
    """The summary's size."""


def trim(messages: Sequence[Record], max_turns: int, max_tokens: int) -> int:
    """The index of the first message to keep.

    Past either cap the window falls to half of both, so that its start, and with it the provider's cached prefix,
    then holds for several turns.
    """
    starts = [index for index, message in enumerate(messages) if message.source == "user"]
    costs = [_cost(message) for message in messages]
    if not starts or (len(starts) <= max_turns and sum(costs) <= max_tokens):
        return 0
    candidates = starts[-((max_turns + 1) // 2) :]
    return next((start for start in candidates if sum(costs[start:]) <= max_tokens // 2), starts[-1])


def shorten(messages: Sequence[Record], max_tokens: int) -> list[Record]:
    """The messages with the longest cut to one length, for a turn that is over the budget by itself."""
    costs = sorted(map(_cost, messages))
    for index, cost in enumerate(costs):
        share = max_tokens // (len(costs) - index)
        if cost > share:
            return [m.model_copy(update={"text": cut(m.text, share - MESSAGE_TOKENS) or m.text[:1]}) for m in messages]
        max_tokens -= cost
    return list(messages)


def _cost(message: Record) -> int:
    calls = vocabulary.TOOL_CALLS.of(message)
    return count_tokens(message.text) + MESSAGE_TOKENS + (count_tokens(json.dumps(calls)) if calls else 0)
