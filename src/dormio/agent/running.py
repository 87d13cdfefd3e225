"""Around the graph: a turn's own task, its place in the conversation, and the event that ends it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from dormio.agent import pauses, steps, transcript
from dormio.agent.graph import run_graph
from dormio.agent.retries import Retries
from dormio.agent.state import TurnState
from dormio.contracts.protocols import Step
from dormio.contracts.records import stable_id
from dormio.contracts.tools import ToolResult
from dormio.errors import ConflictError, DormioError, ErasedError, StoreError, describe
from dormio.events import Done, Error, Event, Reply, Text, Usage
from dormio.hosting.runtime import Runtime
from dormio.hosting.snapshots import within
from dormio.hosting.state import State

CANCELLED = "the turn was cancelled"
OVERTAKEN = "the turn stalled, and another took its place in the conversation; send it again"
NOT_RUN = ToolResult("Error: the turn was stopped first; this call did not run.", "rejected")


class Turns:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._conversations = State(runtime, "conversations")
        self._retries = Retries(runtime)
        self._running: dict[str, TurnState] = {}

    def stop(self, scope: str, conversation: str) -> bool:
        running = [s for s in self._running.values() if (s.turn.scope, s.turn.conversation) == (scope, conversation)]
        for state in running:
            state.cancellation.request(DormioError(CANCELLED))
        return bool(running)

    async def stream(self, state: TurnState) -> AsyncGenerator[Event, None]:
        queue: asyncio.Queue[Event] = asyncio.Queue()
        state.cancellation.task = self._runtime.background.spawn(self._run(state, queue.put_nowait))
        ended = False
        try:
            while not ended:
                event = await queue.get()
                ended = isinstance(event, Done | Error)
                yield event
        finally:
            if not ended:
                state.cancellation.request(DormioError(CANCELLED))

    async def _run(self, state: TurnState, send: Callable[[Event], None]) -> None:
        runtime, turn, spent = self._runtime, state.turn, list[Usage]()

        def count(event: Event) -> None:
            if isinstance(event, Usage):
                spent.append(event)

        turn.listeners += (runtime.observers.emit, send, count)
        async with AsyncExitStack() as held:
            self._running[run := turn.run] = state
            try:
                await self._take_place(state, held)
                with state.cancellation.deferred():
                    earlier = await self._retries.begin(state)
                if earlier:
                    _replay(state, earlier, send)
                    return
                turn.now = runtime.clock()
                with within(state.snapshot):
                    if zone := turn.timezone or await turn.memory.timezone(turn.scope):
                        turn.now = turn.now.astimezone(zone)
                await runtime.middleware.step(
                    Step("run", "run", turn.scope, turn.now, turn), partial(self._walk, state)
                )
                await self._retries.end(state, reply := _reply(state, spent))
            except BaseException as error:
                cause = error if isinstance(error, Exception) else state.cancellation.reason or DormioError(CANCELLED)
                turn.emit(Error(describe(cause), cause))
                if cause is not error:
                    raise
            else:
                turn.emit(Done(reply))
            finally:
                del self._running[run]
            # The conversation stays locked until its slow work is stored, so that any replica's next turn sees it.
            if not state.cancellation.reason:
                await runtime.background.settle(turn.scope)

    async def _take_place(self, state: TurnState, held: AsyncExitStack) -> None:
        runtime, turn, cancellation = self._runtime, state.turn, state.cancellation

        async def on_lapse(regained: bool) -> None:
            if not regained or await transcript.is_overtaken(runtime, state):
                cancellation.overtaken = True
                cancellation.request(ConflictError(OVERTAKEN))

        runtime.models.require(turn.scope)
        runtime.background.allow_flush_within()
        # Read at once, so that a turn still waiting for its place when the scope is erased goes too.
        heads = runtime.background.spawn(runtime.store.heads(turn.scope.lineage))
        lock = self._conversations.lock(turn.scope, stable_id(turn.conversation), on_lapse=on_lapse)
        cancellation.lease = await held.enter_async_context(lock)
        await held.enter_async_context(runtime.fences.around(turn.scope, heads))
        await runtime.background.settle(turn.scope)

    async def _walk(self, state: TurnState) -> None:
        runtime = self._runtime
        try:
            try:
                await run_graph(runtime, state)
            finally:
                state.cancellation.task = None  # what follows is short, and is worth finishing
        except (Exception, asyncio.CancelledError):
            state.announce_revision(None)
            with suppress(ErasedError, StoreError):
                await self._wind_up(state)
            raise
        for preparer in runtime.registry["preparers"]:
            if hasattr(preparer, "finish"):
                await preparer.finish(state.turn)

    async def _wind_up(self, state: TurnState) -> None:
        """The user's words outlast a failure, and the conversation says which calls did not run."""
        runtime = self._runtime
        await transcript.keep_question(runtime, state)
        for call in [call for call in state.calls if not (call.pause or call.started)]:
            await transcript.keep_result(runtime, state, call, NOT_RUN)
        if not state.cancellation.overtaken:
            await pauses.save(runtime, state)
            await self._retries.fail(state)
        await steps.remember(runtime, state)


def _replay(state: TurnState, reply: Reply, send: Callable[[Event], None]) -> None:
    """Observers are not told, since nothing happens."""
    if reply.text:
        send(Text(reply.text, scope=state.turn.scope, run=reply.run))
    send(Done(reply, scope=state.turn.scope, run=reply.run))


def _reply(state: TurnState, spent: Sequence[Usage]) -> Reply:
    turn = state.turn
    return Reply(
        state.text,
        "paused" if state.waiting else "done",
        turn.conversation,
        turn.run,
        state.waiting,
        state.stopped,
        tuple(turn.hits),
        tuple(turn.findings),
        sum(usage.input_tokens for usage in spent),
        sum(usage.output_tokens for usage in spent),
    )
