"""The turn as a LangGraph graph: triage → hydrate → model → verify → (approve → tools → model → verify)* → remember."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from dormio.protocols import Step
from dormio.steps import Steps

ROUTES = {
    "triage": ["hydrate"],
    "hydrate": ["model", "approve"],
    "model": ["verify"],
    "verify": ["approve", "model", "remember"],
    "approve": ["tools"],
    "tools": ["model", "remember"],
    "remember": [END],
}


class Position(TypedDict):
    """The graph's own state holds no text: the turn's messages are records, written as they happen."""

    next: str


@cache
def graph() -> CompiledStateGraph[Position, Steps, Position, Position]:
    builder = StateGraph(Position, context_schema=Steps)
    builder.add_edge(START, "triage")
    for name, targets in ROUTES.items():
        node: Any = _node(name)
        builder.add_node(name, node)
        if len(targets) == 1:
            builder.add_edge(name, targets[0])
        else:
            builder.add_conditional_edges(name, _route, [*targets])
    return builder.compile(checkpointer=False, name="dormio")


def _node(name: str) -> Callable[..., Awaitable[Position]]:
    async def node(state: Position, runtime: Runtime[Steps]) -> Position:
        steps = runtime.context
        step = Step("step", name, steps.turn.scope, steps.runtime.clock(), steps.turn)
        return {"next": await steps.runtime.step(step, getattr(steps, name)) or ""}

    return node


async def _route(state: Position) -> str:
    return state["next"]
