"""One turn, as plugins see and fill it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

from dormio.contracts.records import Briefing, Hit, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings
from dormio.contracts.tools import Tool
from dormio.events import Event, Finding, Recalled
from dormio.text import count_tokens

if TYPE_CHECKING:
    from dormio.memory.facade import Memory

FRAMING_TOKENS = 32  # the roles, separators and ids that a request adds around its texts


@dataclass(frozen=True)
class Part:
    """Text that a plugin wants in the prompt. The context strategy lays the parts out, lowest `order` first."""

    text: str
    place: Literal["fixed", "cached", "volatile"] = "volatile"
    """`fixed` is the same for everyone, `cached` is stable within a conversation, `volatile` is for this turn."""
    order: int = 0
    short: str | None = None
    """What a strategy that saves tokens says instead; an empty string is nothing."""


@dataclass(frozen=True)
class Prompt:
    """A strategy's layout. The request is `system`, the recent turns, then `volatile` ahead of the user's message."""

    system: str
    volatile: str = ""
    complete: bool = False
    """Unless this is set, the kernel adds the instructions and the parts that the strategy left out."""


@dataclass(frozen=True)
class Persona:
    """A named agent: its own instructions in place of the configured ones, and its choice of the tools."""

    name: str
    instructions: str = ""
    tools: Sequence[str] | None = None


@dataclass(eq=False)
class Turn:
    """Preparers add `tools`, `parts` and `history`; a context strategy then lays them out."""

    scope: Scope
    conversation: str
    run: str
    text: str
    """What the user said."""
    now: datetime
    settings: Settings
    """With this tenant's overrides."""
    memory: Memory
    role: str | None = None
    persona: Persona | None = None
    resumed: bool = False
    intent: Literal["knowledge", "action", "ambiguous"] | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    """What may be called. After triage the kernel removes those that the role or the persona may not use."""
    parts: list[Part] = field(default_factory=list)
    history: list[Record] = field(default_factory=list)
    """The conversation's earlier messages, oldest first. The kernel drops whole turns to fit the budget."""
    messages: list[Record] = field(default_factory=list)
    """This turn's messages so far, the user's first, from the end of hydrate on."""
    hits: list[Hit] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """What detectors flagged in text that was let through."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Plugins' scratch space, by plugin name. It does not outlast a pause."""
    listeners: list[Callable[[Event], None]] = field(default_factory=list, repr=False)
    """Each is called with every event of the turn as it happens, and must neither block nor raise."""
    shown: set[str] = field(default_factory=set)
    """Ids of the records that a part shows, which recall then leaves out."""
    attachments: dict[str, Sequence[dict[str, Any]]] = field(default_factory=dict, repr=False)
    """Images and other parts that the model gets and memory does not: by a history record's id, or "" for `text`."""
    model_options: dict[str, Any] = field(default_factory=dict)
    """The `options` of this turn's calls to the model."""
    stateless: bool = False
    """The client keeps the conversation. Its tools' calls end the turn with no token to resume it by, and to go on
    with such a turn a preparer fills `messages`."""
    timezone: ZoneInfo | None = None
    """Where the caller says that the user is. `now` is then in this zone, whatever memory holds."""

    @property
    def instructions(self) -> str:
        return self.persona.instructions if self.persona else self.settings.instructions

    @property
    def room(self) -> int:
        """The tokens left for a strategy's text, after the user's message and the turn before it, which always go."""
        asked = [index for index, record in enumerate(self.history) if record.source == "user"]
        texts = [self.text, *(record.text for record in self.history[max(asked, default=0) :])]
        return self.settings.max_prompt_tokens - FRAMING_TOKENS - sum(map(count_tokens, texts))

    def emit(self, event: Event) -> None:
        """Send an event to the turn's stream and the observers."""
        event = replace(event, scope=self.scope, run=self.run)
        for listener in self.listeners:
            listener(event)

    async def recall(self, query: str, max_tokens: int, where: Query | None = None) -> str:
        """Memory for the prompt, less the records that are in it already."""
        block, hits = await self.memory._reader.context(self.scope, query, max_tokens, where=where, turn=self)
        self.hits += hits
        self.emit(Recalled(tuple(hits)))
        return block

    async def briefing(self, max_tokens: int, *, recalled_tokens: int | None = None) -> Briefing:
        """What to know before answering this turn. `recalled_tokens` also limits all but the standing part."""
        reader = self.memory._reader
        briefing = await reader.briefing(self.scope, self.text, self.history, max_tokens, recalled_tokens, turn=self)
        self.hits += briefing.hits
        self.emit(Recalled(briefing.hits))
        return briefing
