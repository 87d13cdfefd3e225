"""`Memory` and `Agent` for code with no `await`: Flask, Django, scripts and notebooks."""

from typing import TYPE_CHECKING, Any

from dormio.blocking.deriving import Blocking, derived, takes_arguments_of
from dormio.blocking.memory import Memory

if TYPE_CHECKING:
    from dormio.blocking.agent import Agent

__all__ = ["Agent", "Blocking", "Memory", "derived", "takes_arguments_of"]


def __getattr__(name: str) -> Any:
    if name == "Agent":  # imported on demand, so that `Memory` alone never loads LangGraph
        from dormio.blocking.agent import Agent

        return Agent
    raise AttributeError(f"module 'dormio.blocking' has no attribute {name!r}")
