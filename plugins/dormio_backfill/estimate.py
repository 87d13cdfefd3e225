"""What reading some messages will cost, worked out with no model call."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from dormio import Record
from dormio.text import count_tokens
from dormio_backfill.batches import KNOWN_TOKENS, LEAD_CHARS, PROMPT, Memories, batches, tokens_of

_AROUND_A_MESSAGE = 20 + LEAD_CHARS // 4
_WRITTEN_FOR_A_MESSAGE = 30


@dataclass(frozen=True)
class Estimate:
    """The calls are exact. The tokens allow for a full list of known facts, so a young memory uses fewer."""

    messages: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0
    """At the model's list price, if it has one."""

    def __add__(self, other: Estimate) -> Estimate:
        pairs = zip(astuple(self), astuple(other), strict=True)
        sums: list[Any] = [None if None in pair else sum(pair) for pair in pairs]
        return Estimate(*sums)

    def __str__(self) -> str:
        price = "" if self.dollars is None else f" (${max(self.dollars, 0.01):,.2f} at list price)"
        tokens = f"{self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        return f"{_counted(self.messages, 'message')} in {_counted(self.calls, 'model call')}, about {tokens}{price}"


def estimate(messages: Sequence[Record], model: object) -> Estimate:
    calls = sum(1 for _ in batches(messages))
    each_call = count_tokens(PROMPT + json.dumps(Memories.model_json_schema())) + KNOWN_TOKENS
    read = calls * each_call + sum(tokens_of(message) + _AROUND_A_MESSAGE for message in messages)
    written = len(messages) * _WRITTEN_FOR_A_MESSAGE
    return Estimate(len(messages), calls, read, written, _list_price(model, read, written, calls) if calls else 0.0)


def _list_price(model: object, read: int, written: int, calls: int) -> float | None:
    if not isinstance(name := getattr(model, "model_name", None) or getattr(model, "model", None), str):
        return None
    import genai_prices

    one_call = genai_prices.Usage(input_tokens=read // calls, output_tokens=written // calls)  # long prompts cost more
    try:
        return calls * float(genai_prices.calc_price(one_call, name.removeprefix("models/")).total_price)
    except (LookupError, ValueError):
        return None


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
