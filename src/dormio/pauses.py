"""What is saved of a turn that waits for an answer. An approver plugin keeps it."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field

from dormio.events import Pause
from dormio.records import Record
from dormio.turn import Persona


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
