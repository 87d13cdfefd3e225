"""The turn, from top to bottom: triage → hydrate → model → verify → (approve → tools → model → verify)* → remember.

Each step reads and changes the `TurnState`. One that has a choice returns the name of the next.
"""

from __future__ import annotations

import asyncio
import uuid
import warnings
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, message_to_dict

from dormio.agent import pauses, tool_calls, verifying
from dormio.agent.learning import learn
from dormio.agent.request import assemble, completed
from dormio.agent.state import Frozen, Pending, TurnState
from dormio.agent.transcript import earlier_result, keep, keep_question, keep_result
from dormio.contracts.limits import MAX_TEXT, clean_json
from dormio.contracts.model_call import ModelCall
from dormio.contracts.protocols import ContextStrategy, Policy
from dormio.contracts.records import stable_id
from dormio.contracts.tools import Interrupted, ToolCall, ToolResult, as_tool, is_open_to
from dormio.contracts.turn import Prompt, Turn
from dormio.contracts.vocabulary import CHECKED, FLAGGED, TOOL_CALLS
from dormio.errors import ConfigError, InputError, PluginError, suggest
from dormio.events import RawChunk, Reasoning, Recalled, Stopped, ToolStart
from dormio.hosting.runtime import Runtime
from dormio.hosting.snapshots import within
from dormio.hosting.stopping import stop_reason
from dormio.memory.forgetting.outcomes import outcome_parts

NOTICES: dict[Stopped, str] = {
    "step_limit": "I reached my limit of steps for one message before finishing. Shall I go on?",
    "length": "My answer was cut off at its length limit before I could finish.",
    "model_refusal": "The model declined to answer this.",
    "content_filter": "The provider's content filter stopped this answer.",
}


async def triage(runtime: Runtime, state: TurnState) -> None:
    """Gather the tools, the history and the prompt's parts."""
    state.turn.tools |= runtime.registry.tools
    with within(state.snapshot):
        for preparer in runtime.registry["preparers"]:
            await preparer.prepare(state.turn)
    if state.turn.stateless and state.turn.resumed:
        state.live = []
        state.continue_from(state.turn.messages)
        state.model_calls = 0  # the client decides how long its own loop may run
    state.turn.parts += outcome_parts(state.turn)


async def hydrate(runtime: Runtime, state: TurnState) -> str:
    """Keep the tools that the caller may use, and build the prompt, which then holds for the whole turn."""
    turn = state.turn
    strategy, chosen = strategy_for(runtime, turn.settings.context), turn.persona.tools if turn.persona else None
    for name in set(turn.settings.interrupt_before_tools) - turn.tools.keys():
        warnings.warn(f'interrupt_before_tools names "{name}", which is no tool', stacklevel=1)
    turn.tools = {
        name: tool
        for name, tool in turn.tools.items()
        if is_open_to(tool, turn.role) and (chosen is None or name in chosen)
    } | {tool.name: tool for tool in map(as_tool, getattr(strategy, "tools", ()))}
    setup = stable_id(turn.instructions, [part.text for part in turn.parts if part.place != "volatile"])
    if state.frozen and state.frozen.setup == setup:
        turn.history, turn.hits = state.frozen.history, list(state.frozen.hits)
        turn.emit(Recalled(tuple(turn.hits)))
    else:
        with within(state.snapshot):
            layout = await strategy.build(turn)
        if not isinstance(layout, Prompt):
            raise PluginError(f'the context strategy "{strategy.name}" returned {type(layout).__name__}, not Prompt')
        prompt = completed(turn, layout)
        state.frozen = Frozen(setup=setup, prompt=prompt, history=turn.history, hits=turn.hits, native={})
    with state.cancellation.deferred():
        await keep_question(runtime, state)
    return "approve" if state.calls else "model"


