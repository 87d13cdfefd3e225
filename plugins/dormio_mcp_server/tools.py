"""The tools. None takes a scope: each asks `scope()`, which the transport decides."""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Annotated, Any, Literal

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from dormio import DormioError, Memory, Scope
from dormio_active_memory import ActiveMemories, ActiveMemory, Found, SectionUpdate
from dormio_audit import acting_as

log = logging.getLogger("dormio")


class Remembered(BaseModel):
    id: str
    text: str
    key: str | None


class Removed(BaseModel):
    removed: str


class Listed(BaseModel):
    active_memories: list[ActiveMemory]


class Tools:
    def __init__(self, memory: Memory, scope: Callable[[], Scope]) -> None:
        self._memory, self._notes, self._scope = memory, ActiveMemories(memory), scope

    def add_to(self, server: MCPServer[Any]) -> None:
        def add(method: Callable[..., Awaitable[Any]], more: str = "", **hints: bool) -> None:
            hints = {"read_only_hint": False, "destructive_hint": False, "open_world_hint": False} | hints
            description = f"{inspect.getdoc(method)}{more}"
            server.add_tool(
                _explained(method), description=description, annotations=ToolAnnotations.model_validate(hints)
            )

        add(self.remember, idempotent_hint=True)
        add(self.forget, destructive_hint=True, idempotent_hint=True)
        add(self.search_memories, read_only_hint=True)
        add(self.get_active_memories, read_only_hint=True)
        add(self.create_active_memory, f" Templates: {', '.join(self._notes.templates())}.")
        add(self.update_memory_sections, destructive_hint=True)
        add(self.delete_active_memory, destructive_hint=True, idempotent_hint=True)

    async def remember(
        self,
        text: Annotated[str, Field(description="One fact, as a sentence that stands alone.")],
        key: Annotated[str, Field(description="Such as home_city: a later fact with this key replaces it.")] = "",
        said_by: Annotated[
            Literal["user", "assistant", "tool", "document"],
            Field(description="Whose word it is; assistant for your own conclusions."),
        ] = "user",
    ) -> Remembered:
        """Store a fact for future conversations."""
        record = await self._memory.remember(self._scope(), text, key=key, source=said_by)
        return Remembered(id=record.id, text=record.text, key=record.key)

    async def forget(self, id: Annotated[str, Field(description="From remember or search_memories.")]) -> Removed:
        """Delete a memory for good, with what was derived from it."""
        await self._memory.forget(self._scope(), id)
        return Removed(removed=id)

    async def search_memories(
        self,
        query: str,
        limit: int = 10,
        synthesise: Annotated[bool, Field(description="Also have the server's own model write an answer.")] = False,
    ) -> Found:
        """Search facts, past conversations, documents and notes, with the entities and relationships in them."""
        return await self._notes.search(self._scope(), query, limit=limit, synthesise=synthesise)

    async def get_active_memories(self, id: Annotated[str, Field(description="Only this one.")] = "") -> Listed:
        """Read the active memories: structured notes on work in progress."""
        scope = self._scope()
        return Listed(active_memories=[await self._notes.get(scope, id)] if id else await self._notes.list(scope))

    async def create_active_memory(
        self,
        title: str,
        template: Annotated[str | dict[str, Any] | None, Field(description="A name, or YAML with `sections`.")] = None,
        content: Annotated[dict[str, str] | None, Field(description="Initial text, by section.")] = None,
        metadata: dict[str, Any] | None = None,
    ) -> ActiveMemory:
        """Start structured notes on a piece of work."""
        return await self._notes.create(
            self._scope(), title, template or None, content=content, metadata=metadata, author="assistant"
        )

    async def update_memory_sections(self, id: str, updates: list[SectionUpdate]) -> ActiveMemory:
        """Change sections of an active memory, all or none. An unknown section is created."""
        return await self._notes.update(self._scope(), id, updates, author="assistant")

    async def delete_active_memory(
        self, id: str, forget: Annotated[bool, Field(description="Also remove what was learned from it.")] = False
    ) -> Removed:
        """Delete an active memory whose work is over."""
        await self._notes.delete(self._scope(), id, forget=forget)
        return Removed(removed=id)


def _explained(method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """Pass Dormio's errors on to the model. The SDK would log any other with its message, which may hold content."""

    @functools.wraps(method)
    async def call(**arguments: Any) -> Any:
        try:
            with acting_as(token.subject) if (token := get_access_token()) and token.subject else nullcontext():
                return await method(**arguments)
        except DormioError as error:
            raise ToolError(str(error)) from None
        except Exception as error:
            log.warning('the tool "%s" failed: %s', method.__name__, type(error).__name__)
            raise ToolError(f"the server failed with {type(error).__name__}") from None

    return call
