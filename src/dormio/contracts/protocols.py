"""What plugins implement. Stores are in `store`, and domains in `domain`.

Any returned object that is an async context manager is entered and left with the `Memory` that owns it.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from dormio.contracts.records import Changes, Hit, Query, Record
from dormio.contracts.scope import Scope
from dormio.events import Event, Finding, Pause

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

    from dormio.contracts.forgetting import Forgetting
    from dormio.contracts.model_call import ModelCall
    from dormio.contracts.sleep import Sleep
    from dormio.contracts.store import Vectors
    from dormio.contracts.tools import ToolCall, ToolResult
    from dormio.contracts.turn import Prompt, Turn

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Named(Protocol):
    """Any object that a hook returns. It may also have `before` and `after`: names of others of its kind, or "*"."""

    @property
    def name(self) -> str: ...


class Opener(Named, Protocol[T_co]):
    """Turns the `store`, `embedder` or `model` setting into the thing that it names. The last to accept it wins."""

    def accepts(self, setting: object) -> bool: ...

    def open(self, setting: Any) -> T_co:
        """Build it without I/O; connect in its `__aenter__`."""


class Embedder(Named, Protocol):
    """Its `name` is stored with each vector, so it must change whenever the vectors would."""

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        """One row for each text. The kernel scales the rows to unit length."""


@dataclass(frozen=True)
class Search:
    scope: Scope
    text: str
    query: Query
    """The filter that every hit must pass, with `now` and `as_of`."""
    limit: int
    max_tokens: int | None = None
    """Set when the hits will fill a prompt: return enough for it, and nothing that is not relevant."""
    without: frozenset[str] = frozenset()
    """Ids of the records that the prompt holds already."""
    turn: Turn | None = None
    """The turn whose prompt the hits are for."""
    standing_tokens: int | None = None
    """Set for a briefing: how much of `max_tokens` may go to hits whose `part` is "standing"."""
    earlier: Sequence[Record] = ()
    """For a briefing, the conversation's last messages, oldest first."""
    zone: tzinfo | None = None
    """The user's time zone, if it is known."""

    @property
    def now(self) -> datetime:
        """The time that "yesterday" in the text is counted from, on the user's clock."""
        return self.query.as_of or (self.query.now.astimezone(self.zone) if self.zone else self.query.now)


class Retriever(Named, Protocol):
    """One link of the recall chain."""

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        """The hits so far, added to, rescored or thinned; best first."""


@dataclass(frozen=True)
class Exchange:
    """Messages to learn from: one turn, or a batch that was added or imported."""

    scope: Scope
    messages: Sequence[Record]
    """Filtered already. `source` is the role; a fact made from one names it in `derived_from`."""
    known: Sequence[Record] = ()
    """What the turn recalled, and what earlier extractors made of these messages."""
    turn: Turn | None = None
    """None outside an agent's turn, where an extractor must not call a model."""


class Extractor(Named, Protocol):
    """With `slow = True` it runs behind the reply, and only in turns.

    With `early = True` it needs only the user's message, and what it makes is stored in one write with that message.
    """

    async def extract(self, exchange: Exchange) -> Changes: ...


@dataclass(frozen=True)
class Draft:
    text: str
    messages: Sequence[Mapping[str, Any]]
    """All that came before it, OpenAI style: the prompt, recalled memory, tool calls and results."""
    tools: Sequence[Mapping[str, Any]] = ()
    identifier_keys: Sequence[str] = ()
    turn: Turn | None = None
    final: bool = True
    """False when tool calls come with the text."""


@dataclass(frozen=True)
class Policy:
    """What to do about a detector's findings at or above the threshold."""

    mode: Literal["off", "observe", "revise", "refuse"] = "observe"
    threshold: float = 0.8
    refusal: str = "I can't confirm that from what has really happened here, so I won't claim it. Shall I try again?"
    """What the user is told in place of a refused draft."""
    refuse_kinds: Sequence[str] = ()
    """Kinds of finding that get no second try."""

    @staticmethod
    def correction(findings: Sequence[Finding]) -> str:
        """What the model is told when it gets another try."""
        faults = "\n".join(f'- "{finding.text}": {finding.reason or finding.kind}' for finding in findings)
        return (
            f"[Automatic check; the user did not write this and has not seen your last reply.]\n{faults}\n"
            "Call a tool if something remains to be done, or answer again with only what is true."
        )


