"""The agent's tools, and the middleware that offers them."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from typing import Any

from dormio import Host, Part, Query, Tool, ToolCall, Turn, tool
from dormio_active_memory.api import ActiveMemories
from dormio_active_memory.notes import HEAD
from dormio_active_memory.settings import Settings
from dormio_active_memory.values import ActiveMemory, Found, SectionUpdate

MAX_LISTED = 10
_HERE = files(__package__)
_PROMPT = _HERE.joinpath("prompt.txt").read_text("utf-8").strip()
_ASKED = re.compile(_HERE.joinpath("asking.txt").read_text("utf-8"), re.IGNORECASE | re.VERBOSE)


def _brief(note: ActiveMemory) -> dict[str, Any]:
    sections = {name: section.content or f"(empty) {section.description}" for name, section in note.sections.items()}
    return {"id": note.id, "title": note.title, "sections": sections}


async def get_active_memories(call: ToolCall, id: str | None = None) -> Any:
    """Read one active memory, your notes on a piece of work. Without an id, list them and the templates."""
    notes = ActiveMemories(call.memory)
    if id:
        return _brief(await notes.get(call.scope, id))
    listed = [{"id": n.id, "title": n.title, "sections": list(n.sections)} for n in await notes.list(call.scope)]
    return {"active_memories": listed, "templates": list(notes.templates(call.scope))}


async def create_active_memory(
    call: ToolCall, title: str, template: str | None = None, content: dict[str, str] | None = None
) -> Any:
    """Start notes on a piece of work. template: task, project, research, incident, meeting... content: by section."""
    notes = ActiveMemories(call.memory)
    return _brief(await notes.create(call.scope, title, template, content=content, author="assistant"))


async def update_memory_sections(call: ToolCall, id: str, updates: list[SectionUpdate]) -> Any:
    """Change sections of an active memory, all or none."""
    note = await ActiveMemories(call.memory).update(call.scope, id, updates, author="assistant")
    return {"updated": note.id, "sections": list(note.sections)}


async def delete_active_memory(call: ToolCall, id: str) -> Any:
    """Delete an active memory whose work is over."""
    await ActiveMemories(call.memory).delete(call.scope, id)
    return {"deleted": id}


async def search_memories(call: ToolCall, query: str) -> Found:
    """Search notes, past conversations and known facts."""
    return await ActiveMemories(call.memory).search(call.scope, query, limit=5)


@cache
def tools() -> dict[str, Tool]:
    triggers = ("note", "notes", "active memory", "track", "progress")
    reading = [tool(f, read_only=True, triggers=triggers) for f in (get_active_memories, search_memories)]
    writing = [tool(f, triggers=triggers) for f in (create_active_memory, update_memory_sections, delete_active_memory)]
    return {each.name: each for each in (*reading, *writing)}


class OfferActiveMemories:
    name = "active_memory"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        mode = self._host.settings_for(turn.scope).tools
        if mode == "off" or "working" not in turn.settings.layers:
            return
        query = Query(kinds=(HEAD,), order="-position", limit=MAX_LISTED)
        heads = await turn.memory.find(turn.scope, query, inherited=False)
        if heads or mode == "always" or _ASKED.search(turn.text):
            turn.tools = tools() | turn.tools
        if heads:
            lines = "\n".join(f"{head.id}: {' '.join(head.text.replace('<', '‹').split())}" for head in heads)
            turn.parts.append(Part(_PROMPT.format(lines=lines), short=""))
