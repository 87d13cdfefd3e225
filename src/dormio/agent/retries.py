"""A request that is sent again gets the first one's reply, or goes on where that one stopped."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from dormio.agent import pauses, transcript
from dormio.agent.state import TurnState
from dormio.contracts.records import Record, stable_id
from dormio.contracts.turn import Persona
from dormio.contracts.vocabulary import TOOL_CALLS
from dormio.errors import ConflictError, InputError
from dormio.events import Reply, Stopped
from dormio.hosting.copies import Copies
from dormio.hosting.runtime import Runtime
from dormio.hosting.state import State

KEPT_SECONDS = 24 * 3600
_REPLY = TypeAdapter(Reply)


class Attempt(BaseModel):
    """It holds no content, so that it outlasts a forgetting and still keeps an action from being repeated."""

    request: str
    """A digest of what was asked."""
    question: str
    """The id of the user's message, from which the turn's other messages derive."""
    run: str
    role: str | None
    persona: Persona | None
    ended: bool = False
    stopped: Stopped | None = None


class Retries:
    """Every method is called with the conversation locked."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._keyed = State(runtime, "dormio.requests")
        self._failed = State(runtime, "dormio.failed_turns")
        self._replies = Copies(runtime, "dormio.replies")

    async def begin(self, state: TurnState) -> Reply | None:
        """The reply, if this request has had one. Otherwise `state` is made ready for the turn."""
        turn = state.turn
        if attempt := await self._earlier(state):
            messages = await transcript.stored(self._runtime, turn, attempt.question)
            if reply := await self._reply(state, attempt, messages):
                return reply
            if state.answer and not messages:
                raise ConflictError("the turn that this answer resumed is no longer stored")
            state.answer, state.question_id = None, attempt.question
            turn.role, turn.persona = attempt.role, attempt.persona
            state.continue_from(messages)

        withdrew = await pauses.settle_earlier(self._runtime, state)
        if failed := await self._failed.get(turn.scope, stable_id(turn.conversation)):
            is_same = failed.value["request"] == _digest(state, None) and not (withdrew or turn.messages)
            messages = await transcript.stored(self._runtime, turn, failed.value["question"]) if is_same else []
            if messages and not _is_answered(messages):
                state.continue_from(messages)
            else:
                await self._failed.delete(turn.scope, failed.key)
        await self._note(state, expect=None if attempt else 0)
        return None

    async def end(self, state: TurnState, reply: Reply) -> None:
        if state.key:
            # As stored, which is after the filters. A pause's token is a credential, so the approver is asked again.
            text = _last_said(state.turn.messages) if reply.text else ""
            findings = tuple(finding for finding in reply.findings if finding.text in text)
            args = {call["id"]: call["args"] for said in state.turn.messages for call in TOOL_CALLS.of(said) or ()}
            handed_back = tuple(replace(p, args=args.get(p.call_id, {})) for p in reply.pauses if not p.token)
            kept = _REPLY.dump_python(replace(reply, text=text, findings=findings, pauses=handed_back), mode="json")
            await self._replies.put(state.turn.scope, state.key, kept, ttl=KEPT_SECONDS)
            await self._note(state, ended=True)

    async def fail(self, state: TurnState) -> None:
        """Let the same message go on with this turn, if it is the conversation's next; it needs no key."""
        turn = state.turn
        failed = {"request": _digest(state, None), "question": state.question_id}
        await self._failed.put(
            turn.scope, stable_id(turn.conversation), failed, ttl=KEPT_SECONDS, about=[state.question_id]
        )

    async def _earlier(self, state: TurnState) -> Attempt | None:
        if not state.key or not (entry := await self._keyed.get(state.turn.scope, stable_id(state.key))):
            return None
        attempt = Attempt.model_validate(entry.value)
        if attempt.request != _digest(state, state.key):
            raise InputError("this idempotency key was used for another request; give each request its own")
        return attempt

    async def _note(self, state: TurnState, *, ended: bool = False, expect: int | None = None) -> None:
        if not state.key:
            return
        turn = state.turn
        attempt = Attempt(
            request=_digest(state, state.key),
            question=state.question_id,
            run=turn.run,
            role=turn.role,
            persona=turn.persona,
            ended=ended,
            stopped=state.stopped,
        )
        value = attempt.model_dump(mode="json")
        await self._keyed.put(turn.scope, stable_id(state.key), value, expect=expect, ttl=KEPT_SECONDS)

    async def _reply(self, state: TurnState, attempt: Attempt, messages: list[Record]) -> Reply | None:
        turn = state.turn
        own = {call["id"] for message in messages[1:] for call in TOOL_CALLS.of(message) or ()}
        waiting = tuple(
            pause
            for pause in await pauses.waiting(self._runtime, turn.scope, turn.conversation)
            if pause.call_id in own
        )
        if not (attempt.ended or waiting or _is_answered(messages)):
            return None
        kept = await self._replies.get(turn.scope, state.key or "")
        if kept and (kept["status"] == "paused") == bool(waiting or kept["pauses"]):
            reply = _REPLY.validate_python(kept)
            return replace(reply, pauses=reply.pauses + waiting)
        status: Literal["paused", "done"] = "paused" if waiting else "done"
        return Reply(_last_said(messages), status, turn.conversation, attempt.run, waiting, attempt.stopped)


def _digest(state: TurnState, key: str | None) -> str:
    """The key is not stored, so with it no one can test a guess at a forgotten message."""
    return stable_id(key, state.request)


def _is_answered(messages: list[Record]) -> bool:
    return bool(messages) and messages[-1].source == "assistant" and not TOOL_CALLS.of(messages[-1])


def _last_said(messages: list[Record]) -> str:
    return next((message.text for message in reversed(messages) if message.source == "assistant"), "")
