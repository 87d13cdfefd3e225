"""All that a turn holds while it runs, and the part of it that is saved when it waits."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, messages_from_dict
from pydantic import BaseModel, Field

from dormio.agent.cancelling import Cancellation
from dormio.agent.request import to_langchain
from dormio.agent.verifying import Verdict
from dormio.contracts.records import Hit, Record, stable_id
from dormio.contracts.turn import Persona, Prompt, Turn
from dormio.events import Pause, Remembered, Stopped, Text
from dormio.hosting.snapshots import Snapshot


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
    started: bool = Field(default=False, exclude=True)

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
    """Empty, except in a pause that an earlier release saved. See `Frozen`."""
    remembers: bool = True


class Frozen(BaseModel):
    """What a paused turn had sent to the model. It quotes memory, so a forgetting drops it and it is built anew."""

    setup: str
    """A digest of the instructions and the standing parts. When those change, the prompt does too."""
    prompt: Prompt
    history: list[Record]
    hits: list[Hit]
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
    key: str | None = None
    """The caller's idempotency key."""
    request: str = field(init=False)
    """A digest of what the caller asked for."""
    cancellation: Cancellation = field(default_factory=Cancellation)
    snapshot: Snapshot = field(init=False)
    """What the turn reads within until its prompt is built."""

    question_id: str = field(default_factory=lambda: uuid.uuid4().hex[:24])
    inherited: int = 0
    """How many of `turn.messages` an earlier attempt at this request stored."""
    frozen: Frozen | None = None
    """The prompt, once it is built or a pause has given it back."""
    live: list[BaseMessage] = field(default_factory=list)
    """What followed the user's message, as the model must see it again."""
    native: dict[str, dict[str, Any]] = field(default_factory=dict)
    model_calls: int = 0
    draft: AIMessage = field(default_factory=lambda: AIMessage(""))
    calls: list[Pending] = field(default_factory=list)

    learned: list[Record] = field(default_factory=list)
    """What the early extractors made of the user's message."""
    unannounced: list[Remembered] = field(default_factory=list)

    revised: bool = False
    revising: Verdict | None = None
    """The verdict that asked for a second draft, until it is announced."""
    doubted: list[Verdict] = field(default_factory=list)
    """The verdicts on drafts that were flagged or withheld."""

    spoke: bool = False
    text: str = ""
    stopped: Stopped | None = None
    waiting: tuple[Pause, ...] = ()

    def __post_init__(self) -> None:
        turn = self.turn
        self.snapshot = Snapshot(turn.scope)
        self.request = stable_id(
            turn.conversation, turn.text, turn.role, turn.persona, self.answer, *turn.attachments.values()
        )

    @property
    def prompt(self) -> Prompt:
        return self.frozen.prompt if self.frozen else Prompt("")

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
            native={},
            remembers=turn.settings.auto_remember,
        )

    def restore(self, held: Any, frozen: Frozen | None = None) -> None:
        turn, saved = self.turn, Saved.model_validate(held)
        turn.run, turn.role, turn.persona, turn.resumed = saved.run, saved.role, saved.persona, True
        self.model_calls, self.revised, self.calls = saved.steps, saved.revised, saved.calls
        self.frozen, self.native = frozen, frozen.native if frozen else saved.native
        if not saved.remembers:
            turn.settings = turn.settings.model_copy(update={"auto_remember": False})
        self._take(saved.messages)

    def continue_from(self, messages: list[Record]) -> None:
        """Go on after the messages of an attempt that failed, if it stored any."""
        if messages:
            self.inherited, self.model_calls = len(messages), sum(m.source == "assistant" for m in messages)
            self._take(messages)

    def _take(self, messages: list[Record]) -> None:
        self.turn.messages, self.turn.text, self.question_id = (
            messages,
            self.turn.text or messages[0].text,
            messages[0].id,
        )
        for record in messages[1:]:
            native = self.native.get(record.id)
            self.live.append(messages_from_dict([native])[0] if native else to_langchain(record))
