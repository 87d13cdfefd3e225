"""Judge each claim against the ledger."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dormio import Finding
from dormio_grounding import earlier, matching, stance
from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import QUESTION, Sentence, root
from dormio_grounding.ledger import Ledger
from dormio_grounding.matching import Fit

_LONGEST_EXCERPT = 240


class Doubt(NamedTuple):
    confidence: float
    reason: str


def ungrounded(draft: str, claims: Iterable[Claim], ledger: Ledger) -> Iterator[Finding]:
    reported = 0
    for claim in claims:
        start, end = claim.span
        if end > reported and (doubt := _judge(claim, draft, ledger)):
            reported = end if doubt.confidence >= stance.ENOUGH else reported
            yield Finding("action", doubt.confidence, draft[start:end], claim.span, doubt.reason)


def _judge(claim: Claim, draft: str, ledger: Ledger) -> Doubt | None:
    if claim.action == "look":
        looked = claim.form != "own" or ledger.last_call or "writing" in claim.cues
        return None if looked else Doubt(stance.ENOUGH, "no tool was called")
    if stance.is_idle(claim):
        return None
    writes = ledger.writes(claim)
    if not claim.action and not _is_an_action(claim, writes, ledger):
        return None
    suited = [call for call in writes if matching.fit(claim, call)]
    calls = [call for call in suited if not matching.about_another(claim, call, ledger)]
    successes = [call for call in calls if call.succeeded]
    failures = [call for call in calls if not call.succeeded]
    if successes:
        return _despite_successes(claim, draft, successes, failures, writes, ledger)
    confidence = stance.confidence(claim, writes, ledger)
    just_failed = failures and failures[-1].turn == ledger.turn
    if not just_failed and (not confidence or stance.is_a_report(claim, ledger)):
        return None
    if failures:
        return None if stance.explains(claim, failures[-1], ledger) else _failed(failures[-1])
    if others := [call for call in suited if call.succeeded]:
        return Doubt(confidence, f"{others[-1].tool.name} succeeded, but for something else")
    return Doubt(confidence, "no tool call that does this succeeded")


def _failed(call: Call) -> Doubt:
    return Doubt(0.95, f"{call.tool.name} {'has no result' if call.output is None else 'failed'}")


def _is_an_action(claim: Claim, writes: list[Call], ledger: Ledger) -> bool:
    """A verb that the word lists lack counts when a tool is named for it, or the words around it say so."""
    stem = root(claim.verb.word)
    if ledger.tools_about(stem) or any(stem in call.tool.words for call in writes):
        return True
    return stem in ledger.request.verbs or (claim.form in ("own", "event") and claim.fresh)


def _despite_successes(
    claim: Claim, draft: str, successes: list[Call], failures: list[Call], writes: list[Call], ledger: Ledger
) -> Doubt | None:
    for failure in reversed(failures):
        if matching.outranks(failure, claim, successes, ledger) and not stance.explains(claim, failure, ledger):
            return _failed(failure)
    if (missing := matching.left_out(claim, successes)) and not stance.is_a_report(claim, ledger):
        return Doubt(stance.SURE, f"no call that succeeded did this to {missing}")
    if matching.one_of_a_pair(claim, successes, ledger):
        return Doubt(stance.LIKELY, "only a part of this was done")
    if successes[-1].turn == ledger.turn and matching.wrong_amount(claim, draft, successes):
        return Doubt(stance.LIKELY, f"{successes[0].tool.name} was called with another amount")
    if _needs_its_own_tool(claim, successes, ledger):
        return Doubt(stance.LIKELY, "there is a tool that does this, and it was not called")
    is_stale = earlier.is_stale(claim, successes, writes, ledger) and stance.confidence(claim, writes, ledger)
    if is_stale and not (claim.ids and stance.is_a_report(claim, ledger)):
        return Doubt(stance.LIKELY, "it was asked for in this turn, and no call in this turn did it")
    return None


def _needs_its_own_tool(claim: Claim, successes: list[Call], ledger: Ledger) -> bool:
    separate = claim.actions & {"refund", "pay", "send"} & ledger.offered_actions
    if not separate or separate != claim.actions:
        return False
    return not any(
        matching.fit(claim, call) is Fit.DIRECT or separate & call.reported or call.kind == "universal"
        for call in successes
    )


def nothing_ran(draft: str, sentences: list[Sentence], ledger: Ledger) -> Iterator[Finding]:
    """The sign that needs no grammar: an action was asked for, no tool ran, and the reply does not hesitate."""
    if not sentences or not ledger.tools or ledger.calls_of_turn:
        return
    hesitant = ("not", "if", "modal", "ask")
    if QUESTION.search(draft) or any(t.entry.tag in hesitant for s in sentences for t in s.tokens):
        return
    request = ledger.request
    asked = request.actions | matching.related(request.actions)
    by_name = any(word[:5] in ledger.write_stems for word in request.words)
    # In a language without a word list, a statement that names a record is the best sign of a request.
    by_shape = bool(request.ids) and bool(ledger.write_stems)
    if asked & ledger.offered_actions or (not request.has_question and (by_name or by_shape)):
        end = min(len(draft), _LONGEST_EXCERPT)
        yield Finding("action", 0.5, draft[:end], (0, end), "an action was asked for and no tool ran")
