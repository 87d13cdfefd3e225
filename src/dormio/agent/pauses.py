"""Calls that wait for an answer: marking them, handing the turn to the approver, and taking it back."""

from __future__ import annotations

import secrets
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

from dormio.agent.state import Frozen, Pending, TurnState
from dormio.agent.transcript import keep_result
from dormio.contracts.protocols import Approver
from dormio.contracts.scope import Scope
from dormio.contracts.tools import ToolResult
from dormio.contracts.turn import Turn
from dormio.contracts.vocabulary import TOOL_CALLS
from dormio.events import Answered, Pause
from dormio.hosting.copies import Copies
from dormio.hosting.runtime import Runtime
from dormio.memory.forgetting.wording import CUT
from dormio.memory.plan import EVERYTHING

PROMPTS = "dormio.prompts"
WITHDRAWN = ToolResult("Error: the user moved on without approving this call; it did not run.", "rejected")
FORGOTTEN = ToolResult("Error: what it held was forgotten; it did not run.", "rejected")
NO_ONE_TO_ASK = ToolResult("Error: the call needs an answer, and no one can be asked.", "denied")


def approver_of(runtime: Runtime) -> Approver | None:
    return next(reversed(runtime.registry["approvers"]), None)


async def waiting(runtime: Runtime, scope: Scope, conversation: str) -> tuple[Pause, ...]:
    approver = approver_of(runtime)
    return tuple(await approver.waiting(scope, conversation)) if approver else ()


async def settle_earlier(runtime: Runtime, state: TurnState) -> bool:
    """An answer takes up the paused turn, and a new message rejects its calls. Returns whether there was one."""
    turn = state.turn
    if (approver := approver_of(runtime)) is None:
        return False
    if answer := state.answer:
        call_id, saved = await approver.claim(turn.scope, *answer)
        state.restore(saved, await _take_frozen(runtime, turn))
        [call] = (call for call in state.calls if call.id == call_id)
        call.take(answer.answer, answer.args, answer.result)
        await save(runtime, state)
        runtime.observers.emit(Answered(call.name, call.id, answer.answer, scope=turn.scope, run=turn.run))
    elif saved := await approver.withdraw(turn.scope, turn.conversation):
        paused = TurnState(replace(turn))
        paused.restore(saved, await _take_frozen(runtime, turn))
        for call in list(paused.calls):
            await keep_result(runtime, paused, call, WITHDRAWN)
    return bool(saved)


async def wait(
    runtime: Runtime, state: TurnState, call: Pending, kind: Literal["approval", "client", "interrupt"], **fields: Any
) -> None:
    is_handed_back = kind == "client" and state.turn.stateless
    if is_handed_back or approver_of(runtime):
        until = runtime.clock() + timedelta(seconds=state.turn.settings.pause_timeout)
        call.pause = Pause(
            "" if is_handed_back else secrets.token_urlsafe(12), kind, call.name, call.id, call.args, until, **fields
        )
    else:
        await keep_result(runtime, state, call, NO_ONE_TO_ASK)


async def save(runtime: Runtime, state: TurnState) -> None:
    """Keep the calls that wait for an answer, if any do. One with no token is the client's to keep."""
    state.waiting = ()
    if any(call.pause for call in state.calls):
        await _drop_forgotten(runtime, state)
    state.waiting = tuple(call.pause for call in state.calls if call.pause and not call.pause.token)
    if (calls := [call for call in state.calls if call.pause and call.pause.token]) and (
        approver := approver_of(runtime)
    ):
        pauses = [call.pause for call in calls if call.pause]
        state.waiting += tuple(await approver.hold(state.turn, pauses, state.saved(calls).model_dump(mode="json")))
        if state.frozen:
            turn, frozen = state.turn, state.frozen.model_copy(update={"native": state.native}).model_dump(mode="json")
            await Copies(runtime, PROMPTS).put(turn.scope, turn.conversation, frozen, ttl=turn.settings.pause_timeout)


async def _take_frozen(runtime: Runtime, turn: Turn) -> Frozen | None:
    prompts = Copies(runtime, PROMPTS)
    if not (frozen := await prompts.get(turn.scope, turn.conversation)):
        return None
    await prompts.delete(turn.scope, turn.conversation)
    return Frozen.model_validate(frozen)


async def _drop_forgotten(runtime: Runtime, state: TurnState) -> None:
    """Let go of whatever was forgotten while the turn ran, before a pause stores it again."""
    turn, ids = state.turn, tuple(record.id for record in state.turn.messages)
    stored = {r.id: r for r in await runtime.store.find([turn.scope], EVERYTHING.replace(ids=ids))}
    for index, record in enumerate(turn.messages):
        if record.id in ids and record.version and (now := stored.get(record.id)) != record:
            turn.messages[index] = now or record.model_copy(update={"text": CUT})
            state.native.pop(record.id, None)
            kept = (now and TOOL_CALLS.of(now)) or []
            lost = [call["id"] for call in TOOL_CALLS.of(record) or () if call not in kept]
            for call in [call for call in state.calls if call.id in lost]:
                await keep_result(runtime, state, call, FORGOTTEN)
