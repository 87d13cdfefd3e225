"""A tenant's named agents."""

from typing import Any

from fastapi import APIRouter

from dormio_agents import AgentResult, Agents, NamedAgent
from dormio_server import Admitted, Body, Page, Paged

router = APIRouter(tags=["agents"])


class AgentInput(Body):
    input: Any
    conversation: str | None = None


@router.get("/agents")
async def list_agents(call: Admitted, window: Paged) -> Page[NamedAgent]:
    return window.of(await Agents(call.agent).list(call.scope))


@router.post("/agents", status_code=201)
async def register_agent(call: Admitted, body: NamedAgent) -> NamedAgent:
    """Add an agent, or replace this scope's agent of that name."""
    return await Agents(call.agent).register(call.scope, **body.model_dump())


@router.get("/agents/{name}")
async def get_agent(call: Admitted, name: str) -> NamedAgent:
    return await Agents(call.agent).get(call.scope, name)


@router.post("/agents/{name}/call")
async def call_agent(call: Admitted, name: str, body: AgentInput) -> AgentResult:
    turn = Agents(call.agent).call(
        call.scope,
        name,
        body.input,
        conversation=body.conversation,
        role=call.role,
        idempotency_key=call.idempotency_key,
    )
    return await call.unless_left(turn)


@router.delete("/agents/{name}", status_code=204)
async def remove_agent(call: Admitted, name: str) -> None:
    await Agents(call.agent).remove(call.scope, name)
