"""Holding a named agent to its output schema, in a first turn and after a pause alike."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeVar

from dormio import Host, InputError, Middleware, ModelCall, ModelError, Part, Step, Turn, conform
from dormio_agents.spec import lookup

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

T = TypeVar("T")

FORMAT, RETRY = (files(__package__).joinpath(name).read_text("utf-8").strip() for name in ("format.txt", "retry.txt"))
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class OutputError(ModelError):
    """A named agent's answer broke its output schema twice."""


@dataclass
class Contract:
    schema: dict[str, Any]
    fault: str | None = None
    """What is wrong with the latest answer."""
    retried: bool = False
    correction: list[BaseMessage] = field(default_factory=list)


def parse(text: str, schema: dict[str, Any]) -> Any:
    """The JSON value of an answer, bare or in a code fence, if it fits the schema."""
    fenced = _FENCE.search(text)
    for candidate in (text, *(fenced.groups() if fenced else ())):
        try:
            value = json.loads(candidate)
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError):
            continue
        conform(schema, value)
        return value
    raise InputError("it is not JSON")


class CheckedOutput(Middleware):
    name = "agents"

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        agent = await lookup(self._host, turn.scope, turn.persona.name) if turn.persona else None
        if agent and agent.output_schema is not None:
            turn.notes[self.name] = Contract(agent.output_schema)
            turn.parts.append(Part(FORMAT.format(schema=json.dumps(agent.output_schema)), "cached", order=50))

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        if not (turn := step.turn) or not turn.persona:
            return await proceed()
        result = await proceed()
        contract: Contract | None = turn.notes.get(self.name)
        if step.name == "model" and contract and contract.fault:
            if not contract.retried:
                # The whole step runs again, so that budgets and traces see the second call too.
                contract.retried = True
                result = await proceed()
            if contract.fault:
                raise OutputError(f'the answer of "{turn.persona.name}" does not fit its schema: {contract.fault}')
        return result

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        contract: Contract | None = call.turn.notes.get(self.name) if call.turn and call.purpose == "reply" else None
        if contract is None:
            return await proceed(call)
        from langchain_core.messages import AIMessage, HumanMessage

        messages = [*call.messages, *contract.correction]
        contract.fault, contract.correction = None, []
        answer = await proceed(replace(call, messages=messages, on_text=lambda piece: None))
        if answer.tool_calls or answer.invalid_tool_calls:
            return answer
        try:
            value = parse(str(answer.text), contract.schema)
        except InputError as error:
            contract.fault = str(error)
            said = AIMessage(str(answer.text).strip() or "(nothing)")
            contract.correction = [said, HumanMessage(RETRY.format(fault=error))]
            return answer.model_copy(update={"content": ""})
        return answer.model_copy(update={"content": json.dumps(value, ensure_ascii=False)})
