"""Registering and calling named agents."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from dormio import InputError, NotFoundError, Persona, Reply, Scope, conform, stable_id
from dormio.errors import explain
from dormio_agents.output import OutputError, parse
from dormio_agents.spec import NamedAgent, lookup

if TYPE_CHECKING:
    from dormio import Agent

MAX_AGENTS = 1000


@dataclass(frozen=True)
class AgentResult:
    output: Any
    """The JSON value, or without an output schema the text; None while the turn is paused."""
    reply: Reply


class Agents:
    """The named agents of every tenant. A scope sees its own and its ancestors', and changes only its own."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._host = agent.memory.host("agents")

    async def register(self, scope: Scope | str, name: str, **fields: Any) -> NamedAgent:
        """Add an agent, or replace this scope's agent of that name. `fields` are those of `NamedAgent`."""
        scope, state = Scope(scope), self._host.state
        try:
            agent = NamedAgent.model_validate({"name": name, **fields})
        except ValidationError as error:
            raise InputError(f"the agent is not valid: {explain(error)}") from None
        self._require_tools(scope, agent.tools or ())
        if not await state.get(scope, name) and len(await state.scan(scope, limit=MAX_AGENTS)) == MAX_AGENTS:
            raise InputError(f"a scope may have at most {MAX_AGENTS} agents")
        await state.put(scope, name, agent.model_dump())
        return agent

    async def get(self, scope: Scope | str, name: str) -> NamedAgent:
        if agent := await lookup(self._host, Scope(scope), name):
            return agent
        raise NotFoundError(f"no agent is named {name!r}")

    async def list(self, scope: Scope | str) -> Sequence[NamedAgent]:
        nearest = {e.key: e.value for each in Scope(scope).lineage for e in await self._host.state.scan(each)}
        return [NamedAgent.model_validate(nearest[name]) for name in sorted(nearest)]

    async def remove(self, scope: Scope | str, name: str) -> None:
        if not await self._host.state.delete(Scope(scope), name):
            raise NotFoundError(f"this scope has no agent of its own named {name!r}")

    async def call(
        self,
        scope: Scope | str,
        name: str,
        input: Any,
        *,
        conversation: str | None = None,
        role: str | None = None,
        idempotency_key: str | None = None,
    ) -> AgentResult:
        """One turn of a named agent, in a new conversation unless one is named. `input` is a text or a JSON value."""
        agent = await self.get(scope, name)
        try:
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError, RecursionError):
            raise InputError("the input must be a text or a JSON value") from None
        if agent.input_schema is not None:
            try:
                conform(agent.input_schema, input if isinstance(input, str) else json.loads(text))
            except InputError as error:
                raise InputError(f'the input does not fit the schema of "{name}": {error}') from None
        persona = Persona(name, agent.prompt, agent.tools)
        conversation = conversation or (stable_id(name, idempotency_key) if idempotency_key else uuid.uuid4().hex)
        reply = await self._agent.run(
            text, scope=scope, conversation=conversation, role=role, persona=persona, idempotency_key=idempotency_key
        )
        if reply.status == "paused":
            return AgentResult(None, reply)
        if agent.output_schema is None:
            return AgentResult(reply.text, reply)
        if reply.stopped:
            raise OutputError(f'"{name}" gave no answer: {reply.stopped.replace("_", " ")}')
        return AgentResult(parse(reply.text, agent.output_schema), reply)

    def _require_tools(self, scope: Scope, names: Sequence[str]) -> None:
        memory = self._agent.memory
        if memory.settings.for_scope(scope).plugins.get("tools", {}).get("mcp_servers"):
            return  # a server's tools are known only once it is reached
        if unknown := [name for name in names if name not in memory.registry.tools]:
            raise InputError(f"no installed tool is named {unknown[0][:64]!r}")
