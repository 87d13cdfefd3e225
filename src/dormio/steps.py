"""What each step of the turn does. A step that has a choice returns the name of the next."""

from __future__ import annotations

import asyncio
import secrets
import uuid
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, message_to_dict, messages_from_dict

from dormio import actions, door, verify
from dormio.errors import ConfigError, ConflictError, InputError, suggest
from dormio.events import Finding, Pause, RawChunk, Reasoning, Remembered, Text, ToolEnd, ToolStart
from dormio.forgetting import CUT
from dormio.limits import MAX_TEXT, clean_json
from dormio.models import ModelCall, call_model
from dormio.pauses import Pending, Saved
from dormio.plan import EVERYTHING
from dormio.protocols import ContextStrategy, Exchange, Extractor, Policy
from dormio.records import Changes, Record, Source
from dormio.request import assemble, to_langchain
from dormio.runtime import Runtime
from dormio.text import terms
from dormio.tools import Interrupted, ToolCall, ToolResult, as_tool, is_open_to
from dormio.turn import Prompt, Turn

OUT_OF_STEPS = "I reached my limit of steps for one message before finishing. Shall I go on?"


def strategy_for(runtime: Runtime, name: str) -> ContextStrategy:
    strategies: dict[str, ContextStrategy] = {s.name: s for s in runtime.registry["context_strategies"]}
    if name not in strategies:
        raise ConfigError(f'no enabled plugin provides the context strategy "{name}"{suggest(name, strategies)}')
    return strategies[name]


def _undoubted(changes: Changes, findings: Sequence[Finding]) -> Changes:
    """Only what cannot rest on a flagged claim: the user's word, either quoted or about something else."""
    claimed = {term for finding in findings for term in terms(finding.text)}
    said = [record for record in changes.add if record.source == "user"]
    kept = [record for record in said if "quote_span" in record.metadata or claimed.isdisjoint(terms(record.text))]
    dropped = ["left out: the reply was flagged"] * (len(changes.add) - len(kept))
    return Changes(add=kept, refused=changes.refused + dropped)


