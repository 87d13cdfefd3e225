"""An OpenAI client keeps its own history, system text and tools. This lends them to the turn that serves it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from dormio import Middleware, Part, Record, Step, Tool

T = TypeVar("T")


@dataclass(frozen=True)
class ClientTurn:
    conversation: str
    system: str
    history: Sequence[Record]
    tools: Sequence[Tool]


client_turn: ContextVar[ClientTurn | None] = ContextVar("client_turn", default=None)


class ClientTurns(Middleware):
    name = "openai_clients"

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        client, turn = client_turn.get(), step.turn
        if client and turn and turn.conversation == client.conversation and step.name == "hydrate":
            turn.history = list(client.history)
            turn.tools = {tool.name: tool for tool in client.tools} | turn.tools
            turn.parts += [Part(client.system, "cached")] if client.system else []
        return await proceed()
