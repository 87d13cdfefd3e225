"""Paused turns in the user's own LangGraph checkpointer."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, Self

from dormio.errors import ConfigError
from dormio.events import Changed, Erased, Event
from dormio.hookspecs import hookimpl
from dormio.records import stable_id
from dormio.scope import Scope
from dormio.state import State

if TYPE_CHECKING:
    from dormio.host import Host

CHANNEL = "paused_turn"


class Checkpoints:
    """A thread lives as long as its pause's entry in the store's state, which erasing and forgetting remove.

    It is a plugin, so that it hears of both. Its own state lists the threads, and holds no content.
    """

    name = "checkpointer"
    types = ("changed", "erased")

    def __init__(self, saver: Any) -> None:
        if not all(hasattr(saver, method) for method in ("aput", "aget_tuple", "adelete_thread")):
            raise ConfigError(f"checkpointer is a LangGraph checkpoint saver, not {type(saver).__name__}")
        self._saver = saver

    @hookimpl
    def dormio_observers(self, host: Host[Any]) -> list[Self]:
        self._threads, self._pauses = host.state, State(host._runtime, "pauses")
        return [self]

    async def __aenter__(self) -> None:
        await self._sweep(None)  # what expired, or was erased by a process that has no checkpointer

    async def __aexit__(self, *error: object) -> None:
        return None

    async def observe(self, event: Event) -> None:
        if isinstance(event, Erased):
            await self._sweep(None)
        elif isinstance(event, Changed) and event.forgotten:
            await self._sweep(Scope(event.scope))

    async def put(self, scope: Scope, key: str, value: Any) -> None:
        from langgraph.checkpoint.base import empty_checkpoint

        versions = {CHANNEL: self._saver.get_next_version(None, None)}
        checkpoint = {**empty_checkpoint(), "channel_values": {CHANNEL: value}, "channel_versions": versions}
        await self._threads.put(scope, key, None, content=False)
        await self._call("delete_thread", _thread(scope, key))
        await self._call("put", _config(scope, key), checkpoint, {"source": "update", "step": 0}, versions)
        if not await self._pauses.get(scope, key):  # erased meanwhile
            await self.delete(scope, key)

    async def get(self, scope: Scope, key: str) -> Any:
        found = await self._call("get_tuple", _config(scope, key))
        return found and found.checkpoint["channel_values"].get(CHANNEL)

    async def delete(self, scope: Scope, key: str) -> None:
        await self._call("delete_thread", _thread(scope, key))
        await self._threads.delete(scope, key)

    async def _sweep(self, scope: Scope | None) -> None:
        for entry in await self._threads.scan(scope):
            if not await self._pauses.get(Scope(entry.scope), entry.key):
                await self.delete(Scope(entry.scope), entry.key)

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._saver, f"a{method}")(*arguments)
        except NotImplementedError:  # SqliteSaver and PostgresSaver are synchronous
            return await asyncio.to_thread(getattr(self._saver, method), *arguments)


def _thread(scope: Scope, key: str) -> str:
    return f"dormio-{stable_id(scope, key)}"


def _config(scope: Scope, key: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": _thread(scope, key), "checkpoint_ns": ""}}
