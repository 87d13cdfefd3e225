"""Running a tool call: its arguments, the guards, the time limit and the result."""

from __future__ import annotations

import asyncio
import copy
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from dormio import text
from dormio.contracts.limits import clean_text
from dormio.contracts.tools import Interrupted, Tool, ToolCall, ToolResult, invoke
from dormio.contracts.turn import Turn
from dormio.events import ToolProgress
from dormio.hosting.failures import log
from dormio.hosting.runtime import Runtime


async def denial(runtime: Runtime, call: ToolCall) -> ToolResult | None:
    """Ask every guard. One that raises, is too slow or returns anything but True denies."""
    if not (guards := {domain.name: domain.guard for domain in runtime.registry["domains"] if domain.guard}):
        return None
    seconds = runtime.settings.for_scope(call.scope).guard_timeout
    deadline, late = time.monotonic() + seconds, set[str]()
    tool = (call.turn.tools if call.turn else runtime.registry.tools).get(call.name)
    args = (tool.defaults if tool else {}) | call.args

    async def allows(name: str) -> bool:
        try:
            verdict = await invoke(guards[name], call.name, replace(call, args=copy.deepcopy(args)))
        except (Exception, SystemExit, Interrupted) as error:
            runtime.failures.report(f'the guard of "{name}" failed, which denies "{call.name}"', error)
            return False
        if time.monotonic() >= deadline:
            late.add(name)
        return verdict is True

    # Tasks, not `asyncio.timeout`: a guard can swallow its cancellation, or block the loop until it is too late.
    asked = {name: asyncio.create_task(allows(name)) for name in guards}
    try:
        await asyncio.wait(asked.values(), timeout=seconds)
    finally:
        late |= {name for name, task in asked.items() if task.cancel()}
    if late:
        log.warning('a guard took over %g seconds, which denies "%s"', seconds, call.name)
    if against := [name for name, task in asked.items() if name in late or task.cancelled() or not task.result()]:
        return ToolResult(f"Error: denied by the {' and '.join(against)} policy. The tool did not run.", "denied")
    return None


async def perform(runtime: Runtime, turn: Turn, call: ToolCall, provided: ToolResult | None = None) -> ToolResult:
    """The call's result, whatever goes wrong with the tool. A client's `provided` result stands in for running it."""

    async def last(call: ToolCall) -> ToolResult:
        return await denial(runtime, call) or provided or await _run(turn, turn.tools[call.name], call)

    result = await runtime.middleware.call("tool_call", call, last)
    whole = clean_text(result.text, max_chars=None)
    limit = turn.settings.max_result_tokens
    kept = text.cut(whole[: limit * 20], limit)
    return replace(result, text=whole if kept == whole else f"{kept}\n[cut: {len(whole):,} characters in all]")


def as_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    return ToolResult(value if isinstance(value, str) else to_json(value, fallback=str).decode())


async def _run(turn: Turn, tool: Tool, call: ToolCall) -> ToolResult:
    seconds = tool.timeout or turn.settings.tool_timeout
    try:
        async with asyncio.timeout(seconds) as limit:
            running = tool.run(call)
            if not isinstance(running, AsyncIterator):
                return as_result(await running)
            result = ToolResult("")
            async for item in running:
                result = as_result(item)
                turn.emit(ToolProgress(call.name, call.id, result.text))
            return result
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():  # the turn itself is being cancelled
            raise
        if limit.expired():
            return ToolResult(f"Error: timed out after {seconds:g} seconds; its effect is unknown.", "error")
        return ToolResult(f"Error: {type(error).__name__}: {error}", "error")
