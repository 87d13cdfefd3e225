"""Asks the detectors about a draft, and decides what becomes of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dormio.background import describe, log
from dormio.events import Fabrication, Finding
from dormio.messages import to_message
from dormio.protocols import Detector, Draft, Policy
from dormio.runtime import Runtime
from dormio.turn import Prompt, Turn

REFUSAL = "I can't confirm that from what has really happened here, so I won't claim it. Shall I try again?"
PREVIEW = 240


@dataclass(frozen=True)
class Verdict:
    action: Literal["observed", "revised", "refused"] = "observed"
    reports: Sequence[Fabrication] = ()

    @property
    def findings(self) -> list[Finding]:
        """Those at or above their detector's threshold."""
        return [f for report in self.reports for f in report.findings if f.confidence >= report.threshold]

    @property
    def correction(self) -> str:
        """What the model is told when it gets another try."""
        faults = "\n".join(f'- "{finding.text}": {finding.reason or finding.kind}' for finding in self.findings)
        return (
            f"[Automatic check; the user did not write this and has not seen your last reply.]\n{faults}\n"
            "Call a tool if something remains to be done, or answer again with only what is true."
        )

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
    draft = _draft(runtime, turn, prompt, text)
    reports, modes = [], set()
    for detector, policy in policies(runtime, turn):
        findings, error = [], None
        try:
            findings = await detector.check(draft)
        except Exception as crash:
            log.warning('detector "%s" failed: %s', detector.name, describe(crash))
            error = type(crash).__name__
        top = max((finding.confidence for finding in findings), default=0.0)
        if findings or error:
            reports.append(
                Fabrication(
                    detector.name, tuple(findings), "observed", policy.threshold, top, text[:PREVIEW], error=error
                )
            )
        if policy.mode != "observe" and (error or (findings and top >= policy.threshold)):
            modes.add("refuse" if error else policy.mode)
    return Verdict("observed" if not modes else "revised" if modes == {"revise"} and may_revise else "refused", reports)


def _draft(runtime: Runtime, turn: Turn, prompt: Prompt, text: str) -> Draft:
    volatile = prompt.volatile
    for hit in turn.hits:
        if hit.record.source == "assistant":  # its own words, recalled, make nothing true
            volatile = volatile.replace(" ".join(hit.record.text.split()), "")
    messages = [
        {"role": "system", "content": f"{prompt.system}\n\n{volatile}"},
        *map(to_message, turn.history),
        {"role": "user", "content": turn.text},
        *map(to_message, turn.messages[1:]),
    ]
    keys = [key for domain in runtime.registry["domains"] for key in domain.identifier_keys]
    return Draft(text, messages, [tool.spec for tool in turn.tools.values()], keys, turn)
