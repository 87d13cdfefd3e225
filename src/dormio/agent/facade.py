"""The `Agent` facade."""

from __future__ import annotations

import uuid
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver

from dormio.agent.pauses import approver_of, waiting
from dormio.agent.running import Turns
from dormio.agent.state import Answer, TurnState
from dormio.agent.steps import strategy_for
from dormio.agent.tool_calls import denial
from dormio.contracts.limits import clean_json, clean_name, clean_text
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings, load
from dormio.contracts.times import utcnow, zone_named
from dormio.contracts.tools import ToolCall, is_open_to
from dormio.contracts.turn import Persona, Turn
from dormio.errors import ConfigError, InputError, PauseError, suggest
from dormio.events import Done, Error, Event, Pause, Reply, Text
from dormio.hosting.failures import log
from dormio.memory.facade import Memory
from dormio.text.images import MAX_IMAGES, Image, image_part, with_notes

Events = AsyncGenerator[Event, None]
NO_APPROVER = 'pauses need the plugin "approval", which is disabled'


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
        self._turns = Turns(self._runtime)
        for each in (settings, *map(settings.for_scope, settings.tenants)):
            strategy_for(self._runtime, each.context)
            if (each.interrupt_before_tools or tables) and not approver_of(self._runtime):
                raise ConfigError(NO_APPROVER)
            # A name that matches nothing may be an MCP tool, known only later; a near miss would skip an approval.
            for name in set(each.interrupt_before_tools) - set(known := self.memory.registry.tools):
                if hint := suggest(name, known, cutoff=0.8):
                    raise ConfigError(f'interrupt_before_tools names "{name}", which is no tool{hint}')
        for name in settings.plugins.keys() - self.memory.registry.plugins.keys() - set(settings.disable):
            log.warning('[plugins.%s] has no effect until "enable" names that plugin', name)

    async def __aenter__(self) -> Self:
        self._runtime.models.get(None)  # a missing package or key shows now, not at the first turn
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
        notes: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        images: Sequence[Image] = (),
        remember: bool = True,
        timezone: str | None = None,
    ) -> Reply:
        """One turn. `role` is the caller's, and decides which tools are on offer; plugins read `notes` in the turn.

        Sent again with the same `idempotency_key` within a day, it repeats no action and gives the same reply.
        The model sees `images`, and memory keeps only a note of each. `remember=False` learns nothing from the turn.
        `timezone` is where the user is, such as "Europe/Oslo", if their device says so.
        """
        turn = self.stream(
            text,
            scope=scope,
            conversation=conversation,
            role=role,
            persona=persona,
            notes=notes,
            idempotency_key=idempotency_key,
            images=images,
            remember=remember,
            timezone=timezone,
        )
        return await _drain(turn)

    def stream(
        self,
        text: str,
        *,
        scope: Scope | str,
        conversation: str = "default",
        role: str | None = None,
        persona: Persona | None = None,
        raw: bool = False,
        notes: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        images: Sequence[Image] = (),
        remember: bool = True,
        timezone: str | None = None,
    ) -> Events:
        """One turn as events, ending in `Done` or `Error`. Closing the stream cancels the turn."""
        text, conversation = clean_text(text, "a message"), clean_name(conversation, "a conversation id")
        if not isinstance(images, list | tuple) or len(images) > MAX_IMAGES:
            raise InputError(f"images are a list of at most {MAX_IMAGES}")
        text = with_notes(text, images)
        if not text.strip() or not conversation:
            raise InputError("a turn needs a message and a conversation id that are not empty")
        turn = self._new_turn(Scope(scope), conversation, text, notes)
        turn.role, turn.persona = role, persona
        turn.timezone = None if timezone is None else zone_named(timezone)
        turn.attachments |= {"": list(map(image_part, images))} if images else {}
        if not remember:
            turn.settings = turn.settings.model_copy(update={"auto_remember": False})
        return self._turns.stream(TurnState(turn, raw, key=_key(idempotency_key)))

    async def stream_text(self, text: str, *, scope: Scope | str, **options: Any) -> AsyncGenerator[str, None]:
        """The reply as it is written. It takes the options of `run`, and raises like it."""
        async with aclosing(self.stream(text, scope=scope, **options)) as events:
            async for event in events:
                if isinstance(event, Text):
                    yield event.text
                elif isinstance(event, Error):
                    raise event.error

    async def resume(
        self,
        token: str,
        answer: str,
        *,
        scope: Scope | str,
        args: dict[str, Any] | None = None,
        result: Any = None,
        idempotency_key: str | None = None,
    ) -> Reply:
        """Answer a pause: `approve`, `reject` (`result` may say why), `edit` with `args`, or `provide_result`."""
        turn = self.stream_resume(token, answer, scope=scope, args=args, result=result, idempotency_key=idempotency_key)
        return await _drain(turn)

    async def stream_resume(
        self,
        token: str,
        answer: str,
        *,
        scope: Scope | str,
        args: dict[str, Any] | None = None,
        result: Any = None,
        raw: bool = False,
        notes: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Events:
        """`resume` as events."""
        if not (approver := approver_of(self._runtime)):
            raise PauseError(NO_APPROVER)
        scope, args, result = Scope(scope), clean_json(args, "args"), clean_json(result, "the result")
        turn = self._new_turn(scope, await approver.conversation(scope, token), "", notes)
        state = TurnState(turn, raw, Answer(token, answer, args, result), _key(idempotency_key))
        async with aclosing(self._turns.stream(state)) as events:
            async for event in events:
                yield event

    async def stop(self, scope: Scope | str, conversation: str = "default") -> bool:
        """Cancel this agent's turns in the conversation, and say whether it had any. Their streams end in `Error`."""
        return self._turns.stop(Scope(scope), conversation)

    async def pauses(self, scope: Scope | str, conversation: str = "default") -> tuple[Pause, ...]:
        """What this conversation is waiting for, as after a restart."""
        return await waiting(self._runtime, Scope(scope), conversation)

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
        return not await denial(self._runtime, ToolCall(action, given, Scope(scope), self.memory, role=role))

    def _new_turn(self, scope: Scope, conversation: str, text: str, notes: Mapping[str, Any] | None) -> Turn:
        run, settings = uuid.uuid4().hex[:16], self.memory.settings.for_scope(scope)
        return Turn(scope, conversation, run, text, self.memory.now(), settings, self.memory, notes=dict(notes or {}))


def _key(key: str | None) -> str | None:
    if key is not None and not clean_name(key, "an idempotency key").strip():
        raise InputError("an idempotency key must not be empty")
    return key


async def _drain(events: Events) -> Reply:
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Error):
                raise event.error
            if isinstance(event, Done):
                return event.reply
    raise AssertionError("a turn ends in Done or Error")
