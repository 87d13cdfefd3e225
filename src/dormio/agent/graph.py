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


class Position(TypedDict):
    """LangGraph copies its own state to tracers, so that holds no text. `TurnState` travels as the context."""

    next: str


async def run_graph(runtime: Runtime, state: TurnState) -> None:
    limit = 4 * state.turn.settings.max_steps + 10
    await _graph().ainvoke({"next": ""}, {"recursion_limit": limit}, context=Context(runtime, state))


@cache
def _graph() -> CompiledStateGraph[Position, Context, Position, Position]:
    builder = StateGraph(Position, context_schema=Context)
    builder.add_edge(START, "triage")
    for function, targets in ROUTES.items():
        builder.add_node(function.__name__, _node(function))
        if len(targets) == 1:
            builder.add_edge(function.__name__, targets[0])
        else:
            builder.add_conditional_edges(function.__name__, _route, [*targets])
    return builder.compile(checkpointer=False, name="dormio")


def _node(function: StepFunction) -> Any:
    async def node(state: Position, runtime: GraphRuntime[Context]) -> Position:
        own, turn_state = runtime.context.runtime, runtime.context.state
        step = Step("step", function.__name__, turn_state.turn.scope, own.clock(), turn_state.turn)
        await turn_state.cancellation.check()
        with turn_state.cancellation.deferred() if function in UNINTERRUPTED else nullcontext():
            chosen = await own.middleware.step(step, partial(function, own, turn_state))
        return {"next": chosen or ""}

    return node


async def _route(state: Position) -> str:
    return state["next"]
