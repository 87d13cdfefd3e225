"""An OpenAI client keeps its own history, system text and tools. This lends them to the turn that serves it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dormio import Part, Record, Tool, Turn


@dataclass(frozen=True)
class ClientTurn:
    system: str
    history: Sequence[Record]
    tools: Sequence[Tool]


class ClientTurns:
    name = "openai_clients"

    async def prepare(self, turn: Turn) -> None:
        if isinstance(client := turn.notes.get(self.name), ClientTurn):
            turn.history = list(client.history)
            turn.tools = {tool.name: tool for tool in client.tools} | turn.tools
            turn.parts += [Part(client.system, "cached")] if client.system else []
