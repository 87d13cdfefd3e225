"""Active memories over HTTP."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

from dormio_active_memory import ActiveMemories, ActiveMemory, Found, SectionUpdate, Template
from dormio_active_memory.values import Expected
from dormio_server import Admitted, Body, Page, Paged

router = APIRouter(tags=["memory"])


class NewActiveMemory(Body):
    title: str
    template: str | dict[str, Any] | None = None
    """A template's name, its YAML text, or the same as an object."""
    content: dict[str, str] | None = None
    metadata: dict[str, Any] | None = None
    id: str | None = Field(default=None, min_length=1, description="With one, the request is safe to send again.")


class ActiveMemoryEdit(Body):
    updates: list[SectionUpdate] = Field(default_factory=list)
    title: str | None = None
    metadata: dict[str, Any] | None = None
    expected: Expected | None = None
    """If any of it has changed since it was read, nothing is saved, and the answer is 409."""


@router.get("/active-memories")
async def list_active_memories(call: Admitted, window: Paged) -> Page[ActiveMemory]:
    return window.of(await ActiveMemories(call.memory).list(call.scope))


@router.get("/active-memories/templates")
async def list_templates(call: Admitted, window: Paged) -> Page[Template]:
    return window.of(list(ActiveMemories(call.memory).templates(call.scope).values()))


@router.get("/active-memories/search")
async def search_active_memories(call: Admitted, q: str, synthesise: bool = False) -> Found:
    """Passages, entities and relationships from working, short-term and long-term memory."""
    return await ActiveMemories(call.memory).search(call.scope, q, synthesise=synthesise)


@router.post("/active-memories", status_code=201)
async def create_active_memory(call: Admitted, body: NewActiveMemory) -> ActiveMemory:
    return await ActiveMemories(call.memory).create(call.scope, **body.model_dump())


@router.get("/active-memories/{id}")
async def get_active_memory(call: Admitted, id: str) -> ActiveMemory:
    return await ActiveMemories(call.memory).get(call.scope, id)


@router.patch("/active-memories/{id}")
async def edit_active_memory(call: Admitted, id: str, body: ActiveMemoryEdit) -> ActiveMemory:
    """Apply the updates in order, all or none."""
    return await ActiveMemories(call.memory).update(
        call.scope, id, body.updates, title=body.title, metadata=body.metadata, expected=body.expected
    )


@router.delete("/active-memories/{id}", status_code=204)
async def delete_active_memory(call: Admitted, id: str, forget: bool = False) -> None:
    """With `forget`, what was consolidated from it goes too."""
    await ActiveMemories(call.memory).delete(call.scope, id, forget=forget)
