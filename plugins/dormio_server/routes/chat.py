"""Turns, pauses and past conversations."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python
from sse_starlette import EventSourceResponse

from dormio import Event, InputError, NotFoundError, Pause, Query, Record, Reply, events
from dormio.text.images import MAX_IMAGES, image_part, with_notes
from dormio_server import detached, outcomes
from dormio_server.call import Admitted, Call
from dormio_server.failures import refusal_for
from dormio_server.no_model import without_model
from dormio_server.outcomes import Outcome
from dormio_server.paging import Body, Page, Paged
from dormio_server.streams import SSE, TURN, Events, reply_of, respond, streamed

router = APIRouter(tags=["chat"])

_SCAN = 1000
Conversation = Annotated[str, Field(min_length=1, max_length=256)]


class Message(Body):
    message: str = ""
    """It may be empty only beside images."""
    images: list[str] = Field(default=[], max_length=MAX_IMAGES)
    """Each is a URL, or a data URL. Memory keeps only a note of it."""
    conversation: Conversation | None = None
    """`default` when left out."""
    timezone: str | None = Field(default=None, examples=["Europe/Oslo"])
    """Where the user's device is. The prompt's clock, and a reminder that the message asks for, are in this zone."""


class Answer(Body):
    token: str
    answer: Literal["approve", "reject", "edit", "provide_result"]
    args: dict[str, Any] | None = None
    result: Any = None


class DetachableMessage(Message):
    detach: bool = False
    """The turn goes on if the client leaves, until `/stop`, and its outcome is kept."""


class DetachableAnswer(Answer):
    detach: bool = False
    conversation: Conversation = "default"
    """The pause's conversation, which `detach` needs."""


class Stop(Body):
    conversation: Conversation = "default"


class Activity(BaseModel):
    running: bool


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
async def stream_typed(call: Admitted, body: DetachableMessage) -> EventSourceResponse:
    """One turn as all of its events."""
    return await _all_events(call, body, _turn(call, body))


@router.post("/resume", **TURN)
async def resume(call: Admitted, body: Answer) -> Reply:
    """Answer a pause."""
    return await reply_of(call, _resumed(call, body))


@router.post("/resume/typed", **SSE)
async def resume_typed(call: Admitted, body: DetachableAnswer) -> EventSourceResponse:
    """Answer a pause, and stream the rest of the turn."""
    return await _all_events(call, body, _resumed(call, body))


@router.post("/stop")
async def stop_turn(call: Admitted, body: Stop) -> Activity:
    """Stop the conversation's detached turn, on whichever replica. `running` says whether there was one."""
    return Activity(running=await detached.stop(call, body.conversation))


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


@router.get("/chats/{conversation:path}/activity")
async def get_activity(call: Admitted, conversation: str) -> Activity:
    """Whether a detached turn is running in the conversation."""
    return Activity(running=await detached.is_running(call, conversation))


@router.get("/chats/{conversation:path}/outcomes")
async def list_outcomes(call: Admitted, conversation: str, window: Paged) -> Page[Outcome]:
    """What the conversation's detached turns recalled and learned, and how each ended, the latest first."""
    found = await outcomes.recent(call, conversation, before=window.cursor, limit=window.limit + 1)
    return window.fetched(found, lambda outcome: outcome.id)


async def _all_events(call: Call, body: DetachableMessage | DetachableAnswer, turn: Events) -> EventSourceResponse:
    if body.detach:
        return streamed(await detached.detach(call, body.conversation or "default", turn), _typed)
    return await respond(call, turn, _typed)


def _turn(call: Call, body: Message) -> Events:
    conversation = body.conversation or "default"
    if not (body.message or body.images):
        raise InputError("a turn needs a message or an image")
    if call.host.model(call.scope) is None:
        text = with_notes(body.message, list(map(image_part, body.images)))
        return without_model(call, text, conversation, body.timezone)
    return call.agent.stream(
        body.message,
        scope=call.scope,
        conversation=conversation,
        role=call.role,
        idempotency_key=call.idempotency_key,
        images=body.images,
        timezone=body.timezone,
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


def _typed(event: Event) -> Iterator[dict[str, str]]:
    if isinstance(event, events.Error):
        refusal = refusal_for(event.error)
        fields: dict[str, Any] = {"scope": event.scope, "run": event.run, "error": refusal.problem.model_dump()}
        fields |= {"retry_after": refusal.retry_after} if refusal.retry_after else {}
    else:
        fields = to_jsonable_python(event, fallback=str)
    yield {"event": event.type, "data": json.dumps({"type": event.type, **fields})}
