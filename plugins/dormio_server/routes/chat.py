"""Turns, pauses and past conversations."""

import json
import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from sse_starlette import EventSourceResponse

from dormio import Event, InputError, NotFoundError, Pause, Query, Record, Reply, events, stable_id
from dormio.text.images import MAX_IMAGES, image_part, with_notes
from dormio_server.call import Admitted, Call
from dormio_server.failures import refusal_for
from dormio_server.paging import Body, Page, Paged
from dormio_server.streams import SSE, TURN, Events, reply_of, respond

router = APIRouter(tags=["chat"])

NO_MODEL = "No chat model is set, so this is not a model's answer. Your message is stored."
_SCAN = 1000


class Message(Body):
    message: str = ""
    """It may be empty only beside images."""
    images: list[str] = Field(default=[], max_length=MAX_IMAGES)
    """Each is a URL, or a data URL. Memory keeps only a note of it."""
    conversation: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    """`default` when left out."""


class Answer(Body):
    token: str
    answer: Literal["approve", "reject", "edit", "provide_result"]
    args: dict[str, Any] | None = None
    result: Any = None


class Chat(BaseModel):
    id: str
    title: str
    updated_at: datetime


@router.post("/chat", **TURN)
async def chat(call: Admitted, body: Message) -> Reply:
    """One turn."""
    return await reply_of(call, _turn(call, body))


@router.post("/stream", **SSE)
async def stream(call: Admitted, body: Message) -> EventSourceResponse:
    """One turn as `text` events, then `done` or `error`."""
    kinds = (events.Text, events.Done, events.Error)
    return await respond(call, _turn(call, body), lambda event: _typed(event) if isinstance(event, kinds) else ())


@router.post("/stream/typed", **SSE)
async def stream_typed(call: Admitted, body: Message) -> EventSourceResponse:
    """One turn as all of its events."""
    return await respond(call, _turn(call, body), _typed)


@router.post("/resume", **TURN)
async def resume(call: Admitted, body: Answer) -> Reply:
    """Answer a pause."""
    return await reply_of(call, _resumed(call, body))


@router.post("/resume/typed", **SSE)
async def resume_typed(call: Admitted, body: Answer) -> EventSourceResponse:
    """Answer a pause, and stream the rest of the turn."""
    return await respond(call, _resumed(call, body), _typed)


@router.get("/chats")
async def list_chats(call: Admitted, window: Paged) -> Page[Chat]:
    """This scope's conversations, the latest first."""
    asked = Query(kinds=("message",), sources=("user",))
    latest: dict[str, datetime] = {}
    scan = asked.replace(order="-at", limit=_SCAN)
    while len(latest) < window.reach and (found := await call.memory.find(call.scope, scan, inherited=False)):
        for record in found:
            if record.conversation:
                latest.setdefault(record.conversation, record.at)
        scan = scan.replace(offset=scan.offset + _SCAN)
    page, chats = window.of(list(latest)), []
    for id in page.items:
        for first in await call.memory.find(call.scope, asked.replace(conversation=id, limit=1), inherited=False):
            chats.append(Chat(id=id, title=" ".join(first.text[:200].split())[:80], updated_at=latest[id]))
    return Page(items=chats, next=page.next)


@router.get("/chats/{conversation:path}/messages")
async def list_messages(call: Admitted, conversation: str, window: Paged, newest_first: bool = False) -> Page[Record]:
    """One conversation's messages. A message's `source` is its role."""
    query = Query(kinds=("message",), conversation=conversation, order="-position" if newest_first else "position")
    found = await call.memory.find(
        call.scope, query.replace(offset=window.offset, limit=window.limit + 1), inherited=False
    )
    if not found and not window.offset:
        raise NotFoundError("no conversation has that id")
    return window.fetched(found)


@router.get("/chats/{conversation:path}/pauses")
async def list_pauses(call: Admitted, conversation: str, window: Paged) -> Page[Pause]:
    """What the conversation is waiting for."""
    return window.of(await call.agent.pauses(call.scope, conversation))


def _turn(call: Call, body: Message) -> Events:
    conversation = body.conversation or "default"
    if not (body.message or body.images):
        raise InputError("a turn needs a message or an image")
    if call.host.model(call.scope) is None:
        return _without_model(call, with_notes(body.message, list(map(image_part, body.images))), conversation)
    return call.agent.stream(
        body.message,
        scope=call.scope,
        conversation=conversation,
        role=call.role,
        idempotency_key=call.idempotency_key,
        images=body.images,
    )


def _resumed(call: Call, body: Answer) -> Events:
    return call.agent.stream_resume(
        body.token,
        body.answer,
        scope=call.scope,
        args=body.args,
        result=body.result,
        idempotency_key=call.idempotency_key,
    )


async def _without_model(call: Call, text: str, conversation: str) -> Events:
    """Store the message, and answer with what it recalls."""
    scope, run = call.scope, uuid.uuid4().hex[:16]
    hits = (await call.memory.briefing(scope, text)).best()
    message = {"role": "user", "content": text, "id": call.idempotency_key and stable_id(call.idempotency_key)}
    stored = await call.memory.add_messages(scope, [message], conversation=conversation)
    facts = tuple(record for record in stored.added if record.kind != "message")
    is_related = any(hit.is_relevant for hit in hits)
    hits = hits if is_related or not facts else ()  # someone who tells has not asked what is known
    lines = [_recalled_line(hit.record) for hit in hits]
    heading = "It recalls:" if is_related else "It recalls nothing related. Known about you:"
    answer = "\n".join([f"{NO_MODEL} {heading}\n", *lines]) if hits else f"{NO_MODEL} It recalls nothing related."
    yield events.Recalled(hits, scope=scope, run=run)
    yield events.Text(answer, scope=scope, run=run)
    if facts:
        yield events.Remembered("rules", facts, scope=scope, run=run)
    yield events.Done(Reply(answer, "done", conversation, run, stopped="no_model", recalled=hits), scope=scope, run=run)


def _recalled_line(record: Record) -> str:
    who = f", {record.speaker}" if record.speaker else ""
    return " ".join(f"- {record.local_at:%Y-%m-%d}{who}: {record.text[:300]}".split())


def _typed(event: Event) -> Iterator[dict[str, str]]:
    if isinstance(event, events.Error):
        fields = {"scope": event.scope, "run": event.run, "error": refusal_for(event.error).problem.model_dump()}
    else:
        fields = to_jsonable_python(event, fallback=str)
    yield {"event": event.type, "data": json.dumps({"type": event.type, **fields})}