@dataclass
class Steps:
    runtime: Runtime
    turn: Turn
    raw: bool = False
    prompt: Prompt = field(default_factory=lambda: Prompt(""))
    live: list[BaseMessage] = field(default_factory=list)
    """What followed the user's message, as the model must see it again."""
    native: dict[str, dict[str, Any]] = field(default_factory=dict)
    draft: AIMessage = field(default_factory=lambda: AIMessage(""))
    calls: list[Pending] = field(default_factory=list)
    count: int = 0
    revised: bool = False
    revising: verify.Verdict | None = None
    doubted: list[verify.Verdict] = field(default_factory=list)
    """The verdicts on drafts that were flagged or withheld."""
    spoke: bool = False
    text: str = ""
    stopped: Literal["step_limit", "refused"] | None = None
    waiting: tuple[Pause, ...] = ()

    def restore(self, held: Any) -> None:
        turn, saved = self.turn, Saved.model_validate(held)
        turn.run, turn.role, turn.persona, turn.resumed = saved.run, saved.role, saved.persona, True
        turn.messages, turn.text = saved.messages, saved.messages[0].text
        self.count, self.revised, self.calls, self.native = saved.steps, saved.revised, saved.calls, saved.native
        for record in saved.messages[1:]:
            native = saved.native.get(record.id)
            self.live.append(messages_from_dict([native])[0] if native else to_langchain(record))

    async def triage(self) -> None:
        self.turn.tools |= self.runtime.registry.tools

    async def hydrate(self) -> str:
        turn, chosen = self.turn, self.turn.persona.tools if self.turn.persona else None
        strategy = strategy_for(self.runtime, turn.settings.context)
        for name in set(turn.settings.interrupt_before_tools) - turn.tools.keys():
            warnings.warn(f'interrupt_before_tools names "{name}", which is no tool', stacklevel=1)
        turn.tools = {
            name: tool
            for name, tool in turn.tools.items()
            if is_open_to(tool, turn.role) and (chosen is None or name in chosen)
        } | {tool.name: tool for tool in map(as_tool, getattr(strategy, "tools", ()))}
        self.prompt = await strategy.build(turn)
        await self.keep_question()
        return "approve" if self.calls else "model"

    async def model(self) -> None:
        turn, held, first = self.turn, verify.holds_text(self.runtime, self.turn), True

        def show(piece: str) -> None:
            nonlocal first
            if piece and not held:
                self._say(piece, first)
                first = False

        messages, stable = assemble(turn, self.prompt, self.live)
        call = ModelCall(
            self.runtime.require_model(turn.scope),
            messages,
            turn.scope,
            "reply",
            turn,
            tuple(turn.tools.values()),
            stable=stable,
            on_text=show,
            on_reasoning=lambda piece: None if held else turn.emit(Reasoning(piece)),
            on_chunk=lambda chunk: turn.emit(RawChunk(chunk)) if self.raw and not held else None,
        )
        self.count += 1
        self.draft = await call_model(self.runtime, call)
        show(str(self.draft.text) if first else "")  # middleware may answer without streaming

    async def verify(self) -> str:
        turn, text = self.turn, str(self.draft.text)
        self.calls = self._calls_of(self.draft)
        more = self.count < turn.settings.max_steps
        verdict = verify.Verdict()
        if text.strip():
            may_revise = more and not self.revised and not self.calls
            verdict = await verify.review(self.runtime, turn, self.prompt, text, may_revise=may_revise)
        if verdict.action != "observed" or verdict.findings:
            self.doubted.append(verdict)
        if verdict.action == "revised":
            self.revised, self.revising = True, verdict
            self.live += [self.draft, HumanMessage(Policy.correction(verdict.findings))]
            return "model"
        if verdict.action == "refused":
            # Text that comes with calls is only withheld: the calls may yet make it true.
            text, self.stopped = ("", None) if self.calls else (verdict.refusal, "refused")
        else:
            turn.findings += verdict.findings
        if text and verify.holds_text(self.runtime, turn):
            self._say(text, True)
        if not (self.calls and more):
            self.announce_revision(None if self.calls else text)
        verdict.announce(turn, text if verdict.action == "refused" else None)

        self.text = text
        if self.calls and not more:
            self.calls, self.text, self.stopped = [], OUT_OF_STEPS, "step_limit"
            self._say(OUT_OF_STEPS, True)
        calls = [{"id": call.id, "name": call.name, "args": call.args} for call in self.calls]
        if not (self.text.strip() or calls):
            return "remember"
        flagged = verdict.action == "observed" and bool(verdict.findings)
        metadata = ({"tool_calls": calls} if calls else {}) | ({"flagged": True} if flagged else {})
        metadata |= {"checked": True} if verdict.passed else {}
        record = await self._keep("assistant", self.text, metadata, searchable=not (flagged or self.stopped))
        if not calls:
            return "remember"
        tool_calls = [call | {"type": "tool_call"} for call in calls]
        self.live.append(self.draft.model_copy(update={"tool_calls": tool_calls, "invalid_tool_calls": []}))
        self.native[record.id] = message_to_dict(self.live[-1])
        return "approve"

    async def approve(self) -> None:
        """Settle the calls that cannot run, and mark those that must wait for someone."""
        turn = self.turn
        for call in [call for call in self.calls if not call.pause]:
            tool = turn.tools.get(call.name)
            if call.answer == "reject":
                why = f" Their reason: {call.result}" if isinstance(call.result, str) and call.result else ""
                await self.finish(
                    call, ToolResult(f"Error: the user rejected this call; it did not run.{why}", "rejected")
                )
                continue
            try:
                if tool is None or call.fault:
                    raise InputError(call.fault or f"there is no such tool{suggest(call.name, turn.tools)}")
                call.args = tool.check(call.args)
            except InputError as error:
                await self.finish(call, ToolResult(f"Error: the call did not run: {error}", "error"))
                continue
            if call.answer is None and (tool.client or call.name in turn.settings.interrupt_before_tools):
                if denied := await actions.denial(self.runtime, self._tool_call(call)):
                    await self.finish(call, denied)
                else:
                    await self._wait(call, "client" if tool.client else "approval", ui=tool.ui)

    async def tools(self) -> str:
        turn, free = self.turn, [call for call in self.calls if not call.pause]
        try:
            if len(free) > 1 and all(turn.tools[call.name].read_only for call in free):
                await asyncio.gather(*map(self._perform, free))
            else:
                for call in free:  # one write may depend on the one before it
                    await self._perform(call)
        finally:
            await self.save()
        if not self.calls:
            return "model"
        self.announce_revision(None)
        return "remember"

    async def remember(self) -> None:
        """Learn from the turn. Slow extractors and the embedder work behind the reply."""
        turn = self.turn
        if not turn.settings.auto_remember or not turn.messages:
            return
        extractors = self.runtime.registry["extractors"]
        known = [hit.record for hit in turn.hits]
        await self._learn([e for e in extractors if not getattr(e, "slow", False)], known)
        slow = [e for e in extractors if getattr(e, "slow", False) and not self.waiting and self.text]

        async def behind() -> None:
            await self._learn(slow, known)
            await self.runtime.embedding.fill(turn.scope, 1)

        self.runtime.background.spawn(behind(), turn.scope)

    async def keep_question(self) -> None:
        """Store the user's message, once. This follows recall, which would otherwise find the question itself."""
        if not self.turn.messages:
            await self._keep("user", self.turn.text, {})

    async def save(self) -> None:
        """Keep the calls that wait for an answer, if any do."""
        turn, self.waiting = self.turn, ()
        if any(call.pause for call in self.calls):
            await self._catch_up()
        if (calls := [call for call in self.calls if call.pause]) and (approver := self.runtime.approver):
            saved = Saved(
                run=turn.run,
                role=turn.role,
                persona=turn.persona,
                steps=self.count,
                revised=self.revised,
                calls=calls,
                messages=turn.messages,
                native=self.native,
            )
            pauses = [call.pause for call in calls if call.pause]
            self.waiting = tuple(await approver.hold(turn, pauses, saved.model_dump(mode="json")))

    async def finish(self, call: Pending, result: ToolResult) -> None:
        self.calls.remove(call)
        metadata: dict[str, Any] = {"tool_call_id": call.id, "name": call.name, "status": result.status}
        metadata |= {"args": call.args} if call.edited else {}
        note = f"[The user changed the arguments to {actions.as_result(call.args).text}]\n" * call.edited
        record = await self._keep("tool", note + result.text, metadata, searchable=False)
        self.live.append(to_langchain(record.model_copy(update={"text": note + result.text})))
        self.turn.emit(ToolEnd(call.name, call.id, result.text, result.status))

    async def _catch_up(self) -> None:
        """Let go of whatever was forgotten while the turn ran, before a pause stores it again."""
        turn, ids = self.turn, tuple(record.id for record in self.turn.messages)
        stored = {r.id: r for r in await self.runtime.store.find([turn.scope], EVERYTHING.replace(ids=ids))}
        for index, record in enumerate(turn.messages):
            if record.id in ids and record.version and (now := stored.get(record.id)) != record:
                turn.messages[index] = now or record.model_copy(update={"text": CUT})
                self.native.pop(record.id, None)
                kept = now.metadata.get("tool_calls", []) if now else []
                lost = [call["id"] for call in record.metadata.get("tool_calls", []) if call not in kept]
                for call in [call for call in self.calls if call.id in lost]:
                    await self.finish(
                        call, ToolResult("Error: what it held was forgotten; it did not run.", "rejected")
                    )

    async def _perform(self, call: Pending) -> None:
        self.turn.emit(ToolStart(call.name, call.id, call.args))
        provided = actions.as_result(call.result) if call.answer == "provide_result" else None
        try:
            result = await actions.perform(self.runtime, self.turn, self._tool_call(call), provided)
        except Interrupted as asked:
            await self._wait(call, "interrupt", **asked.fields)
        else:
            await self.finish(call, result)

    async def _learn(self, extractors: Sequence[Extractor], known: list[Record]) -> None:
        turn = self.turn
        for extractor in extractors:
            said = [record for record in turn.messages if not record.metadata.get("flagged")]
            changes = await door.extract(self.runtime, extractor, Exchange(turn.scope, said, tuple(known), turn))
            if self.doubted:
                changes = _undoubted(changes, [f for verdict in self.doubted for f in verdict.findings])
            try:
                result = await door.apply(self.runtime, turn.scope, changes.replace(reason=extractor.name))
            except ConflictError as error:
                turn.emit(Remembered(extractor.name, (), (str(error),)))
                continue
            known += result.added + result.known
            if result.added or result.updated or result.refused:
                records = (*result.added, *(after for _, after in result.updated))
                turn.emit(Remembered(extractor.name, records, tuple(result.refused)))

    async def _keep(self, source: Source, text: str, metadata: dict[str, Any], *, searchable: bool = True) -> Record:
        """Store a message. One that is not to be remembered is working memory: the conversation's, for a day."""
        turn = self.turn
        lasts = turn.settings.auto_remember and "episodic" in turn.settings.layers
        record = Record(
            text=text[:MAX_TEXT],
            layer="episodic" if lasts else "working",
            kind="message",
            source=source,
            conversation=turn.conversation,
            derived_from=(turn.messages[0].id,) if turn.messages else (),
            at=self.runtime.clock(),
            searchable=lasts and searchable and bool(text.strip()),
            metadata=metadata,
        )
        stored = await door.commit(self.runtime, turn.scope, Changes(add=[record], reason="turn"))
        turn.messages.append(next(iter(stored.added), record))
        return turn.messages[-1]

    def announce_revision(self, replacement: str | None) -> None:
        if self.revising:
            self.revising.announce(self.turn, replacement)
            self.revising = None

    def _calls_of(self, message: AIMessage) -> list[Pending]:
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

    def _tool_call(self, call: Pending) -> ToolCall:
        turn = self.turn
        return ToolCall(call.name, dict(call.args), turn.scope, turn.memory, call.id, turn.role, turn, call.answers)

    async def _wait(self, call: Pending, kind: Literal["approval", "client", "interrupt"], **fields: Any) -> None:
        if self.runtime.approver:
            until = self.runtime.clock() + timedelta(seconds=self.turn.settings.pause_timeout)
            call.pause = Pause(secrets.token_urlsafe(12), kind, call.name, call.id, call.args, until, **fields)
        else:
            await self.finish(call, ToolResult("Error: the call needs an answer, and no one can be asked.", "denied"))

    def _say(self, piece: str, first: bool) -> None:
        self.turn.emit(Text("\n\n" + piece if first and self.spoke else piece))
        self.spoke = True
