"""Stores a turn's messages as they happen, so that a crash keeps every finished step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dormio.agent.learning import commit_and_learn
from dormio.agent.request import NO_RESULT, to_langchain
from dormio.agent.state import Pending, TurnState
from dormio.agent.tool_calls import as_result
from dormio.contracts.limits import MAX_TEXT
from dormio.contracts.records import Changes, Committed, Record, Source
from dormio.contracts.times import offset_of
from dormio.contracts.tools import ToolResult
from dormio.contracts.turn import Turn
from dormio.contracts.vocabulary import EDITED_ARGS, TIMEZONE, TOOL_CALL_ID, TOOL_CALLS, TOOL_NAME, TOOL_STATUS
from dormio.events import ToolEnd
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import admit, apply
from dormio.memory.plan import EVERYTHING

_MESSAGES = EVERYTHING.replace(kinds=("message",))


async def keep_question(runtime: Runtime, state: TurnState) -> None:
    """Store the user's message, once. This follows recall, which would otherwise find the question itself."""
    if not state.turn.messages:
        zone = state.turn.timezone
        await keep(runtime, state, "user", state.turn.text, {TIMEZONE: zone.key} if zone else {})


async def keep_result(runtime: Runtime, state: TurnState, call: Pending, result: ToolResult) -> None:
    """End a call with this result."""
    state.calls.remove(call)
    metadata: dict[str, Any] = {TOOL_CALL_ID: call.id, TOOL_NAME: call.name, TOOL_STATUS: result.status}
    metadata |= {EDITED_ARGS: call.args} if call.edited else {}
    note = f"[The user changed the arguments to {as_result(call.args).text}]\n" * call.edited
    record = await keep(runtime, state, "tool", note + result.text, metadata, searchable=False)
    state.live.append(to_langchain(record.model_copy(update={"text": note + result.text})))
    state.turn.emit(ToolEnd(call.name, call.id, result.text, result.status))


async def keep(
    runtime: Runtime,
    state: TurnState,
    source: Source,
    text: str,
    metadata: Mapping[str, Any],
    *,
    searchable: bool = True,
) -> Record:
    """Store a message. One that is not to be remembered is working memory: the conversation's, for a day."""
    turn = state.turn
    lasts = turn.settings.auto_remember and "episodic" in turn.settings.layers
    at = runtime.clock()
    record = Record(
        text=text[:MAX_TEXT],
        layer="episodic" if lasts else "working",
        kind="message",
        source=source,
        conversation=turn.conversation,
        derived_from=(turn.messages[0].id,) if turn.messages else (),
        at=at,
        searchable=lasts and searchable and bool(text.strip()),
        metadata=offset_of(at.astimezone(turn.now.tzinfo)) | dict(metadata),
    )
    if turn.stateless and not lasts and not any(tool.client for tool in turn.tools.values()):
        result = Committed()  # the client keeps it, and no later request can go on with this turn
    elif source == "user":
        result = await commit_and_learn(runtime, state, record := record.replace(id=state.question_id))
    else:
        changes = await admit(runtime, turn.scope, Changes(add=[record], reason="turn"))
        expected: dict[str, Record | None] = {asked.id: asked for asked in turn.messages[:1] if asked.version}
        result = await apply(runtime, turn.scope, changes, expected=expected | {record.id: None})
    turn.messages.append(next((each for each in result.added if each.id == record.id), record))
    return turn.messages[-1]


async def stored(runtime: Runtime, turn: Turn, question_id: str) -> list[Record]:
    """The messages of an earlier turn, the user's first."""
    asked = await runtime.store.find([turn.scope], _MESSAGES.replace(ids=(question_id,)))
    return asked and asked + await runtime.store.find([turn.scope], _MESSAGES.replace(derived_from=(question_id,)))


async def is_overtaken(runtime: Runtime, state: TurnState) -> bool:
    """Whether another turn has written to the conversation since this one read it."""
    turn = state.turn
    seen = max((record.position for record in (*turn.history, *turn.messages[:1])), default=0)
    later = await runtime.store.find([turn.scope], _MESSAGES.replace(conversation=turn.conversation, past=seen))
    return any(state.question_id not in (record.id, *record.derived_from) for record in later)


def earlier_result(state: TurnState, call: Pending) -> ToolResult | None:
    """What came of this very call in an earlier attempt at the request, if it may have had an effect."""
    messages = state.turn.messages[: state.inherited]
    results = {TOOL_CALL_ID.of(record): record for record in messages}
    for made in (made for record in messages for made in TOOL_CALLS.of(record) or ()):
        if (made["name"], made["args"]) == (call.name, call.args):
            if (result := results.get(made["id"])) is None:
                return ToolResult(NO_RESULT, "error")
            if TOOL_STATUS.of(result) == "ok":
                return ToolResult(f"[This call has run already, and was not repeated.]\n{result.text}")
    return None
