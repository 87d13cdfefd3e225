"""A turn's events as server-sent events."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import aclosing
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.background import BackgroundTask

from dormio import Event, Reply, events
from dormio_server.call import Call
from dormio_server.settings import SHUTDOWN_SECONDS

Events = AsyncGenerator[Event, None]
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "minLength": 1, "maxLength": 256}}
TURN: dict[str, Any] = {"openapi_extra": {"parameters": [_KEY]}}
SSE: dict[str, Any] = TURN | {
    "response_class": EventSourceResponse,
    "response_model": None,
    "status_code": 200,
    "responses": {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
}


async def reply_of(call: Call, turn: Events) -> Reply:
    """Wait for the turn to end, and cancel it if the client leaves."""
    *_, last = await call.unless_left(_until(turn, lambda event: False))
    if isinstance(last, events.Error):
        raise last.error
    assert isinstance(last, events.Done)
    return last.reply


async def respond(call: Call, turn: Events, render: Callable[[Event], Iterable[dict[str, str]]]) -> EventSourceResponse:
    """Stream the turn, and cancel it if the client leaves. One that fails before it says anything gets a status."""
    early = await call.unless_left(_until(turn, lambda e: not isinstance(e, events.Recalled | events.Remembered)))
    if isinstance(early[-1], events.Error):
        await turn.aclose()
        raise early[-1].error
    return streamed(turn, render, early)


def streamed(
    turn: Events, render: Callable[[Event], Iterable[dict[str, str]]], early: Iterable[Event] = ()
) -> EventSourceResponse:
    """A response that begins at once. `early` are the events that were taken from the turn already."""

    async def body() -> AsyncIterator[dict[str, str]]:
        async with aclosing(turn):
            for event in early:
                for message in render(event):
                    yield message
            async for event in turn:
                for message in render(event):
                    yield message

    async def close() -> None:
        await turn.aclose()  # the body never starts if the client has gone already

    return EventSourceResponse(body(), background=BackgroundTask(close), shutdown_grace_period=SHUTDOWN_SECONDS - 1)


async def _until(turn: Events, is_last: Callable[[Event], bool]) -> list[Event]:
    seen = []
    async for event in turn:
        seen.append(event)
        if is_last(event):
            break
    return seen
