"""All that fits Dormio to one business, as one frozen value."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from types import MappingProxyType
from typing import Any, Literal

from pydantic import BaseModel

from dormio.contracts.scope import Scope
from dormio.contracts.tools import ToolCall, as_tool
from dormio.errors import PluginError

Guard = Callable[[str, ToolCall], Awaitable[bool]]
_LISTS = ("tools", "contributions", "required_labels", "preferences", "identifier_keys", "risk_words", "monitors")


@dataclass(frozen=True)
class Preference:
    """A rule for the model. Priority 10 is a hard rule, 5 to 9 guidance, and less a hint."""

    text: str
    priority: int = 5

    def __post_init__(self) -> None:
        _require(self.priority in range(1, 11), "a preference's priority is a whole number from 1 to 10")


@dataclass(frozen=True)
class Contribution:
    """Prompt text that a function, plain or async, computes each turn from the scope and the user's message."""

    compute: Callable[[Scope, str], Awaitable[str | None] | str | None]
    place: Literal["cached", "volatile"] = "volatile"
    order: int = 0
    header: str | None = None

    def __post_init__(self) -> None:
        _require(callable(self.compute), "a contribution needs a function of the scope and the query")
        _require(self.place in ("cached", "volatile"), 'a contribution\'s place is "cached" or "volatile"')


@dataclass(frozen=True)
class Monitor:
    """A metric of a scope, read every `interval` seconds, that raises an event when it crosses `threshold`."""

    name: str
    metric: Callable[[Scope], Awaitable[float | None] | float | None]
    threshold: float
    interval: float = 300
    direction: Literal["above", "below"] = "above"
    scopes: Sequence[str] | None = None
    """None is every top-level scope that holds anything."""

    def __post_init__(self) -> None:
        _require(callable(self.metric) and self.interval > 0, f'monitor "{self.name}" needs a metric and an interval')
        _require(self.direction in ("above", "below"), f'monitor "{self.name}": direction is "above" or "below"')
        _require(not isinstance(self.scopes, str), f'monitor "{self.name}": scopes is a list')
        object.__setattr__(self, "scopes", self.scopes and tuple(map(Scope, self.scopes)))


@dataclass(frozen=True, kw_only=True)
class Domain:
    """What a plugin returns from `dormio_domains`."""

    name: str
    description: str = ""
    """Prompt text that says what the business is."""
    tools: Sequence[Any] = ()
    """Plain functions, LangChain tools or `Tool`s; held as a tuple of `Tool`s."""
    guard: Guard | None = None
    """Asked before every tool call, whoever's tool it is. Anything but True denies."""
    contributions: Sequence[Contribution] = ()
    profile: type[BaseModel] | None = None
    """Each field is filled by the fact whose key is the field's name."""
    required_labels: Sequence[str] = ()
    """Label prefixes of which each scope should see at least one record."""
    onboarding: Mapping[str, str] = field(default_factory=dict)
    """The question to ask while each profile field, required label or other fact key is missing."""
    preferences: Sequence[Preference] = ()
    identifier_keys: Sequence[str] = ()
    """Keys whose values the fabrication check treats as identifiers."""
    risk_words: Sequence[str] = ()
    """Words that mark a failure, for sleep's risk tags and the critic."""
    triggers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Keywords by tool name, for tools that cannot be decorated."""
    monitors: Sequence[Monitor] = ()
    templates: Sequence[Mapping[str, Any] | str | PathLike[str]] = ()
    """Active-memory templates: dicts, YAML files or folders of them."""
    before: Sequence[str] = ()
    after: Sequence[str] = ()

    def __post_init__(self) -> None:
        def require(holds: bool, rule: str) -> None:
            _require(holds, f'domain "{self.name}": {rule}')

        for name in (*_LISTS, "templates"):
            require(isinstance(getattr(self, name), list | tuple | set | frozenset), f"{name} is a list")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("onboarding", "triggers"):
            require(isinstance(getattr(self, name), Mapping), f"{name} is a dict")
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))
        for name, kind in (("contributions", Contribution), ("preferences", Preference), ("monitors", Monitor)):
            require(all(isinstance(item, kind) for item in getattr(self, name)), f"{name} holds {kind.__name__}s")
        require(isinstance(self.description, str), "description is a string")
        require(self.guard is None or callable(self.guard), "guard is an async function")
        is_model = isinstance(self.profile, type) and issubclass(self.profile, BaseModel)
        require(self.profile is None or is_model, "profile is a pydantic model class")
        require(not any(isinstance(words, str) for words in self.triggers.values()), "each tool's triggers are a list")
        object.__setattr__(self, "tools", tuple(map(as_tool, self.tools)))


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise PluginError(rule)