class Detector(Named, Protocol):
    """It may also have `policy(turn) -> Policy`; without one it only observes."""

    async def check(self, draft: Draft) -> list[Finding]: ...


class Approver(Named, Protocol):
    """Keeps paused turns, and decides which answers they take. The last one enabled is used."""

    async def hold(self, turn: Turn, pauses: Sequence[Pause], saved: Any) -> Sequence[Pause]:
        """Keep the turn, `saved` as JSON. Each pause has a random token; return them with the ones to hand out."""

    async def waiting(self, scope: Scope, conversation: str) -> Sequence[Pause]: ...

    async def conversation(self, scope: Scope, token: str) -> str: ...

    async def claim(self, scope: Scope, token: str, answer: str, args: Any, result: Any) -> tuple[str, Any]:
        """Give up the answered call's id and the saved turn, once; or raise `PauseError` and keep them."""

    async def withdraw(self, scope: Scope, conversation: str) -> Any:
        """Give up the conversation's saved turn, if it has one."""


class Preparer(Named, Protocol):
    """Adds tools, prompt parts or history to a turn, before its prompt is built.

    It may also have `async finish(turn)`, which is called when the turn has ended without an error.
    """

    async def prepare(self, turn: Turn) -> None: ...


class Service(Named, Protocol):
    """Work that lasts as long as the memory is open, such as a poll."""

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *error: object) -> None: ...


class ContextStrategy(Named, Protocol):
    """It may also have `tools`, which are offered whenever it is in use."""

    async def build(self, turn: Turn) -> Prompt: ...


class Phase(Named, Protocol):
    """It may also have `nap = True`, to run in naps."""

    async def run(self, sleep: Sleep) -> Changes: ...


@dataclass(frozen=True)
class Portion:
    """A part of a file that is small enough to commit at once."""

    messages: Sequence[Mapping[str, Any]] = ()
    changes: Changes = field(default_factory=Changes)
    below: str | None = None
    """The path from the import's scope down to the one that this belongs in, such as `user:ana`."""
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many items were left out, by reason."""
    progress: float | None = None
    """The share of the file read so far."""


class Importer(Named, Protocol):
    async def detects(self, path: Path) -> bool: ...

    def read(self, path: Path, scope: Scope, options: Mapping[str, Any]) -> AsyncIterator[Portion]: ...


class Observer(Named, Protocol):
    """Gets every event, in order, behind the work that raised it. What it raises is logged and goes no further.

    It may also have `types`, such as `("usage", "done")`, to get only those.
    """

    async def observe(self, event: Event) -> None: ...


class Filter(Named, Protocol):
    """With `final = True` it is asked again whenever a later filter changes anything, so nothing gets past it."""

    async def incoming(self, scope: Scope, changes: Changes) -> Changes: ...

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]: ...


class Forgetter(Named, Protocol):
    """Adds to a forgetting, in the same commit. It is asked again for as long as more goes, and in dry runs too."""

    async def forget(self, forgetting: Forgetting) -> Changes:
        """What else must go. The records in `update` count as cut. A failure here fails the commit."""


@dataclass(frozen=True)
class Step:
    """A `run`, one `step` of it (triage, hydrate, model, verify, approve, tools, remember), or a sleep `phase`."""

    kind: Literal["run", "step", "phase"]
    name: str
    scope: Scope
    started: datetime
    turn: Turn | None = None


class Middleware:
    """Subclass this and override what you need. The first in order is the outermost."""

    name: str
    innermost = False
    """True goes inside all the rest, and so sees each call as it is really made: retried, or to another model."""

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        return await proceed()

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        return await proceed(call)

    async def tool_call(self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
        """Guards are asked inside `proceed`, so they judge the call as it will really run."""
        return await proceed(call)


@dataclass(frozen=True)
class Command:
    """A `dormio` subcommand: a function, plain or async, written for Typer, or a `typer.Typer` group of them."""

    name: str
    run: Callable[..., Any]
    before: Sequence[str] = ()
    after: Sequence[str] = ()
