"""Stores a turn's messages as they happen, so that a crash keeps every finished step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dormio.agent.request import to_langchain
from dormio.agent.state import Pending, TurnState
from dormio.agent.tool_calls import as_result
from dormio.contracts.limits import MAX_TEXT
from dormio.contracts.records import Changes, Record, Source
from dormio.contracts.tools import ToolResult
from dormio.contracts.turn import Turn
from dormio.contracts.vocabulary import EDITED_ARGS, TOOL_CALL_ID, TOOL_NAME, TOOL_STATUS
from dormio.events import ToolEnd
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import commit


async def keep_question(runtime: Runtime, turn: Turn) -> None:
    """Store the user's message, once. This follows recall, which would otherwise find the question itself."""
    if not turn.messages:
        await keep(runtime, turn, "user", turn.text, {})


async def keep_result(runtime: Runtime, state: TurnState, call: Pending, result: ToolResult) -> None:
    """End a call with this result."""
    state.calls.remove(call)
    metadata: dict[str, Any] = {TOOL_CALL_ID: call.id, TOOL_NAME: call.name, TOOL_STATUS: result.status}
    metadata |= {EDITED_ARGS: call.args} if call.edited else {}
    note = f"[The user changed the arguments to {as_result(call.args).text}]\n" * call.edited
    record = await keep(runtime, state.turn, "tool", note + result.text, metadata, searchable=False)
    state.live.append(to_langchain(record.model_copy(update={"text": note + result.text})))
    state.turn.emit(ToolEnd(call.name, call.id, result.text, result.status))


async def keep(
    runtime: Runtime, turn: Turn, source: Source, text: str, metadata: Mapping[str, Any], *, searchable: bool = True
) -> Record:
    """Store a message. One that is not to be remembered is working memory: the conversation's, for a day."""
    lasts = turn.settings.auto_remember and "episodic" in turn.settings.layers
    record = Record(
        text=text[:MAX_TEXT],
        layer="episodic" if lasts else "working",
        kind="message",
        source=source,
        conversation=turn.conversation,
        derived_from=(turn.messages[0].id,) if turn.messages else (),
        at=runtime.clock(),
        searchable=lasts and searchable and bool(text.strip()),
        metadata=dict(metadata),
    )
    stored = await commit(runtime, turn.scope, Changes(add=[record], reason="turn"))
    turn.messages.append(next(iter(stored.added), record))
    return turn.messages[-1]
