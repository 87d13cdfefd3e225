"""A context strategy that spends few tokens: the model fetches memory just in time."""

from importlib.resources import files

from pydantic import BaseModel, NonNegativeInt

from dormio import Briefing, Host, Prompt, ToolCall, Turn, hookimpl, tool
from dormio.text import count_tokens, cut

__all__: list[str] = []

RULES = files(__name__).joinpath("rules.txt").read_text("utf-8").strip()


class Settings(BaseModel):
    preview_tokens: NonNegativeInt = 120
    """How much a turn gets unasked beside the standing part. It saves a second model call on a simple question."""


@tool(read_only=True, always=True)
async def hydrate_context(query: str, call: ToolCall) -> str:
    """Search long-term memory for facts, past conversations and documents."""
    if call.turn is None:
        raise RuntimeError("hydrate_context runs only within a turn")
    return await call.turn.recall(query, call.turn.settings.max_memory_tokens) or "Nothing relevant is stored."


class JustInTime:
    name = "jit"
    tools = (hydrate_context,)

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def build(self, turn: Turn) -> Prompt:
        texts = {"fixed": [RULES], "cached": [turn.instructions], "volatile": [f"Now: {turn.now:%a %Y-%m-%d %H:%M %Z}"]}
        for part in sorted(turn.parts, key=lambda part: part.order):
            texts[part.place].append(part.text if part.short is None else part.short)
        system = "\n".join(filter(None, texts["fixed"] + texts["cached"]))
        room = turn.room - count_tokens(system)
        notes = cut("\n".join(filter(None, texts["volatile"])), room)
        preview = self._host.settings_for(turn.scope).preview_tokens
        room = min(turn.settings.max_memory_tokens, room - count_tokens(notes))
        memory = Briefing()
        if turn.settings.auto_recall and room > 0:
            memory = await turn.briefing(room, recalled_tokens=preview)
        return Prompt(f"{system}\n{memory.standing}".strip(), f"{notes}\n{memory.recalled}".strip(), complete=True)


@hookimpl
def dormio_context_strategies(host: Host[Settings]) -> list[JustInTime]:
    return [JustInTime(host)]
