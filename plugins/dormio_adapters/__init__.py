"""Memory for the agent that you already have: a briefing before each reply, a check on it, and learning after it."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from dormio import ConfigError, Finding, Scope
from dormio_adapters.adapter import Adapter, Mode

__all__ = ["with_memory"]

T = TypeVar("T")

_MODULES = {"openai": "clients", "anthropic": "clients", "agents": "openai_agents", "pydantic_ai": "pydantic_ai"}


def with_memory(
    target: T,
    memory: Any,
    *,
    scope: Scope | str,
    conversation: str | None = None,
    check: Mode | None = None,
    remember: bool = True,
    max_tokens: int | None = None,
    on_findings: Callable[[Sequence[Finding]], object] | None = None,
    on_error: Callable[[Exception], object] | None = None,
) -> T:
    """A twin of the target that has this scope's memory. The target itself is left as it is.

    The target is an OpenAI or Anthropic client, the OpenAI Agents SDK's `Runner`, or a Pydantic AI agent. The memory
    is local or remote, async or blocking. `check` overrides the grounding plugin's `mode`.
    """
    kind = target if isinstance(target, type) else type(target)
    libraries = (base.__module__.partition(".")[0] for base in kind.__mro__)
    if not (module := next(filter(None, map(_MODULES.get, libraries)), None)):
        raise ConfigError(
            "with_memory takes an OpenAI or Anthropic client, the OpenAI Agents SDK's Runner or a Pydantic AI agent, "
            f"not {kind.__name__}"
        )
    adapter = Adapter(memory, check, remember, max_tokens, on_findings, on_error)
    twin: T = import_module(f"{__name__}.{module}").wrap(target, adapter, Scope(scope), conversation)
    return twin
