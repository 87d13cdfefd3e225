"""The typed events that a turn streams and observers receive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from dormio.contracts.records import Hit, Record

if TYPE_CHECKING:
    from langchain_core.messages import AIMessageChunk, BaseMessage

Stopped = Literal["step_limit", "refused", "no_model", "length", "model_refusal", "content_filter"]


@dataclass(frozen=True)
class Finding:
    """A part of a draft that a detector doubts."""

    kind: str
    confidence: float
    text: str
    span: tuple[int, int]
    reason: str = ""


class Findings(list[Finding]):
    """What the detectors flagged in a reply, and what their policies ask the caller to do about it."""

    def __init__(
        self,
        findings: Iterable[Finding] = (),
        action: Literal["observed", "revised", "refused"] = "observed",
        refusal: str = "",
    ) -> None:
        super().__init__(findings)
        self.action = action
        self.refusal = refusal
        """What to say in place of a reply that is refused."""


@dataclass(frozen=True)
class Pause:
    """A tool call that waits for a person or a client. `token` answers it, once, through `Agent.resume`."""

    token: str
    kind: Literal["approval", "client", "interrupt"]
    tool: str
    call_id: str
    args: dict[str, Any]
    expires_at: datetime
    name: str | None = None
    payload: Any = None
    ui: Any = None
    returns: dict[str, Any] | None = None
    """The JSON Schema of the value that an interrupt asks for."""


@dataclass(frozen=True)
class Reply:
    text: str
    status: Literal["done", "paused"]
    conversation: str
    run: str
    pauses: tuple[Pause, ...] = ()
    stopped: Stopped | None = None
    """Why the text is not the model's whole answer."""
    recalled: tuple[Hit, ...] = ()
    findings: tuple[Finding, ...] = ()
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Event:
    """Plugins may subclass this for events of their own."""

    type: ClassVar[str]
    scope: str = ""
    run: str | None = None
    """The turn in which it happened, if any."""


@dataclass(frozen=True)
class Text(Event):
    type = "text"
    text: str


@dataclass(frozen=True)
class Reasoning(Event):
    type = "reasoning"
    text: str


@dataclass(frozen=True)
class RawChunk(Event):
    """A chunk as the model sent it, memory block and all. Streamed only on request."""

    type = "raw"
    chunk: AIMessageChunk


@dataclass(frozen=True)
class ToolStart(Event):
    type = "tool_start"
    tool: str
    call_id: str
    args: dict[str, Any]


@dataclass(frozen=True)
class ToolProgress(Event):
    type = "tool_progress"
    tool: str
    call_id: str
    progress: str


@dataclass(frozen=True)
class ToolEnd(Event):
    type = "tool_end"
    tool: str
    call_id: str
    result: str
    status: Literal["ok", "error", "denied", "rejected"]


@dataclass(frozen=True)
class Recalled(Event):
    type = "recalled"
    hits: tuple[Hit, ...]


@dataclass(frozen=True)
class Remembered(Event):
    type = "remembered"
    extractor: str
    records: tuple[Record, ...]
    refused: tuple[str, ...] = ()


@dataclass(frozen=True)
class Usage(Event):
    """The tokens of one model call. `input_tokens` includes both cache counts."""

    type = "usage"
    model: str
    purpose: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Fabrication(Event):
    """What a detector found in a draft, and what was done about it."""

    type = "fabrication"
    detector: str
    findings: tuple[Finding, ...]
    action: Literal["observed", "revised", "refused"]
    threshold: float
    confidence: float
    draft: str
    replacement: str | None = None
    error: str | None = None
    """The type of the exception, if the detector crashed."""


@dataclass(frozen=True)
class Done(Event):
    type = "done"
    reply: Reply


@dataclass(frozen=True)
class Error(Event):
    """The last event of a turn that failed."""

    type = "error"
    message: str
    error: Exception = field(repr=False, compare=False)


@dataclass(frozen=True)
class Request(Event):
    """Exactly what was sent to the model. For observers only."""

    type = "request"
    purpose: str
    messages: tuple[BaseMessage, ...]
    tools: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class Changed(Event):
    """A commit, by ids alone. For observers only."""

    type = "changed"
    reason: str
    added: tuple[str, ...] = ()
    updated: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    forgotten: tuple[str, ...] = ()
    """Deleted or cut for good: drop every copy."""
    linked: tuple[str, ...] = ()
    unlinked: tuple[str, ...] = ()
    kinds: tuple[str, ...] = field(default=(), compare=False)
    """Of the records that were added, updated or deleted."""
    fields: tuple[str, ...] = field(default=(), compare=False)
    """If one record was updated: the names of its fields that changed, and `always` if that mark did."""


@dataclass(frozen=True)
class Answered(Event):
    """Someone answered a pause. For observers only."""

    type = "answered"
    tool: str
    call_id: str
    answer: str


@dataclass(frozen=True)
class Exported(Event):
    """An export of the scope and all below it began. For observers only."""

    type = "exported"


@dataclass(frozen=True)
class Erased(Event):
    """The scope and all below it are gone: drop every copy. For observers only."""

    type = "erased"
    counts: dict[str, int]


@dataclass(frozen=True)
class Slept(Event):
    """A whole run in which no phase failed has dealt with the scope up to this revision. For observers only."""

    type = "slept"
    revision: int