async def model(runtime: Runtime, state: TurnState) -> None:
    """Ask for a draft, and stream it unless a detector must see it first."""
    turn, held, first = state.turn, verifying.holds_text(runtime, state.turn), True

    def show(piece: str) -> None:
        nonlocal first
        if piece and not held:
            state.say(piece, first=first)
            first = False

    messages, stable = assemble(turn, state.prompt, state.live)
    call = ModelCall(
        runtime.models.require(turn.scope),
        messages,
        turn.scope,
        "reply",
        turn,
        tuple(turn.tools.values()),
        stable=stable,
        options=turn.model_options,
        on_text=show,
        on_reasoning=lambda piece: None if held else turn.emit(Reasoning(piece)),
        on_chunk=lambda chunk: turn.emit(RawChunk(chunk)) if state.raw and not held else None,
    )
    state.model_calls += 1
    state.draft = await runtime.models.call(call)
    show(str(state.draft.text) if first else "")  # middleware may answer without streaming


async def verify(runtime: Runtime, state: TurnState) -> str:
    """Let the draft through, ask for another, or refuse it."""
    turn, text = state.turn, str(state.draft.text)
    asked, cut_short = _calls_of(state.draft), stop_reason(state.draft)
    calls = [] if cut_short else asked
    more = state.model_calls < turn.settings.max_steps and not cut_short
    verdict = verifying.Verdict()
    if text.strip():
        may_revise = more and not state.revised and not calls
        verdict = await verifying.review(runtime, turn, state.prompt, text, may_revise=may_revise, final=not calls)
    if verdict.action != "observed" or verdict.findings:
        state.doubted.append(verdict)
    if verdict.action == "revised":
        state.revised, state.revising = True, verdict
        state.live += [state.draft, HumanMessage(Policy.correction(verdict.findings))]
        return "model"
    if verdict.action == "refused":
        # Text that comes with calls is only withheld: the calls may yet make it true.
        text, state.stopped = ("", None) if calls else (verdict.refusal, "refused")
    else:
        turn.findings += verdict.findings
    if text and verifying.holds_text(runtime, turn):
        state.say(text)
    if not (calls and more):
        state.announce_revision(None if calls else text)
    verdict.announce(turn, text if verdict.action == "refused" else None)

    await state.cancellation.check()
    state.text = text
    if calls and not more:
        calls, state.text, state.stopped = [], NOTICES["step_limit"], "step_limit"
        state.say(state.text)
    elif cut_short and not state.stopped:
        state.stopped = cut_short
        if asked or not text.strip():  # alone, "Refunding now" would pass for the deed
            state.text = f"{text}\n\n{NOTICES[cut_short]}".lstrip()
            state.say(NOTICES[cut_short])
    if state.text.strip() or calls:
        with state.cancellation.deferred():
            await _keep_reply(runtime, state, verdict, calls)
            state.calls = calls
    return "approve" if state.calls else "remember"


async def approve(runtime: Runtime, state: TurnState) -> None:
    """Settle the calls that cannot run, and mark those that must wait for someone."""
    turn = state.turn
    for call in [call for call in state.calls if not call.pause]:
        changes = call.name in turn.tools and not turn.tools[call.name].read_only
        if settled := (changes and earlier_result(state, call)) or _refusal(turn, call):
            await keep_result(runtime, state, call, settled)
            continue
        tool = turn.tools[call.name]
        if call.answer is None and (tool.client or call.name in turn.settings.interrupt_before_tools):
            if denied := await tool_calls.denial(runtime, _tool_call(turn, call)):
                await keep_result(runtime, state, call, denied)
            else:
                await pauses.wait(runtime, state, call, "client" if tool.client else "approval", ui=tool.ui)


async def tools(runtime: Runtime, state: TurnState) -> str:
    """Run the calls that wait for no one."""
    free = [call for call in state.calls if not call.pause]
    if len(free) > 1 and all(state.turn.tools[call.name].read_only for call in free):
        await asyncio.gather(*(_perform(runtime, state, call) for call in free))
    else:
        for call in free:  # one write may depend on the one before it
            await state.cancellation.check()
            await _perform(runtime, state, call)
    if state.calls:
        await state.cancellation.check()
    await pauses.save(runtime, state)
    if not state.calls:
        return "model"
    state.announce_revision(None)
    return "remember"


