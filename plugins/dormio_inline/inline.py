"""Ask for the block, hide it, and file what it holds."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, PositiveInt

from dormio import (
    Changes,
    Exchange,
    Host,
    Middleware,
    ModelCall,
    Part,
    Proposal,
    Record,
    Turn,
    stable_id,
    vet,
    vocabulary,
)
from dormio.text import with_text
from dormio_inline import envelope
from dormio_inline.dialects import ACTIONS, Refusal, proposals_of
from dormio_inline.hider import Hider

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage


PROMPT, SHORT = (files(__package__).joinpath(name).read_text("utf-8").strip() for name in ("prompt.txt", "short.txt"))
COUNTER_SECONDS = 90 * 24 * 3600
_EXAMPLE_WORDS = ("ushuaia", "alpaca")
_PLACEHOLDER = re.compile(r"<[^<>]*>|\{[^{}]*\}|\[[^\[\]]*\]|[\W_]*|text|value|string|fact|summary|task", re.IGNORECASE)


class Settings(BaseModel):
    every: PositiveInt = 1
    """Ask for a block in every Nth turn of a conversation."""


@dataclass
class Notes:
    asked: bool = False
    settled: list[str] = field(default_factory=list)
    """The blocks of messages that called tools."""
    latest: list[str] = field(default_factory=list)
    """Those of the latest draft, which a revision replaces."""


class Inline(Middleware):
    name = "inline"
    after = ("rules", "agents", "routing")

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        if "response_format" not in turn.model_options and await self._is_due(turn):
            self._notes(turn).asked = True
            turn.parts.append(self._part(turn))

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        if call.purpose != "reply" or call.turn is None:
            return await proceed(call)
        stream, whole = Hider(call.turn.text), Hider(call.turn.text)
        message = await proceed(replace(call, on_text=lambda piece: call.on_text(stream.feed(piece))))
        call.on_text(stream.feed("", final=True))

        visible, notes = whole.feed(str(message.text), final=True), self._notes(call.turn)
        notes.settled += whole.blocks if message.tool_calls else []
        notes.latest = [] if message.tool_calls else whole.blocks
        return with_text(message, visible)

    async def extract(self, exchange: Exchange) -> Changes:
        if (turn := exchange.turn) is None or not (notes := self._notes(turn)).asked:
            return Changes()
        operations, refused = envelope.read(notes.settled + notes.latest)
        if not operations:
            return Changes(refused=refused)
        exchange = replace(exchange, messages=[*self._passed_over(turn), *exchange.messages])
        heard = [record.text for record in (*turn.history, *exchange.messages, *exchange.known)]
        proposals: list[Proposal] = []
        for index, operation in enumerate(operations):
            try:
                made = proposals_of(operation)
                _refuse_echo(operation, made, heard)
            except Refusal as refusal:
                refused.append(f"operation {index}: {refusal}")
            else:
                proposals += made
        return Changes(refused=refused) + await vet(exchange, proposals)

    async def _is_due(self, turn: Turn) -> bool:
        every = self._host.settings_for(turn.scope).every
        if every == 1 or not turn.settings.auto_remember:
            return turn.settings.auto_remember
        count: int = await self._host.state.update(
            turn.scope, stable_id(turn.conversation), lambda old: (old or 0) + (not turn.resumed), ttl=COUNTER_SECONDS
        )
        return count % every == 0

    def _part(self, turn: Turn) -> Part:
        if (every := self._host.settings_for(turn.scope).every) == 1:
            return Part(PROMPT, "fixed", short=SHORT)
        # In the system text, a part that comes and goes would cost the prompt cache.
        cover = f"\nCover the user's last {every} messages."
        return Part(PROMPT + cover, "volatile", short=SHORT + cover)

    def _passed_over(self, turn: Turn) -> list[Record]:
        """The user's messages since a block was last asked for."""
        said = [record for record in turn.history if record.source == "user" and not vocabulary.WITH_SUMMARY.of(record)]
        return said[max(0, len(said) - self._host.settings_for(turn.scope).every + 1) :]

    def _notes(self, turn: Turn) -> Notes:
        notes: Notes = turn.notes.setdefault(self.name, Notes())
        return notes


def _refuse_echo(operation: dict[str, Any], proposals: list[Proposal], heard: list[str]) -> None:
    """Refuse what the model copied: from the prompt's examples, or from a block that a user or a tool quoted."""
    written = json.dumps(operation).lower()
    if any(word in written and not any(word in text.lower() for text in heard) for word in _EXAMPLE_WORDS):
        raise Refusal("it repeats the prompt's example")
    if any(
        proposal.kind not in ("retraction", "forget") and _PLACEHOLDER.fullmatch(proposal.text)
        for proposal in proposals
    ):
        raise Refusal("it holds a placeholder")
    for text in heard:
        if quoted := ACTIONS.search(text):
            names = (p.key or (p.ends[0] if p.ends else p.text) for p in proposals)
            if any(name in text[max(0, text.rfind("ops", 0, quoted.start())) :] for name in names):
                raise Refusal("it repeats a block that was quoted in the conversation")
