"""The steps as a LangGraph graph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime as GraphRuntime
from langgraph.types import Command

from dormio.agent import steps
from dormio.agent.state import TurnState
from dormio.contracts.protocols import Step
from dormio.hosting.runtime import Runtime

StepFunction = Callable[[Runtime, TurnState], Awaitable[str | None]]

ROUTES: dict[StepFunction, list[str]] = {
    steps.triage: ["hydrate"],
    steps.hydrate: ["model", "approve"],
    steps.model: ["verify"],
    steps.verify: ["approve", "model", "remember"],
    steps.approve: ["tools"],
    steps.tools: ["model", "remember"],
    steps.remember: [END],
}
UNINTERRUPTED = (steps.approve, steps.tools, steps.remember)


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    state: TurnState


class Empty(TypedDict):
    """LangGraph copies its own state to tracers, so that holds nothing. `TurnState` travels as the context."""


async def run_graph(runtime: Runtime, state: TurnState) -> None:
    limit = 4 * state.turn.settings.max_steps + 10
    await _graph().ainvoke({}, {"recursion_limit": limit}, context=Context(runtime, state))


@cache
def _graph() -> CompiledStateGraph[Empty, Context, Empty, Empty]:
    builder = StateGraph(Empty, context_schema=Context)
    builder.add_edge(START, "triage")
    for function, targets in ROUTES.items():
        builder.add_node(function.__name__, _node(function), destinations=tuple(targets))
        if len(targets) == 1:
            builder.add_edge(function.__name__, targets[0])
    return builder.compile(checkpointer=False, name="dormio")


def _node(function: StepFunction) -> Any:
    async def node(state: Empty, runtime: GraphRuntime[Context]) -> Command[str] | None:
        own, turn_state = runtime.context.runtime, runtime.context.state
        step = Step("step", function.__name__, turn_state.turn.scope, own.clock(), turn_state.turn)
        await turn_state.cancellation.check()
        with turn_state.cancellation.deferred() if function in UNINTERRUPTED else nullcontext():
            chosen = await own.middleware.step(step, partial(function, own, turn_state))
        return Command(goto=chosen) if len(ROUTES[function]) > 1 and chosen else None

    return node
