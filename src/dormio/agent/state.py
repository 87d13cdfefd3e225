"""All that a turn holds while it runs, and the part of it that is saved when it waits."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, messages_from_dict
from pydantic import BaseModel, Field

from dormio.agent.request import to_langchain
from dormio.agent.verifying import Verdict
from dormio.contracts.records import Record
from dormio.contracts.turn import Persona, Prompt, Turn
from dormio.events import Pause, Stopped, Text


class Answer(NamedTuple):
    """What someone said to a pause."""

    token: str
    answer: str
    args: Any
    result: Any


class Pending(BaseModel):
    """A tool call that has no result yet."""

    id: str
    name: str
    args: dict[str, Any]
    fault: str | None = None
    """Why the model's call cannot be run at all."""
    pause: Pause | None = None
    """What it waits for; None while it is free to go on."""
    answer: str | None = None
    result: Any = None
    edited: bool = False
    answers: dict[str, Any] = Field(default_factory=dict)
    """What its named interrupts were told."""

    def take(self, answer: str, args: Any, result: Any) -> None:
        pause, self.pause = self.pause, None
        if pause and pause.name and answer == ("approve" if pause.returns is None else "provide_result"):
            self.answers[pause.name], answer = (True if pause.returns is None else result), "approve"
        if answer == "edit":
            self.args, self.edited = args, True
        self.answer, self.result = answer, result


class Saved(BaseModel):
    """All that a turn needs to go on, on any replica. None of it comes from the request that resumes it."""

    run: str
    role: str | None
    persona: Persona | None
    steps: int
    revised: bool
    calls: list[Pending]
    messages: list[Record]
    native: dict[str, dict[str, Any]]
    """By record id, the messages that made calls as the provider sent them: some want their signatures back."""


@dataclass
class TurnState:
    """`turn` is what plugins see. The rest is the kernel's own."""

    turn: Turn
    raw: bool = False
    """Whether the caller wants the model's chunks as they come."""
    answer: Answer | None = None
    """Set when this turn goes on from a pause."""

    prompt: Prompt = field(default_factory=lambda: Prompt(""))
    live: list[BaseMessage] = field(default_factory=list)
    """What followed the user's message, as the model must see it again."""
    native: dict[str, dict[str, Any]] = field(default_factory=dict)
    model_calls: int = 0
    draft: AIMessage = field(default_factory=lambda: AIMessage(""))
    calls: list[Pending] = field(default_factory=list)

    revised: bool = False
    revising: Verdict | None = None
    """The verdict that asked for a second draft, until it is announced."""
    doubted: list[Verdict] = field(default_factory=list)
    """The verdicts on drafts that were flagged or withheld."""

    spoke: bool = False
    text: str = ""
    stopped: Stopped | None = None
    waiting: tuple[Pause, ...] = ()

    def say(self, piece: str, *, first: bool = True) -> None:
        """Stream a piece of the reply; `first` if it begins a message."""
        self.turn.emit(Text("\n\n" + piece if first and self.spoke else piece))
        self.spoke = True

    def announce_revision(self, replacement: str | None) -> None:
        if self.revising:
            self.revising.announce(self.turn, replacement)
            self.revising = None

    def saved(self, calls: list[Pending]) -> Saved:
        turn = self.turn
        return Saved(
            run=turn.run,
            role=turn.role,
            persona=turn.persona,
            steps=self.model_calls,
            revised=self.revised,
            calls=calls,
            messages=turn.messages,
            native=self.native,
        )

    def restore(self, held: Any) -> None:
        turn, saved = self.turn, Saved.model_validate(held)
        turn.run, turn.role, turn.persona, turn.resumed = saved.run, saved.role, saved.persona, True
        turn.messages, turn.text = saved.messages, saved.messages[0].text
        self.model_calls, self.revised, self.calls, self.native = saved.steps, saved.revised, saved.calls, saved.native
        for record in saved.messages[1:]:
            native = saved.native.get(record.id)
            self.live.append(messages_from_dict([native])[0] if native else to_langchain(record))
