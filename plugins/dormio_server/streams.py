"""A turn's events as server-sent events."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import aclosing
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.background import BackgroundTask

from dormio import Event, Reply, events
from dormio_server.settings import SHUTDOWN_SECONDS

Events = AsyncGenerator[Event, None]
SSE: dict[str, Any] = {
    "response_class": EventSourceResponse,
    "response_model": None,
    "status_code": 200,
    "responses": {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
}


async def reply_of(turn: Events) -> Reply:
    async with aclosing(turn):
        *_, last = [event async for event in turn]
    if isinstance(last, events.Error):
        raise last.error
    assert isinstance(last, events.Done)
    return last.reply


async def respond(turn: Events, render: Callable[[Event], Iterable[dict[str, str]]]) -> EventSourceResponse:
    """Stream the turn, and cancel it if the client leaves. One that fails before it says anything gets a status."""
    early = []
    async for event in turn:
        if isinstance(event, events.Error):
            await turn.aclose()
            raise event.error
        early.append(event)
        if not isinstance(event, events.Recalled | events.Remembered):
            break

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
