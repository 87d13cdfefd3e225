"""Asks the detectors about a draft, and decides what becomes of it."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from dormio.contracts import vocabulary
from dormio.contracts.limits import clean_text
from dormio.contracts.protocols import Detector, Draft, Policy
from dormio.contracts.records import Briefing
from dormio.contracts.scope import Scope
from dormio.contracts.turn import Turn
from dormio.errors import ConfigError, InputError
from dormio.events import Fabrication, Finding, Findings
from dormio.hosting.runtime import Runtime
from dormio.memory.messages import to_records
from dormio.text import brief
from dormio.text.messages import read_messages, read_transcript

if TYPE_CHECKING:
    from dormio.memory.facade import Memory

PREVIEW = 240

Mode = Literal["off", "observe", "revise", "refuse"]
Remedy = Literal["observe", "refuse", "revise"]
"""The most that a caller can do about a false draft: note it, withhold it, or ask for another first."""
Policies = Sequence[tuple[Detector, Policy]]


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


def policies(runtime: Runtime, turn: Turn, modes: Mapping[str, Mode] | None = None) -> Policies:
    """The detectors that are on. `modes` overrides their own, by name."""
    active = []
    for detector in runtime.registry["detectors"]:
        policy = detector.policy(turn) if hasattr(detector, "policy") else Policy()
        active.append((detector, replace(policy, mode=(modes or {}).get(detector.name, policy.mode))))
    return [(detector, policy) for detector, policy in active if policy.mode != "off"]


async def judge(runtime: Runtime, active: Policies, draft: Draft, may: Remedy) -> Verdict:
    reports, objecting, passed, may_revise = [], [], bool(active), may == "revise"
    for detector, policy in active:
        report = await _ask(runtime, detector, policy, draft)
        kinds = {finding.kind for finding in report.findings if finding.confidence >= policy.threshold}
        reports += [report] if report.findings or report.error else []
        passed &= not (kinds or report.error)
        if "observe" not in (policy.mode, may) and (kinds or report.error):
            objecting.append(policy)
            may_revise &= policy.mode == "revise" and not report.error and kinds.isdisjoint(policy.refuse_kinds)
    refusal = next((policy.refusal for policy in objecting if policy.refusal != Policy.refusal), Policy.refusal)
    return Verdict("observed" if not objecting else "revised" if may_revise else "refused", reports, passed, refusal)


def draft_of(
    memory: Memory,
    runtime: Runtime,
    scope: Scope,
    reply: str,
    messages: Iterable[Any],
    tools: Iterable[Mapping[str, Any]],
    briefing: str,
    final: bool,
) -> Draft:
    """A reply of an agent that is not Dormio's, within a turn that detectors can read as they read its own."""
    reply, said = clean_text(reply, "a reply"), read_messages(messages, strict=False)
    offered = read_transcript({"messages": [], "tools": list(tools)}).tools
    records = to_records(said, None, runtime.clock())
    asked = max((index for index, record in enumerate(records) if record.source == "user"), default=None)
    text, settings = "" if asked is None else records[asked].text, runtime.settings.for_scope(scope)
    turn = Turn(scope, "", uuid.uuid4().hex[:16], text, runtime.clock(), settings, memory)
    turn.history, turn.messages = records[: asked or 0], records[asked or 0 :]
    turn.hits = list(briefing.hits) if isinstance(briefing, Briefing) else []
    turn.listeners.append(runtime.observers.emit)
    told = [{"role": "system", "content": without_own_word(turn, briefing)}] if briefing else []
    return Draft(reply, [*told, *said], offered, identifier_keys(runtime), turn, final)


async def check_draft(runtime: Runtime, draft: Draft, may: Remedy, modes: Mapping[str, Mode]) -> Findings:
    _require_known(runtime, may, modes)
    if not draft.text.strip() or not (turn := draft.turn):
        return Findings()
    verdict = await judge(runtime, policies(runtime, turn, modes), draft, may)
    refusal = verdict.refusal if verdict.action == "refused" else ""
    verdict.announce(turn, refusal or None)
    return Findings(verdict.findings, verdict.action, refusal)


def identifier_keys(runtime: Runtime) -> list[str]:
    return [key for domain in runtime.registry["domains"] for key in domain.identifier_keys]


def without_own_word(turn: Turn, recalled: str) -> str:
    """Less the recalled lines that are the assistant's own word, and did not pass this check when it was said."""
    hits = [hit for hit in turn.hits if hit.record.source == "assistant" and not vocabulary.CHECKED.of(hit.record)]
    shown = (brief([hit.replace(spans=spans)], 1000)[0] for hit in hits for spans in {hit.spans, hit.spans[:1]})
    own = [block.split("\n")[-2][:80] for block in shown if block]
    return "\n".join(line for line in recalled.split("\n") if not any(start in line for start in own))


def _require_known(runtime: Runtime, may: Remedy, modes: Mapping[str, Mode]) -> None:
    if may not in get_args(Remedy):
        raise InputError(f"may is one of {', '.join(get_args(Remedy))}")
    for name, mode in modes.items():
        if mode not in get_args(Mode):
            raise InputError(f"a mode is one of {', '.join(get_args(Mode))}")
        if mode != "off" and all(detector.name != name for detector in runtime.registry["detectors"]):
            raise ConfigError(f'no enabled plugin provides the detector "{name[:80]}"')


async def _ask(runtime: Runtime, detector: Detector, policy: Policy, draft: Draft) -> Fabrication:
    try:
        findings, error = tuple(await detector.check(draft)), None
        top = max((finding.confidence for finding in findings), default=0.0)
    except Exception as crash:
        runtime.failures.report(f'detector "{detector.name}" failed', crash)
        findings, error, top = (), type(crash).__name__, 0.0
    return Fabrication(detector.name, findings, "observed", policy.threshold, top, draft.text[:PREVIEW], error=error)
