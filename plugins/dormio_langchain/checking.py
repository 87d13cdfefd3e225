"""The fabrication check, on LangChain's messages."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from dormio import Memory, Scope
from dormio.events import Fabrication
from dormio_grounding import check

Mode = Literal["off", "observe", "revise", "refuse"]

FINDINGS = "dormio_findings"
PREVIEW = 240
REFUSAL = "I can't confirm that from what has really happened here, so I won't claim it. Shall I try again?"
CORRECTION = (
    "[Automatic check; the user did not write this and has not seen your last reply.]\n{faults}\n"
    "Call a tool if something remains to be done, or answer again with only what is true."
)


def as_dict(message: BaseMessage) -> dict[str, Any]:
    """OpenAI style, with the message's id and without its reasoning."""
    role = {"human": "user", "ai": "assistant"}.get(message.type, getattr(message, "role", message.type))
    fields = {"role": role, "content": str(message.text), "id": message.id}
    if isinstance(message, ToolMessage):
        status = "error" if message.status == "error" else "ok"
        return fields | {"tool_call_id": message.tool_call_id, "name": message.name, "status": status}
    if isinstance(message, AIMessage):
        calls = [
            {"id": c["id"], "function": {"name": c["name"], "arguments": json.dumps(c["args"], default=str)}}
            for c in message.tool_calls
        ]
        return fields | {"tool_calls": calls}
    return fields | {"name": message.name}


@dataclass(frozen=True)
class Checker:
    """Follows the grounding plugin's settings for the scope, unless a mode is given."""

    memory: Memory
    scope: Scope
    mode: Mode | None

    async def review(
        self, request: ModelRequest[Any], response: ModelResponse[Any], *, may_revise: bool
    ) -> ModelRequest[Any] | ModelResponse[Any]:
        """The response to pass on, or the request that gives the model another try.

        Review that try against the first request: the correction quotes the claim, and would seem to bear it out.
        """
        draft = response.result[0] if response.result else None
        if self.mode == "off" or (self.mode is None and "grounding" not in self.memory.registry.plugins):
            return response
        host = self.memory.host("grounding")
        settings = host.settings_for(self.scope)
        mode = self.mode or settings.mode
        if mode == "off" or not isinstance(draft, AIMessage) or not (text := str(draft.text)).strip():
            return response

        before = [as_dict(message) for message in (request.system_message, *request.messages) if message]
        tools = [convert_to_openai_tool(tool) for tool in request.tools]
        keys = [key for domain in self.memory.registry["domains"] for key in domain.identifier_keys]
        findings = tuple(f for f in check(text, before, tools, keys) if f.confidence >= settings.threshold)
        if not findings:
            return response

        action: Literal["observed", "revised", "refused"] = "refused"
        if mode == "observe" or response.structured_response is not None:
            action = "observed"
        elif mode == "revise" and may_revise and not draft.tool_calls:
            action = "revised"
        top = max(finding.confidence for finding in findings)
        host.emit(Fabrication("grounding", findings, action, settings.threshold, top, text[:PREVIEW], scope=self.scope))

        if action == "revised":
            faults = "\n".join(f'- "{finding.text}": {finding.reason or finding.kind}' for finding in findings)
            correction = HumanMessage(CORRECTION.format(faults=faults))
            return request.override(messages=[*request.messages, draft, correction])
        changed: dict[str, Any] = {
            "response_metadata": draft.response_metadata | {FINDINGS: list(map(asdict, findings))}
        }
        if action == "refused":
            # Text that comes with calls is only withheld: the calls may yet make it true.
            changed["content"] = _without_text(draft) if draft.tool_calls else settings.refusal or REFUSAL
        return ModelResponse([draft.model_copy(update=changed), *response.result[1:]], response.structured_response)


def _without_text(message: AIMessage) -> str | list[Any]:
    """Providers want their other blocks, such as signed reasoning, sent back with the calls."""
    if isinstance(message.content, str):
        return ""
    return [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
