"""Asks the detectors about a draft, and decides what becomes of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dormio.contracts import vocabulary
from dormio.contracts.protocols import Detector, Draft, Policy
from dormio.contracts.turn import Prompt, Turn
from dormio.events import Fabrication, Finding
from dormio.hosting.runtime import Runtime
from dormio.memory.messages import to_message
from dormio.text import brief

PREVIEW = 240


@dataclass(frozen=True)
class Verdict:
    action: Literal["observed", "revised", "refused"] = "observed"
    reports: Sequence[Fabrication] = ()
    passed: bool = False
    """Whether the draft was checked, and nothing reached a threshold."""
    refusal: str = ""

    @property
    def findings(self) -> list[Finding]:
        """Those at or above their detector's threshold."""
        return [f for report in self.reports for f in report.findings if f.confidence >= report.threshold]

    def announce(self, turn: Turn, replacement: str | None) -> None:
        for report in self.reports:
            turn.emit(replace(report, action=self.action, replacement=replacement and replacement[:PREVIEW]))


def policies(runtime: Runtime, turn: Turn) -> list[tuple[Detector, Policy]]:
    every = ((d, d.policy(turn) if hasattr(d, "policy") else Policy()) for d in runtime.registry["detectors"])
    return [(detector, policy) for detector, policy in every if policy.mode != "off"]


def holds_text(runtime: Runtime, turn: Turn) -> bool:
    """Whether a draft must be checked before any of it is streamed."""
    return any(policy.mode != "observe" for _, policy in policies(runtime, turn))


async def review(runtime: Runtime, turn: Turn, prompt: Prompt, text: str, *, may_revise: bool) -> Verdict:
    if not (active := policies(runtime, turn)):
        return Verdict()
    draft = _draft(runtime, turn, prompt, text)
    reports, objecting, passed = [], [], True
    for detector, policy in active:
        report = await _ask(runtime, detector, policy, draft)
        kinds = {finding.kind for finding in report.findings if finding.confidence >= policy.threshold}
        reports += [report] if report.findings or report.error else []
        passed &= not (kinds or report.error)
        if policy.mode != "observe" and (kinds or report.error):
            objecting.append(policy)
            may_revise &= policy.mode == "revise" and not report.error and kinds.isdisjoint(policy.refuse_kinds)
    refusal = next((policy.refusal for policy in objecting if policy.refusal != Policy.refusal), Policy.refusal)
    return Verdict("observed" if not objecting else "revised" if may_revise else "refused", reports, passed, refusal)


async def _ask(runtime: Runtime, detector: Detector, policy: Policy, draft: Draft) -> Fabrication:
    try:
        findings, error = tuple(await detector.check(draft)), None
        top = max((finding.confidence for finding in findings), default=0.0)
    except Exception as crash:
        runtime.failures.report(f'detector "{detector.name}" failed', crash)
        findings, error, top = (), type(crash).__name__, 0.0
    return Fabrication(detector.name, findings, "observed", policy.threshold, top, draft.text[:PREVIEW], error=error)


def _draft(runtime: Runtime, turn: Turn, prompt: Prompt, text: str) -> Draft:
    own = _own_lines(turn)

    def without_own(recalled: str) -> str:
        return "\n".join(line for line in recalled.split("\n") if not any(start in line for start in own))

    messages = [
        {"role": "system", "content": f"{prompt.system}\n\n{without_own(prompt.volatile)}"},
        *map(to_message, turn.history),
        {"role": "user", "content": turn.text},
        *map(to_message, turn.messages[1:]),
    ]
    for message in messages:
        if message["role"] == "tool" and "<memory" in message["content"]:
            message["content"] = without_own(message["content"])
    tools = [tool.spec | {"annotations": {"readOnlyHint": tool.read_only}} for tool in turn.tools.values()]
    keys = [key for domain in runtime.registry["domains"] for key in domain.identifier_keys]
    return Draft(text, messages, tools, keys, turn)


def _own_lines(turn: Turn) -> tuple[str, ...]:
    """How the recalled lines begin that are the assistant's own word, and did not pass this check when it was said."""
    hits = [hit for hit in turn.hits if hit.record.source == "assistant" and not vocabulary.CHECKED.of(hit.record)]
    shown = (brief([hit.replace(spans=spans)], 1000)[0] for hit in hits for spans in {hit.spans, hit.spans[:1]})
    return tuple(block.split("\n")[-2][:80] for block in shown if block)
