"""Reserves before each model call, and books what it really cost."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from dormio import Host, Middleware, ModelCall, ModelError, events, text
from dormio_budgets.accounts import Accounts
from dormio_budgets.ledger import Totals
from dormio_budgets.prices import cost_of
from dormio_budgets.settings import Settings

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

LIKELY_OUTPUT = 1000


class Meter(Middleware):
    name = "budgets"
    innermost = True

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._accounts = Accounts(host)

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        chunks: list[BaseMessage] = []
        asked = _tokens(*call.messages) + sum(text.count_tokens(json.dumps(tool.spec)) for tool in call.tools)
        guess = events.Usage(call.model_name, call.purpose, asked, 0)
        most = getattr(call.model, "max_tokens", None) or LIKELY_OUTPUT
        # In a thread, because the first look-up loads the price table.
        sure = await asyncio.to_thread(self._totals, call, guess)
        likely = self._totals(call, replace(guess, output_tokens=min(most, LIKELY_OUTPUT)))
        reservation = await self._accounts.reserve(call.scope, sure, likely, call.run)

        def count(chunk: AIMessageChunk) -> None:
            chunks.append(chunk)
            call.on_chunk(chunk)

        def estimate(*output: BaseMessage) -> Totals:
            return self._totals(call, replace(guess, output_tokens=_tokens(*output)), estimated=True)

        spent = None
        try:
            message = await proceed(replace(call, on_chunk=count))
        except BaseException as error:
            # A provider bills a call that was cancelled or broke off, but not one that it refused.
            spent = estimate(*chunks) if chunks or not isinstance(error, ModelError) else None
            raise
        else:
            usage = call.usage(message)
            spent = self._totals(call, usage) if usage else estimate(*chunks or [message])
            return message
        finally:
            await asyncio.shield(self._host.spawn(self._accounts.settle(call.scope, reservation, spent)))

    def _totals(self, call: ModelCall, usage: events.Usage, *, estimated: bool = False) -> Totals:
        cost = cost_of(usage, self._host.settings_for(call.scope).prices, call)
        return Totals(
            calls=1,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cache_read_tokens,
            cost=cost,
            known_cost=cost or 0,
            estimated_calls=estimated,
        )


def _tokens(*messages: BaseMessage) -> int:
    calls = [getattr(m, "tool_call_chunks", None) or getattr(m, "tool_calls", ()) for m in messages]
    arguments = "".join(str(call["args"] or "") for each in calls for call in each)
    return text.count_tokens("".join(str(message.text) for message in messages) + arguments)
