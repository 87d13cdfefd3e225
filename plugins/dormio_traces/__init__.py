"""What happened in recent turns. A trace names records and holds no text, so nothing forgotten lives on in one."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, PositiveFloat

from dormio import Event, Host, Memory, Middleware, Query, Reason, Record, Scope, Step, Turn, events, hookimpl
from dormio_console import Screen

__all__ = ["Trace", "Traces"]

T = TypeVar("T")

_QUESTION_LENGTH = 200


class Settings(BaseModel):
    keep_days: PositiveFloat = 7
    """How long traces are kept."""


class TracedHit(BaseModel):
    id: str
    scope: str
    score: float
    why: tuple[Reason, ...]
    record: Record | None = None
    """As it is now: filled in when the trace is read."""


class TracedTool(BaseModel):
    name: str
    call_id: str
    status: str


class TracedFinding(BaseModel):
    detector: str
    kind: str
    confidence: float
    span: tuple[int, int]
    action: str


class TracedStep(BaseModel):
    name: str
    seconds: float


class Trace(BaseModel):
    """One run of a turn. A resumed turn has a trace for each stretch, all with the same `run`."""

    id: str
    """Later traces have greater ids."""
    run: str
    conversation: str
    at: datetime
    question: str | None = None
    """The start of the user's message: filled in when the trace is read, unless it has been forgotten."""
    status: Literal["done", "paused", "error"] = "error"
    error: str | None = None
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    messages: list[str] = []
    """Ids of the turn's message records."""
    recalled: list[TracedHit] = []
    learned: list[str] = []
    tools: list[TracedTool] = []
    findings: list[TracedFinding] = []
    steps: list[TracedStep] = []


class Traces:
    def __init__(self, memory: Memory) -> None:
        self._host: Host[Settings] = memory.host("traces")

    async def recent(self, scope: Scope | str, *, before: str | None = None, limit: int = 20) -> list[Trace]:
        """This scope's own traces, newest first, less the hits that have been forgotten since."""
        await self._host.memory.flush(scope)
        entries = await self._host.state.scan(Scope(scope), after=before, reverse=True, limit=limit)
        traces = [Trace.model_validate(entry.value) for entry in entries]
        ids = {hit.id for trace in traces for hit in trace.recalled}
        ids.update(trace.messages[0] for trace in traces if trace.messages)
        found = await self._host.memory.find(scope, Query(ids=tuple(ids), history=True, hidden=True))
        records = {(record.scope, record.id): record for record in found}
        for trace in traces:
            first = records.get((Scope(scope), trace.messages[0])) if trace.messages else None
            trace.question = first.text[:_QUESTION_LENGTH] if first and first.source == "user" else None
            for hit in trace.recalled:
                hit.record = records.get((hit.scope, hit.id))
            trace.recalled = [hit for hit in trace.recalled if hit.record]
        return traces


class _Tracer(Middleware):
    name = "traces"
    before, after = "*", ("otel",)

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        if not (turn := step.turn):
            return await proceed()
        if step.kind == "run":
            trace = Trace(id=f"{time.time_ns():020}", run=turn.run, conversation=turn.conversation, at=step.started)
            turn.notes[self.name] = trace
            turn.listeners.append(partial(self._listen, trace, turn))
        trace, start = turn.notes[self.name], time.perf_counter()
        try:
            return await proceed()
        finally:
            if step.kind == "run":
                trace.seconds = time.perf_counter() - start
            else:
                trace.steps.append(TracedStep(name=step.name, seconds=time.perf_counter() - start))

    def _listen(self, trace: Trace, turn: Turn, event: Event) -> None:
        _note(trace, event)
        if isinstance(event, events.Done | events.Error):
            trace.messages = [record.id for record in turn.messages]
            ttl = self._host.settings_for(turn.scope).keep_days * 86400
            stored = trace.model_dump(exclude={"question"})
            self._host.spawn(self._host.state.put(turn.scope, trace.id, stored, ttl=ttl), turn.scope)


def _note(trace: Trace, event: Event) -> None:
    match event:
        case events.Recalled():
            trace.recalled += (
                TracedHit(id=h.record.id, scope=h.record.scope, score=h.score, why=h.why) for h in event.hits
            )
        case events.Remembered():
            trace.learned += (record.id for record in event.records)
        case events.ToolEnd():
            trace.tools.append(TracedTool(name=event.tool, call_id=event.call_id, status=event.status))
        case events.Usage():
            trace.input_tokens += event.input_tokens
            trace.output_tokens += event.output_tokens
        case events.Fabrication():
            trace.findings += (
                TracedFinding(
                    detector=event.detector, kind=f.kind, confidence=f.confidence, span=f.span, action=event.action
                )
                for f in event.findings
            )
        case events.Done():
            trace.status = event.reply.status
        case events.Error():
            trace.error = type(event.error).__name__


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [_Tracer(host)]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_traces.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("traces", "Traces", folder, icon="activity", group="Operate", order=20)]
