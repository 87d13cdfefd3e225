"""Active memories and reminders."""

from typing import Any

from pydantic import Field

from dormio_active_memory import ActiveMemories, ActiveMemory, Found, SectionUpdate, Template
from dormio_reminders import Reminder, Reminders
from dormio_server.gate import Admitted, Routes
from dormio_server.paging import Body, Page, Paged

route = Routes("memory")


class NewActiveMemory(Body):
    title: str
    template: str | dict[str, Any] | None = None
    """A template's name, its YAML text, or the same as an object."""
    content: dict[str, str] | None = None
    metadata: dict[str, Any] | None = None


class ActiveMemoryEdit(Body):
    updates: list[SectionUpdate] = Field(default_factory=list)
    title: str | None = None
    metadata: dict[str, Any] | None = None


class NewReminder(Body):
    text: str
    due: str | None = None
    condition: str | None = None
    repeat: str | None = None
    timezone: str | None = None


class Snooze(Body):
    until: str


@route("GET", "/active-memories")
async def list_active_memories(call: Admitted, window: Paged) -> Page[ActiveMemory]:
    return window.of(await ActiveMemories(call.memory).list(call.scope))


@route("GET", "/active-memories/templates")
async def list_templates(call: Admitted, window: Paged) -> Page[Template]:
    return window.of(list(ActiveMemories(call.memory).templates(call.scope).values()))


@route("GET", "/active-memories/search")
async def search_active_memories(call: Admitted, q: str, synthesise: bool = False) -> Found:
    """Passages, entities and relationships from working, short-term and long-term memory."""
    return await ActiveMemories(call.memory).search(call.scope, q, synthesise=synthesise)


@route("POST", "/active-memories", status_code=201)
async def create_active_memory(call: Admitted, body: NewActiveMemory) -> ActiveMemory:
    notes = ActiveMemories(call.memory)
    return await notes.create(call.scope, body.title, body.template, content=body.content, metadata=body.metadata)


@route("GET", "/active-memories/{id}")
async def get_active_memory(call: Admitted, id: str) -> ActiveMemory:
    return await ActiveMemories(call.memory).get(call.scope, id)


@route("PATCH", "/active-memories/{id}")
async def edit_active_memory(call: Admitted, id: str, body: ActiveMemoryEdit) -> ActiveMemory:
    """Apply the updates in order, all or none."""
    return await ActiveMemories(call.memory).update(
        call.scope, id, body.updates, title=body.title, metadata=body.metadata
    )


@route("DELETE", "/active-memories/{id}", status_code=204)
async def delete_active_memory(call: Admitted, id: str, forget: bool = False) -> None:
    """With `forget`, what was consolidated from it goes too."""
    await ActiveMemories(call.memory).delete(call.scope, id, forget=forget)


@route("GET", "/reminders")
async def list_reminders(call: Admitted, window: Paged, finished: bool = False) -> Page[Reminder]:
    return window.of(await Reminders(call.memory).list(call.scope, finished=finished))


@route("POST", "/reminders", status_code=201)
async def create_reminder(call: Admitted, body: NewReminder) -> Reminder:
    return await Reminders(call.memory).create(call.scope, **body.model_dump())


@route("POST", "/reminders/{id}/complete")
async def complete_reminder(call: Admitted, id: str) -> Reminder:
    return await Reminders(call.memory).complete(call.scope, id)


@route("POST", "/reminders/{id}/snooze")
async def snooze_reminder(call: Admitted, id: str, body: Snooze) -> Reminder:
    return await Reminders(call.memory).snooze(call.scope, id, body.until)


@route("POST", "/reminders/{id}/cancel")
async def cancel_reminder(call: Admitted, id: str) -> Reminder:
    return await Reminders(call.memory).cancel(call.scope, id)
