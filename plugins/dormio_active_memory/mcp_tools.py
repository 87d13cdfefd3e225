"""Active memories for MCP clients."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from dormio import Host
from dormio_active_memory import templating
from dormio_active_memory.api import ActiveMemories
from dormio_active_memory.settings import Settings
from dormio_active_memory.values import ActiveMemory, Found, SectionUpdate
from dormio_mcp_server import McpCall, McpTool


class Listed(BaseModel):
    active_memories: list[ActiveMemory]


class Removed(BaseModel):
    removed: str


def mcp_tools(host: Host[Settings]) -> list[McpTool]:
    def describe() -> str:
        return f"Start structured notes on a piece of work. Templates: {', '.join(templating.available(host, None))}."

    return [
        McpTool(search_memories, read_only=True),
        McpTool(get_active_memories, read_only=True),
        McpTool(
            create_active_memory,
            describe=describe,
            instructions="Keep the state of work in progress in an active memory.",
        ),
        McpTool(update_memory_sections, destructive=True),
        McpTool(delete_active_memory, destructive=True, idempotent=True),
    ]


async def search_memories(
    call: McpCall,
    query: str,
    limit: int = 10,
    synthesise: Annotated[bool, Field(description="Also have the server's own model write an answer.")] = False,
) -> Found:
    """Search facts, past conversations, documents and notes, with the entities and relationships in them."""
    return await ActiveMemories(call.memory).search(call.scope, query, limit=limit, synthesise=synthesise)


async def get_active_memories(call: McpCall, id: Annotated[str, Field(description="Only this one.")] = "") -> Listed:
    """Read the active memories: structured notes on work in progress."""
    notes = ActiveMemories(call.memory)
    return Listed(active_memories=[await notes.get(call.scope, id)] if id else await notes.list(call.scope))


async def create_active_memory(
    call: McpCall,
    title: str,
    template: Annotated[str | dict[str, Any] | None, Field(description="A name, or YAML with `sections`.")] = None,
    content: Annotated[dict[str, str] | None, Field(description="Initial text, by section.")] = None,
    metadata: dict[str, Any] | None = None,
) -> ActiveMemory:
    return await ActiveMemories(call.memory).create(
        call.scope, title, template or None, content=content, metadata=metadata, author="assistant"
    )


async def update_memory_sections(call: McpCall, id: str, updates: list[SectionUpdate]) -> ActiveMemory:
    """Change sections of an active memory, all or none. An unknown section is created."""
    return await ActiveMemories(call.memory).update(call.scope, id, updates, author="assistant")


async def delete_active_memory(
    call: McpCall, id: str, forget: Annotated[bool, Field(description="Also remove what was learned from it.")] = False
) -> Removed:
    """Delete an active memory whose work is over."""
    await ActiveMemories(call.memory).delete(call.scope, id, forget=forget)
    return Removed(removed=id)
