"""Runs the enabled detectors on LangChain's messages."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from dormio import Briefing, Draft, Policy, Record, Turn
from dormio.events import Fabrication
from dormio.text import with_text
from dormio.text.messages import role_of

Mode = Literal["off", "observe", "revise", "refuse"]

FINDINGS = "dormio_findings"
PREVIEW = 240


def as_dict(message: BaseMessage) -> dict[str, Any]:
    """OpenAI style, with the message's id and without its reasoning."""
    role = role_of(message.type) or str(getattr(message, "role", message.type))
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


def as_record(message: BaseMessage) -> Record:
    """What `Turn.messages` holds. It is never stored."""
    fields = as_dict(message)
    source: Any = fields["role"] if fields["role"] in ("assistant", "tool") else "user"
    metadata = {key: fields[key] for key in ("tool_call_id", "name", "status") if source == "tool"}
    return Record(text=fields["content"], layer="episodic", kind="message", source=source, metadata=metadata)


@dataclass(frozen=True)
class Checker:
    """Each detector follows its own policy, except that `mode` overrides the grounding plugin's."""

    turn: Turn
    mode: Mode | None
    original: ModelRequest[Any]
    """Drafts are judged against this, since recalled requests and a correction would pass for the user's words."""
    recalled: Briefing

    async def review(
        self, request: ModelRequest[Any], response: ModelResponse[Any], *, may_revise: bool
    ) -> ModelRequest[Any] | ModelResponse[Any]:
        """The response to pass on, or the request that gives the model another try."""
        reply, active = response.result[0] if response.result else None, self._policies()
        if not active or not isinstance(reply, AIMessage) or not reply.text.strip():
            return response
        reports, findings, objecting = [], [], []
        for detector, policy in active:
            report = await self._ask(detector, policy, reply)
            flagged = [finding for finding in report.findings if finding.confidence >= policy.threshold]
            reports += [report] if report.findings or report.error else []
            findings += flagged
            if policy.mode != "observe" and (flagged or report.error) and response.structured_response is None:
                objecting.append(policy)
                final = report.error or any(finding.kind in policy.refuse_kinds for finding in flagged)
                may_revise &= policy.mode == "revise" and not final

        if objecting and may_revise and not reply.tool_calls:
            self._announce(reports, action="revised")
            return request.override(messages=[*request.messages, reply, HumanMessage(Policy.correction(findings))])
        if objecting:
            refusal = next((policy.refusal for policy in objecting if policy.refusal != Policy.refusal), Policy.refusal)
            # Text that comes with calls is only withheld: the calls may yet make it true.
            reply = with_text(reply, "" if reply.tool_calls else refusal)
            self._announce(reports, action="refused", replacement=reply.text[:PREVIEW])
        else:
            self._announce(reports)
        if not findings and not any(report.error for report in reports):
            return response
        marked = {"response_metadata": reply.response_metadata | {FINDINGS: list(map(asdict, findings))}}
        return ModelResponse([reply.model_copy(update=marked), *response.result[1:]], response.structured_response)

    def _policies(self) -> list[tuple[Any, Policy]]:
        if self.mode not in (None, "off"):
            self.turn.memory.host("grounding")  # raises if the plugin is not enabled
        active = []
        for detector in self.turn.memory.registry["detectors"]:
            policy = detector.policy(self.turn) if hasattr(detector, "policy") else Policy()
            if self.mode and detector.name == "grounding":
                policy = replace(policy, mode=self.mode)
            if policy.mode != "off":
                active.append((detector, policy))
        return active

    async def _ask(self, detector: Any, policy: Policy, reply: AIMessage) -> Fabrication:
        report = Fabrication(detector.name, (), "observed", policy.threshold, 0, reply.text[:PREVIEW])
        try:
            findings = tuple(await detector.check(self._draft(reply)))
        except Exception as crash:
            return replace(report, error=type(crash).__name__)
        return replace(report, findings=findings, confidence=max((each.confidence for each in findings), default=0))

    def _draft(self, reply: AIMessage) -> Draft:
        prompt = self.original.system_message.text if self.original.system_message else ""
        told = {"role": "system", "content": f"{prompt}\n\n{self.recalled}"}
        tools = [convert_to_openai_tool(tool) for tool in self.original.tools]
        keys = [key for domain in self.turn.memory.registry["domains"] for key in domain.identifier_keys]
        return Draft(str(reply.text), [told, *map(as_dict, self.original.messages)], tools, keys, self.turn)

    def _announce(self, reports: list[Fabrication], **outcome: Any) -> None:
        for report in reports:
            self.turn.emit(replace(report, **outcome))
