"""The tools that need no other plugin."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from dormio_mcp_server.tool import McpCall, McpTool

MAX_PASSAGE = 2000


class Remembered(BaseModel):
    id: str
    text: str
    key: str | None


class Removed(BaseModel):
    removed: str


class Match(BaseModel):
    id: str
    kind: str
    text: str


class Matches(BaseModel):
    sure: list[Match]
    doubtful: list[Match]
    removed: int
    """How many records were deleted or cut; none in a preview."""


class Passage(BaseModel):
    id: str
    text: str
    score: float
    at: datetime
    source: str


class Passages(BaseModel):
    passages: list[Passage]


async def get_briefing(
    call: McpCall, task: Annotated[str, Field(description="The user's request, or the work that you begin.")] = ""
) -> str:
    """What to know before you start: who the user is, their standing instructions, and what bears on the task."""
    budget = call.memory.settings.for_scope(call.scope).max_memory_tokens
    return str(await call.memory.briefing(call.scope, task, max_tokens=budget)) or "Nothing is known yet."


async def remember(
    call: McpCall,
    text: Annotated[str, Field(description="One fact, as a sentence that stands alone.")],
    key: Annotated[str, Field(description="Such as home_city: a later fact with this key replaces it.")] = "",
    said_by: Annotated[
        Literal["user", "assistant", "tool", "document"],
        Field(description="Whose word it is; assistant for your own conclusions."),
    ] = "user",
) -> Remembered:
    """Store a fact for future conversations."""
    record = await call.memory.remember(call.scope, text, key=key, source=said_by)
    return Remembered(id=record.id, text=record.text, key=record.key)


async def forget(call: McpCall, id: Annotated[str, Field(description="From remember or search_memories.")]) -> Removed:
    """Delete a memory for good, with what was derived from it."""
    await call.memory.forget(call.scope, id)
    return Removed(removed=id)


async def forget_about(
    call: McpCall,
    topic: Annotated[str, Field(description="In a few words, such as: my divorce.")],
    ids: Annotated[list[str] | None, Field(description="The ids from the preview that the user confirmed.")] = None,
) -> Matches:
    """Without ids, preview what is stored about a topic. Show that to the user, then call again to forget for good."""
    found = await call.memory.forget_about(call.scope, topic, dry_run=ids is None, ids=ids)
    sure, doubtful = (
        [Match(id=record.id, kind=record.kind, text=record.text[:MAX_PASSAGE]) for record in records]
        for records in (found.sure if ids is None else [], found.doubtful)  # what has gone is not repeated
    )
    return Matches(sure=sure, doubtful=doubtful, removed=len(found.forgotten))


async def search_memories(call: McpCall, query: str, limit: Annotated[int, Field(ge=1, le=100)] = 10) -> Passages:
    """Search facts, past conversations and documents."""
    passages = []
    for hit in await call.memory.recall(call.scope, query, limit=limit):
        record = hit.record
        text = " … ".join(record.text[start:end] for start, end in hit.spans[:3]) or record.text[:MAX_PASSAGE]
        shown = record.text if len(record.text) <= MAX_PASSAGE else text
        passages.append(Passage(id=record.id, text=shown, score=hit.score, at=record.local_at, source=record.source))
    return Passages(passages=passages)


OWN = (
    McpTool(get_briefing, read_only=True),
    McpTool(remember, idempotent=True),
    McpTool(forget, destructive=True, idempotent=True),
    McpTool(forget_about, destructive=True, idempotent=True),
)
PLAIN_SEARCH = McpTool(search_memories, read_only=True)
"""Offered unless a plugin brings a search of that name, as `active_memory` does."""
