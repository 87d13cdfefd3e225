"""Around the graph: a turn's own task, its place in the conversation, and the event that ends it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from dormio.agent import pauses, steps, transcript
from dormio.agent.graph import run_graph
from dormio.agent.state import TurnState
from dormio.contracts.protocols import Step
from dormio.contracts.records import stable_id
from dormio.errors import DormioError, ErasedError, StoreError, describe
from dormio.events import Done, Error, Event, Reply, Usage
from dormio.hosting.runtime import Runtime
from dormio.hosting.state import State


class Turns:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._conversations = State(runtime, "conversations")

    async def stream(self, state: TurnState) -> AsyncGenerator[Event, None]:
        queue: asyncio.Queue[Event] = asyncio.Queue()
        task = self._runtime.background.spawn(self._run(state, queue.put_nowait))
        ended = False
        try:
            while not ended:
                event = await queue.get()
                ended = isinstance(event, Done | Error)
                yield event
        finally:
            if not ended:
                task.cancel()

    async def _run(self, state: TurnState, send: Callable[[Event], None]) -> None:
        runtime, turn, spent = self._runtime, state.turn, list[Usage]()

        def count(event: Event) -> None:
            if isinstance(event, Usage):
                spent.append(event)

        turn.listeners += (runtime.observers.emit, send, count)
        async with AsyncExitStack() as held:
            try:
                runtime.models.require(turn.scope)
                runtime.background.allow_flush_within()
                # Read at once, so that a turn still waiting for its place when the scope is erased goes too.
                heads = runtime.background.spawn(runtime.store.heads(turn.scope.lineage))
                await held.enter_async_context(self._conversations.lock(turn.scope, stable_id(turn.conversation)))
                await held.enter_async_context(runtime.fences.around(turn.scope, heads))
                await runtime.background.settle(turn.scope)
                await pauses.settle_earlier(runtime, state)
                turn.now = runtime.clock()
                await runtime.middleware.step(
                    Step("run", "run", turn.scope, turn.now, turn), partial(self._walk, state)
                )
            except BaseException as error:
                cause = error if isinstance(error, Exception) else DormioError("the turn was cancelled")
                turn.emit(Error(describe(cause), cause))
                if cause is not error:
                    raise
            else:
                turn.emit(Done(_reply(state, spent)))
            # The conversation stays locked until its slow work is stored, so that any replica's next turn sees it.
            await runtime.background.settle(turn.scope)

    async def _walk(self, state: TurnState) -> None:
        runtime = self._runtime
        try:
            await run_graph(runtime, state)
        except (Exception, asyncio.CancelledError):
            state.announce_revision(None)
            with suppress(ErasedError, StoreError):  # the user's words outlast a failure
                await transcript.keep_question(runtime, state.turn)
                await steps.remember(runtime, state)
            raise
        for preparer in runtime.registry["preparers"]:
            if hasattr(preparer, "finish"):
                await preparer.finish(state.turn)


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
