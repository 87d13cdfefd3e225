"""The blocking `Agent`."""

from __future__ import annotations

from typing import Any

from dormio.agent.facade import Agent as Async
from dormio.blocking.deriving import Blocking, derived, takes_arguments_of
from dormio.blocking.lifetime import Lifetime
from dormio.blocking.memory import Memory
from dormio.memory.facade import Memory as AsyncMemory


class Agent(Blocking[Async], of=Async):
    """`dormio.Agent` with no `await`. Its first call opens it, as `with` does."""

    @takes_arguments_of(Async)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(lambda: Async(*args, **kwargs))
        self.memory: Memory = _AgentsMemory(self._lifetime)

    run = derived(Async.run)
    stream = derived(Async.stream)
    stream_text = derived(Async.stream_text)
    resume = derived(Async.resume)
    stream_resume = derived(Async.stream_resume)
    stop = derived(Async.stop)
    pauses = derived(Async.pauses)
    validate_action = derived(Async.validate_action)


class _AgentsMemory(Memory):
    """It opens and closes with its agent."""

    def __init__(self, lifetime: Lifetime) -> None:
        self._lifetime = lifetime

    @property
    def _twin(self) -> AsyncMemory:
        agent: Async = self._lifetime.target
        return agent.memory
