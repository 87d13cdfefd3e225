"""Turns that go on when their client leaves. Any replica can tell that one is running, and stop it."""

import asyncio
from contextlib import AsyncExitStack, aclosing, suppress

from dormio import ConflictError, Event, StoreError, events, stable_id
from dormio.errors import describe
from dormio_server import outcomes
from dormio_server.call import Call
from dormio_server.streams import Events

BUSY = "a reply is still being written in this conversation; wait for it, or stop it"
POLL_SECONDS = 0.5
STOP_KEPT_SECONDS = 3600

# Not the host's background work: a tool may wait for all of that, and these wait for the tool.
_tasks: set[asyncio.Task[None]] = set()


async def detach(call: Call, conversation: str, turn: Events) -> Events:
    """Begin the turn, and give its events. From the moment that this returns, `stop` reaches it."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    _tasks.add(task := asyncio.create_task(_run(call, conversation, turn, queue)))
    task.add_done_callback(_tasks.discard)
    if isinstance(first := await queue.get(), events.Error):
        raise first.error

    async def sent() -> Events:
        while event := await queue.get():
            yield event

    return sent()


async def is_running(call: Call, conversation: str) -> bool:
    return await call.host.state.get(call.scope, _key("running", conversation)) is not None


async def stop(call: Call, conversation: str) -> bool:
    """Whether there was a turn to stop."""
    if is_detached := await is_running(call, conversation):
        await call.host.state.put(call.scope, _key("stop", conversation), True, ttl=STOP_KEPT_SECONDS, content=False)
    return await call.agent.stop(call.scope, conversation) or is_detached


async def _run(call: Call, conversation: str, turn: Events, queue: asyncio.Queue[Event | None]) -> None:
    """The queue gets None when the turn has begun, and again at the end. Its last event waits until all is stored."""
    seen: list[Event] = []
    try:
        async with AsyncExitStack() as held:
            try:
                await held.enter_async_context(call.host.state.lock(call.scope, _key("running", conversation), wait=0))
            except ConflictError:
                raise ConflictError(BUSY) from None
            await call.host.state.delete(call.scope, _key("stop", conversation))
            before = last.id if (last := await outcomes.last_question(call, conversation)) else None
            held.callback(asyncio.create_task(_obey_stop(call, conversation)).cancel)
            queue.put_nowait(None)
            async for event in await held.enter_async_context(aclosing(turn)):
                seen.append(event)
                if not isinstance(event, events.Done | events.Error):
                    queue.put_nowait(event)
            # Closing the agent waits for this. If it fails, that is logged, and the turn still ended as it did.
            await asyncio.wait([call.host.spawn(_keep_outcome(call, conversation, seen, before))])
    except Exception as error:
        seen.append(events.Error(describe(error), error, scope=call.scope))
    queue.put_nowait(seen[-1])
    queue.put_nowait(None)


async def _keep_outcome(call: Call, conversation: str, seen: list[Event], before: str | None) -> None:
    await outcomes.keep(call, conversation, seen, before, was_stopped=await _is_told_to_stop(call, conversation))


async def _obey_stop(call: Call, conversation: str) -> None:
    """The request to stop may have gone to another replica."""
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(StoreError):
            if await _is_told_to_stop(call, conversation):
                await call.agent.stop(call.scope, conversation)


async def _is_told_to_stop(call: Call, conversation: str) -> bool:
    return await call.host.state.get(call.scope, _key("stop", conversation)) is not None


def _key(what: str, conversation: str) -> str:
    return f"{what}/{stable_id(conversation)}"
