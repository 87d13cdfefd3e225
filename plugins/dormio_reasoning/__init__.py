"""Keep a model's inline `<think>` text out of its reply, and stream it as reasoning instead."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import BaseModel

from dormio import Host, Middleware, ModelCall, hookimpl
from dormio.text import with_text
from dormio_reasoning.splitter import Splitter

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

__all__: list[str] = []


class Settings(BaseModel):
    starts_open: bool = False
    """The server's chat template writes the opening tag, so every answer begins inside it."""


class Reasoning(Middleware):
    name = "reasoning"
    after = ("agents", "routing", "inline")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        starts_open = self._host.settings_for(call.scope).starts_open
        quoted = bool(call.turn and "think>" in call.turn.text.lower())
        stream = Splitter(call.on_text, call.on_reasoning, starts_open=starts_open, quoted=quoted)
        message = await proceed(replace(call, on_text=stream.feed))
        stream.feed("", final=True)

        pieces: list[str] = []
        whole = Splitter(pieces.append, lambda _: None, starts_open=starts_open, quoted=quoted)
        whole.feed(str(message.text), final=True)
        return with_text(message, "".join(pieces[whole.reply_start :]))


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Reasoning]:
    return [Reasoning(host)]
