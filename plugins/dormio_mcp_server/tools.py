"""The tools that need no other plugin."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from dormio import InputError, Query, vocabulary
from dormio_mcp_server.tool import McpCall, McpTool

MAX_PASSAGE = 2000

Text = Annotated[str, Field(description="One fact, as a sentence that stands alone.")]
Key = Annotated[str, Field(description="Such as home_city: a later fact with this key replaces it. Reuse known keys.")]
SaidBy = Annotated[
    Literal["user", "assistant", "tool", "document"],
    Field(description="user only if the user said it themselves; what you worked out is assistant."),
]
Always = Annotated[bool, Field(description="The user's standing instruction, to be followed in every task.")]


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


class Fact(BaseModel):
    id: str
    text: str
    key: str | None
    said_by: str
    scope: str
    at: datetime


class Known(BaseModel):
    memories: list[Fact]
    next_offset: int | None


class Passage(BaseModel):
    id: str
    text: str
    key: str | None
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


async def list_memories(
    call: McpCall,
    limit: Annotated[int, Field(ge=1, le=500)] = 100,
    offset: Annotated[int, Field(ge=0, le=10**9, description="The next_offset of the page before.")] = 0,
) -> Known:
    """List the facts that hold now, the latest first, with their keys and whose word each is."""
    query = Query(kinds=("fact", vocabulary.STATEMENT), order="-at", offset=offset, limit=limit + 1)
    found = await call.memory.find(call.scope, query)
    facts = [
        Fact(id=r.id, text=r.text[:MAX_PASSAGE], key=r.key, said_by=r.source, scope=r.scope, at=r.local_at)
        for r in found[:limit]
    ]
    return Known(memories=facts, next_offset=offset + limit if len(found) > limit else None)


async def remember(
    call: McpCall, text: Text, key: Key = "", said_by: SaidBy = "assistant", always: Always = False
) -> Remembered:
    """Store a fact for future conversations."""
    if always and said_by != "user":
        raise InputError('only what the user said can always apply; if they did, pass said_by="user"')
    record = await call.memory.remember(call.scope, text, key=key, source=said_by, always=always or None)
    return Remembered(id=record.id, text=record.text, key=record.key)


async def remember_for_user(
    call: McpCall, text: Text, key: Key = "", said_by: SaidBy = "assistant", always: Always = False
) -> Remembered:
    """Store a fact about the user that holds in all of their projects, such as how they like to work."""
    return await remember(replace(call, scope=call.user_scope or call.scope), text, key, said_by, always)


async def forget(call: McpCall, id: Annotated[str, Field(description="From a list, a search or remember.")]) -> Removed:
    """Delete a memory for good, with what was derived from it."""
    owner = (await call.memory.get(call.scope, id)).scope
    await call.memory.forget(owner if owner == call.user_scope else call.scope, id)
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
        passages.append(
            Passage(id=record.id, text=shown, key=record.key, score=hit.score, at=record.local_at, source=record.source)
        )
    return Passages(passages=passages)


OWN = (
    McpTool(get_briefing, read_only=True),
    McpTool(list_memories, read_only=True),
    McpTool(remember, idempotent=True),
    McpTool(forget, destructive=True, idempotent=True),
    McpTool(forget_about, destructive=True, idempotent=True),
)
FOR_USER = McpTool(
    remember_for_user,
    idempotent=True,
    instructions="Use remember for this project, and remember_for_user for the rest.",
)
"""Offered only if the server may write to the user's scope."""
PLAIN_SEARCH = McpTool(search_memories, read_only=True)
"""Offered unless a plugin brings a search of that name, as `active_memory` does."""
