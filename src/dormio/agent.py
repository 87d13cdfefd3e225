"""The `Agent` facade."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from datetime import datetime
from functools import partial
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver

from dormio import actions
from dormio.background import log
from dormio.config import Settings, load
from dormio.errors import ConfigError, DormioError, ErasedError, InputError, PauseError, StoreError, describe, suggest
from dormio.events import Answered, Done, Error, Event, Pause, Reply, Text, Usage
from dormio.graph import graph
from dormio.limits import clean_json, clean_name, clean_text
from dormio.memory import Memory
from dormio.protocols import Step
from dormio.records import stable_id, utcnow
from dormio.scope import Scope
from dormio.state import State
from dormio.steps import Steps, strategy_for
from dormio.tools import ToolCall, ToolResult, is_open_to
from dormio.turn import Persona, Turn

Events = AsyncGenerator[Event, None]
NO_APPROVER = 'pauses need the plugin "approval", which is disabled'
WITHDRAWN = ToolResult("Error: the user moved on without approving this call; it did not run.", "rejected")


class Agent:
    """A chat model with tools and a memory, for any number of tenants. Use it with `async with`."""

    def __init__(
        self,
        model: object = None,
        *,
        tools: Sequence[object] = (),
        plugins: Sequence[object] = (),
        store: object = None,
        config: Settings | Mapping[str, Any] | None = None,
        embedder: object = None,
        checkpointer: BaseCheckpointSaver[Any] | None = None,
        clock: Callable[[], datetime] = utcnow,
    ) -> None:
        tables = None if checkpointer is None else {"approval": {"checkpointer": checkpointer}}
        settings = load(config, model=model, store=store, embedder=embedder, plugins=tables)
        self.memory = Memory(settings, plugins, tools, clock)
        self._runtime = self.memory._runtime
        self._conversations = State(self._runtime, "conversations")
        for each in (settings, *map(settings.for_scope, settings.tenants)):
            strategy_for(self._runtime, each.context)
            if (each.interrupt_before_tools or tables) and not self._runtime.approver:
                raise ConfigError(NO_APPROVER)
            # A name that matches nothing may be an MCP tool, known only later; a near miss would skip an approval.
            for name in set(each.interrupt_before_tools) - set(known := self.memory.registry.tools):
                if hint := suggest(name, known, cutoff=0.8):
                    raise ConfigError(f'interrupt_before_tools names "{name}", which is no tool{hint}')
        for name in settings.plugins.keys() - self.memory.registry.plugins.keys() - set(settings.disable):
            log.warning('[plugins.%s] has no effect until "enable" names that plugin', name)

    async def __aenter__(self) -> Self:
        self._runtime.model(None)  # a missing package or key shows now, not at the first turn
        await self.memory.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.memory.__aexit__(*error)

    async def run(
        self,
        text: str,
        *,
        scope: Scope | str,
        conversation: str = "default",
        role: str | None = None,
        persona: Persona | None = None,
    ) -> Reply:
        """One turn. `role` is the caller's, and decides which tools are on offer."""
        return await _drain(self.stream(text, scope=scope, conversation=conversation, role=role, persona=persona))

    def stream(
        self,
        text: str,
        *,
        scope: Scope | str,
        conversation: str = "default",
        role: str | None = None,
        persona: Persona | None = None,
        raw: bool = False,
    ) -> Events:
        """One turn as events, ending in `Done` or `Error`. Closing the stream cancels the turn."""
        text, conversation = clean_text(text, "a message"), clean_name(conversation, "a conversation id")
        if not text.strip() or not conversation:
            raise InputError("a turn needs a message and a conversation id that are not empty")
        steps = self._steps(Scope(scope), conversation, text, raw)
        steps.turn.role, steps.turn.persona = role, persona
        return self._events(steps, partial(self._withdraw, steps.turn))

    async def stream_text(self, text: str, *, scope: Scope | str, **options: Any) -> AsyncGenerator[str, None]:
        """The reply as it is written. It takes the options of `run`, and raises like it."""
        async with aclosing(self.stream(text, scope=scope, **options)) as events:
            async for event in events:
                if isinstance(event, Text):
                    yield event.text
                elif isinstance(event, Error):
                    raise event.error

    async def resume(
        self, token: str, answer: str, *, scope: Scope | str, args: dict[str, Any] | None = None, result: Any = None
    ) -> Reply:
        """Answer a pause: `approve`, `reject` (`result` may say why), `edit` with `args`, or `provide_result`."""
        return await _drain(self.stream_resume(token, answer, scope=scope, args=args, result=result))

    async def stream_resume(
        self,
        token: str,
        answer: str,
        *,
        scope: Scope | str,
        args: dict[str, Any] | None = None,
        result: Any = None,
        raw: bool = False,
    ) -> Events:
        """`resume` as events."""
        if not (approver := self._runtime.approver):
            raise PauseError(NO_APPROVER)
        scope, args, result = Scope(scope), clean_json(args, "args"), clean_json(result, "the result")
        steps = self._steps(scope, await approver.conversation(scope, token), "", raw)

        async def claim() -> None:
            call_id, saved = await approver.claim(scope, token, answer, args, result)
            steps.restore(saved)
            [call] = (call for call in steps.calls if call.id == call_id)
            call.take(answer, args, result)
            await steps.save()
            self._runtime.emit(Answered(call.name, call.id, answer, scope=scope, run=steps.turn.run))

        async with aclosing(self._events(steps, claim)) as events:
            async for event in events:
                yield event

    async def pauses(self, scope: Scope | str, conversation: str = "default") -> tuple[Pause, ...]:
        """What this conversation is waiting for, as after a restart."""
        approver = self._runtime.approver
        return tuple(await approver.waiting(Scope(scope), conversation)) if approver else ()

    async def validate_action(
        self, action: str, args: Mapping[str, Any] | None = None, *, scope: Scope | str, role: str | None = None
    ) -> bool:
        """Whether every guard would allow this call, and the role may make it."""
        given = dict(args or {})
        if tool := self.memory.registry.tools.get(action):
            if not is_open_to(tool, role):
                return False
            with suppress(InputError):
                given = tool.check(given)
        return not await actions.denial(self._runtime, ToolCall(action, given, Scope(scope), self.memory, role=role))

    def _steps(self, scope: Scope, conversation: str, text: str, raw: bool) -> Steps:
        settings = self.memory.settings.for_scope(scope)
        turn = Turn(scope, conversation, uuid.uuid4().hex[:16], text, self._runtime.clock(), settings, self.memory)
        return Steps(self._runtime, turn, raw)

    async def _withdraw(self, turn: Turn) -> None:
        """A new message rejects whatever the conversation was waiting for."""
        if (approver := self._runtime.approver) and (saved := await approver.withdraw(turn.scope, turn.conversation)):
            paused = self._steps(turn.scope, turn.conversation, "", False)
            paused.restore(saved)
            paused.turn.listeners = turn.listeners
            for call in list(paused.calls):
                await paused.finish(call, WITHDRAWN)

    async def _events(self, steps: Steps, begin: Callable[[], Awaitable[None]]) -> Events:
        queue: asyncio.Queue[Event] = asyncio.Queue()
        task = self._runtime.background.spawn(self._turn(steps, begin, queue.put_nowait))
        ended = False
        try:
            while not ended:
                event = await queue.get()
                ended = isinstance(event, Done | Error)
                yield event
        finally:
            if not ended:
                task.cancel()

    async def _turn(self, steps: Steps, begin: Callable[[], Awaitable[None]], send: Callable[[Event], None]) -> None:
        runtime, turn, spent = self._runtime, steps.turn, list[Usage]()

        def count(event: Event) -> None:
            if isinstance(event, Usage):
                spent.append(event)

        async def walk() -> None:
            try:
                await graph().ainvoke(
                    {"next": ""}, {"recursion_limit": 4 * turn.settings.max_steps + 10}, context=steps
                )
            except (Exception, asyncio.CancelledError):
                steps.announce_revision(None)
                with suppress(ErasedError, StoreError):  # the user's words outlast a failure
                    await steps.keep_question()
                    await steps.remember()
                raise

        turn.listeners += (runtime.emit, send, count)
        async with AsyncExitStack() as held:
            try:
                runtime.require_model(turn.scope)
                runtime.background.enclose()
                # Read at once, so that a turn still waiting for its place when the scope is erased goes too.
                heads = runtime.background.spawn(runtime.store.heads(turn.scope.lineage))
                await held.enter_async_context(self._conversations.lock(turn.scope, stable_id(turn.conversation)))
                await held.enter_async_context(runtime.fence(turn.scope, heads))
                await runtime.background.settle(turn.scope)
                await begin()
                turn.now = runtime.clock()
                await runtime.step(Step("run", "run", turn.scope, turn.now, turn), walk)
            except BaseException as error:
                cause = error if isinstance(error, Exception) else DormioError("the turn was cancelled")
                turn.emit(Error(describe(cause), cause))
                if cause is not error:
                    raise
            else:
                turn.emit(Done(_reply(steps, spent)))
            # The conversation stays locked until its slow work is stored, so that any replica's next turn sees it.
            await runtime.background.settle(turn.scope)


def _reply(steps: Steps, spent: Sequence[Usage]) -> Reply:
    turn = steps.turn
    return Reply(
        steps.text,
        "paused" if steps.waiting else "done",
        turn.conversation,
        turn.run,
        steps.waiting,
        steps.stopped,
        tuple(turn.hits),
        tuple(turn.findings),
        sum(usage.input_tokens for usage in spent),
        sum(usage.output_tokens for usage in spent),
    )


async def _drain(events: Events) -> Reply:
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Error):
                raise event.error
            if isinstance(event, Done):
                return event.reply
    raise AssertionError("a turn ends in Done or Error")
