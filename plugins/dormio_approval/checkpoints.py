"""Paused turns in the user's own LangGraph checkpointer."""

from __future__ import annotations

import asyncio
from typing import Any

from pydantic import BaseModel, field_validator

from dormio import Event, Host, Scope, events, stable_id

CHANNEL = "paused_turn"
# State keys: a pause's entry, and for each thread a mark that holds no content, and so outlasts an erasure.
PAUSE, THREAD = "pause/", "thread/"


class Settings(BaseModel):
    checkpointer: Any = None
    """A LangGraph saver that keeps paused turns in place of the store. Give every replica the same one."""

    @field_validator("checkpointer")
    @classmethod
    def _is_a_saver(cls, saver: Any) -> Any:
        if saver is not None and not all(hasattr(saver, method) for method in ("aput", "aget_tuple", "adelete_thread")):
            raise ValueError(f"it must be a LangGraph checkpoint saver, not {type(saver).__name__}")
        return saver


class Checkpoints:
    """A thread lives as long as its pause's entry, which erasing and forgetting remove. It observes both."""

    name = "checkpointer"
    types = ("changed", "erased")

    def __init__(self, host: Host[Settings]) -> None:
        self._saver, self._state = host.settings.checkpointer, host.state

    async def __aenter__(self) -> None:
        await self._sweep(None)  # what expired, or was erased by a process that has no checkpointer

    async def __aexit__(self, *error: object) -> None:
        return None

    async def observe(self, event: Event) -> None:
        if isinstance(event, events.Erased):
            await self._sweep(None)
        elif isinstance(event, events.Changed) and event.forgotten:
            await self._sweep(Scope(event.scope))

    async def put(self, scope: Scope, key: str, value: Any) -> None:
        from langgraph.checkpoint.base import empty_checkpoint

        versions = {CHANNEL: self._saver.get_next_version(None, None)}
        checkpoint = {**empty_checkpoint(), "channel_values": {CHANNEL: value}, "channel_versions": versions}
        await self._state.put(scope, THREAD + key, None, content=False)
        await self._call("delete_thread", _thread(scope, key))
        await self._call("put", _config(scope, key), checkpoint, {"source": "update", "step": 0}, versions)
        await self._delete_if_ended(scope, key)

    async def get(self, scope: Scope, key: str) -> Any:
        found = await self._call("get_tuple", _config(scope, key))
        return found and found.checkpoint["channel_values"].get(CHANNEL)

    async def delete(self, scope: Scope, key: str) -> None:
        await self._call("delete_thread", _thread(scope, key))
        await self._state.delete(scope, THREAD + key)

    async def _sweep(self, scope: Scope | None) -> None:
        for entry in await self._state.scan(scope, prefix=THREAD):
            await self._delete_if_ended(Scope(entry.scope), entry.key.removeprefix(THREAD))

    async def _delete_if_ended(self, scope: Scope, key: str) -> None:
        if not await self._state.get(scope, key):
            await self.delete(scope, key)

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._saver, f"a{method}")(*arguments)
        except NotImplementedError:  # SqliteSaver and PostgresSaver are synchronous
            return await asyncio.to_thread(getattr(self._saver, method), *arguments)


def _thread(scope: Scope, key: str) -> str:
    return f"dormio-{stable_id(scope, key)}"


def _config(scope: Scope, key: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": _thread(scope, key), "checkpoint_ns": ""}}
