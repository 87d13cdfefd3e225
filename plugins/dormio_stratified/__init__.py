"""The default context strategy: what changes least comes first, so that a provider's prompt cache hits."""

from collections.abc import Iterable
from importlib.resources import files

from dormio import Briefing, Part, Prompt, Turn, hookimpl
from dormio.text import count_tokens, cut

__all__: list[str] = []

RULES = files(__name__).joinpath("rules.txt").read_text("utf-8").strip()


class Stratified:
    name = "stratified"

    async def build(self, turn: Turn) -> Prompt:
        clock = f"Now: {turn.now:%A %Y-%m-%d %H:%M %Z}"
        room = turn.room - count_tokens(clock)
        system, notes = _layout(turn, short=False)
        if count_tokens(system) + count_tokens(notes) + min(turn.settings.max_memory_tokens, room // 4) > room:
            system, notes = _layout(turn, short=True)
        room -= count_tokens(system)
        notes = cut(notes, room)
        room = min(turn.settings.max_memory_tokens, room - count_tokens(notes))
        memory = await turn.briefing(room) if turn.settings.auto_recall and room > 0 else Briefing()
        return Prompt(_join([system, memory.standing]), _join([clock, notes, memory.recalled]), complete=True)


def _layout(turn: Turn, *, short: bool) -> tuple[str, str]:
    """The system text, and the notes for this turn."""
    parts = sorted(turn.parts, key=lambda part: part.order)

    def at(place: str) -> list[str]:
        return [_wording(part, short) for part in parts if part.place == place]

    return _join([RULES, *at("fixed"), turn.instructions, *at("cached")]), _join(at("volatile"))


def _wording(part: Part, short: bool) -> str:
    return part.short if short and part.short is not None else part.text


def _join(texts: Iterable[str]) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())


@hookimpl
def dormio_context_strategies() -> list[Stratified]:
    return [Stratified()]
