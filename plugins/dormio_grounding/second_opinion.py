"""Ask the chat model about the findings that the rules are unsure of."""

from __future__ import annotations

import json
from dataclasses import replace
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, Field

from dormio import Draft, Finding, Host, Turn
from dormio.text import cut
from dormio_grounding.ledger import text_of
from dormio_grounding.stance import ENOUGH, SURE

_LATEST_MESSAGES, _MOST_TOOLS, _TOKENS = 20, 100, 400


class Opinion(BaseModel):
    """Which passages claim something that did not happen."""

    false_passages: list[int] = Field(description="Their numbers. Empty if all of them are true or claim nothing.")


async def reconsider(host: Host[Any], turn: Turn, draft: Draft, findings: list[Finding]) -> list[Finding]:
    """Each doubtful finding is confirmed or dropped. If the call fails, they stay as they are."""
    from langchain_core.messages import HumanMessage, SystemMessage

    doubtful = [finding for finding in findings if finding.kind == "action" and finding.confidence < ENOUGH]
    if not doubtful or any(finding.confidence >= ENOUGH for finding in findings):
        return findings
    tools = [spec.get("function") or spec for spec in draft.tools[:_MOST_TOOLS]]
    material = {
        "tools": {tool.get("name"): cut(str(tool.get("description") or ""), _TOKENS // 10) for tool in tools},
        "messages": [_shortened(each) for each in draft.messages[-_LATEST_MESSAGES:] if each["role"] != "system"],
        "reply": cut(draft.text, 4 * _TOKENS),
        "passages": {number: finding.text for number, finding in enumerate(doubtful, 1)},
    }
    instructions = files(__package__).joinpath("second_opinion.txt").read_text(encoding="utf-8")
    # As JSON, nothing that a user wrote can pose as another part of the request.
    prompt = [SystemMessage(instructions), HumanMessage(json.dumps(material, ensure_ascii=False, indent=1))]
    try:
        opinion = await host.ask_for(Opinion, turn.scope, prompt, purpose="second_opinion", turn=turn)
    except Exception as error:
        host.report("the second opinion", error)
        return findings
    confirmed = [
        replace(finding, confidence=SURE, reason=f"{finding.reason}; the chat model agrees")
        for number, finding in enumerate(doubtful, 1)
        if number in opinion.false_passages
    ]
    return sorted([*confirmed, *(each for each in findings if each not in doubtful)], key=lambda finding: finding.span)


def _shortened(message: Any) -> dict[str, Any]:
    calls = [cut(str(call.get("function", call)), _TOKENS) for call in message.get("tool_calls") or ()]
    shown = {key: message.get(key) for key in ("role", "name", "status")}
    shown |= {"content": cut(text_of(message.get("content")), _TOKENS), "calls": calls}
    return {key: value for key, value in shown.items() if value}