async def remember(runtime: Runtime, state: TurnState) -> None:
    """Learn from the turn. Slow extractors and the embedder work behind the reply."""
    turn = state.turn
    if not turn.settings.auto_remember or not turn.messages:
        return
    while state.unannounced:
        turn.emit(state.unannounced.pop(0))
    extractors = [each for each in runtime.registry["extractors"] if not getattr(each, "early", False)]
    known = [*(hit.record for hit in turn.hits), *state.learned]
    await learn(runtime, state, [e for e in extractors if not getattr(e, "slow", False)], known)
    slow = [e for e in extractors if getattr(e, "slow", False) and not state.waiting and state.text]

    async def behind() -> None:
        await learn(runtime, state, slow, known)
        await runtime.embedding.fill(turn.scope, 1, after_write=True)

    runtime.background.spawn(behind(), turn.scope)


def strategy_for(runtime: Runtime, name: str) -> ContextStrategy:
    strategies: dict[str, ContextStrategy] = {s.name: s for s in runtime.registry["context_strategies"]}
    if name not in strategies:
        advice = suggest(name, strategies) or '; name its plugin in "enable"'
        raise ConfigError(f'no enabled plugin provides the context strategy "{name}"{advice}')
    return strategies[name]


def _calls_of(message: AIMessage) -> list[Pending]:
    calls: list[Pending] = []
    for call in (*message.tool_calls, *message.invalid_tool_calls):
        id = call["id"] if call["id"] and all(call["id"] != other.id for other in calls) else None
        pending = Pending(id=id or f"call_{uuid.uuid4().hex[:16]}", name=call["name"] or "unnamed", args={})
        try:
            if not isinstance(call["args"], dict):
                raise InputError("its arguments are not a JSON object")
            pending.args = clean_json(call["args"], "its arguments", MAX_TEXT // 10)
        except InputError as error:
            pending.fault = str(error)
        calls.append(pending)
    return calls


async def _keep_reply(runtime: Runtime, state: TurnState, verdict: verifying.Verdict, pending: list[Pending]) -> None:
    calls = [{"id": call.id, "name": call.name, "args": call.args} for call in pending]
    flagged = verdict.action == "observed" and bool(verdict.findings)
    marks: dict[str, Any] = {TOOL_CALLS: calls, FLAGGED: flagged, CHECKED: verdict.passed}
    metadata = {name: value for name, value in marks.items() if value}
    searchable = not (flagged or state.stopped)
    record = await keep(runtime, state, "assistant", state.text, metadata, searchable=searchable)
    if calls:
        made = [call | {"type": "tool_call"} for call in calls]
        state.live.append(state.draft.model_copy(update={"tool_calls": made, "invalid_tool_calls": []}))
        state.native[record.id] = message_to_dict(state.live[-1])


def _refusal(turn: Turn, call: Pending) -> ToolResult | None:
    """Why the call cannot run. If it can, its arguments become those that the tool will get."""
    if call.answer == "reject":
        why = f" Their reason: {call.result}" if isinstance(call.result, str) and call.result else ""
        return ToolResult(f"Error: the user rejected this call; it did not run.{why}", "rejected")
    try:
        if call.fault or call.name not in turn.tools:
            raise InputError(call.fault or f"there is no such tool{suggest(call.name, turn.tools)}")
        call.args = turn.tools[call.name].check(call.args)
    except InputError as error:
        return ToolResult(f"Error: the call did not run: {error}", "error")
    return None


async def _perform(runtime: Runtime, state: TurnState, call: Pending) -> None:
    turn = state.turn
    call.started = True
    turn.emit(ToolStart(call.name, call.id, call.args))
    provided = tool_calls.as_result(call.result) if call.answer == "provide_result" else None
    try:
        result = await tool_calls.perform(runtime, turn, _tool_call(turn, call), provided)
    except Interrupted as asked:
        await pauses.wait(runtime, state, call, "interrupt", **asked.fields)
    else:
        await keep_result(runtime, state, call, result)


def _tool_call(turn: Turn, call: Pending) -> ToolCall:
    return ToolCall(call.name, dict(call.args), turn.scope, turn.memory, call.id, turn.role, turn, call.answers)
