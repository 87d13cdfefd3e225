"""The fabrication check, on LangChain's messages."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from dormio import Memory, Policy, Scope
from dormio.events import Fabrication
from dormio.text import with_text
from dormio_grounding import check

Mode = Literal["off", "observe", "revise", "refuse"]

FINDINGS = "dormio_findings"
PREVIEW = 240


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
    original: ModelRequest[Any]
    """Drafts are judged against this, since recalled requests and a correction would pass for the user's words."""
    recalled: str

    async def review(
        self, request: ModelRequest[Any], response: ModelResponse[Any], *, may_revise: bool
    ) -> ModelRequest[Any] | ModelResponse[Any]:
        """The response to pass on, or the request that gives the model another try."""
        draft = response.result[0] if response.result else None
        if self.mode == "off" or (self.mode is None and "grounding" not in self.memory.registry.plugins):
            return response
        host = self.memory.host("grounding")
        settings = host.settings_for(self.scope)
        mode = self.mode or settings.mode
        if mode == "off" or not isinstance(draft, AIMessage) or not (text := str(draft.text)).strip():
            return response

        report = self._report(text, settings.threshold)
        findings = [finding for finding in report.findings if finding.confidence >= settings.threshold]
        if not (findings or report.error):
            if report.findings:
                host.emit(report)
            return response
        if mode == "observe" or response.structured_response is not None:
            host.emit(report)
        elif mode == "revise" and may_revise and findings and not draft.tool_calls:
            host.emit(replace(report, action="revised"))
            return request.override(messages=[*request.messages, draft, HumanMessage(Policy.correction(findings))])
        else:
            # Text that comes with calls is only withheld: the calls may yet make it true.
            draft = with_text(draft, "" if draft.tool_calls else settings.refusal)
            host.emit(replace(report, action="refused", replacement=draft.text[:PREVIEW]))
        marked = {"response_metadata": draft.response_metadata | {FINDINGS: list(map(asdict, findings))}}
        return ModelResponse([draft.model_copy(update=marked), *response.result[1:]], response.structured_response)

    def _report(self, text: str, threshold: float) -> Fabrication:
        report = Fabrication("grounding", (), "observed", threshold, 0, text[:PREVIEW], scope=self.scope)
        keys = [key for domain in self.memory.registry["domains"] for key in domain.identifier_keys]
        try:
            told = (self.original.system_message, SystemMessage(self.recalled), *self.original.messages)
            before = [as_dict(message) for message in told if message]
            findings = tuple(check(text, before, map(convert_to_openai_tool, self.original.tools), keys))
        except Exception as crash:
            return replace(report, error=type(crash).__name__)
        return replace(report, findings=findings, confidence=max((each.confidence for each in findings), default=0))
