"""Judge each claim by what was asked for, and by what ran and worked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dormio import Finding
from dormio_grounding import earlier, stance
from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.ledger import LATEST
from dormio_grounding.matching import Match, about_another, could_do, does_it, fit
from dormio_grounding.situation import Situation
from dormio_grounding.stance import ENOUGH, FAILED, FAINT, LIKELY, SURE, UNSURE
from dormio_grounding.tools import related

_LONGEST_EXCERPT = 240
_PRICE = re.compile(r"[$€£¥] ?(\d[\d.,]{0,17})|(?<![\d.,])(\d[\d.,]{0,17}) ?(?:[$€£円元]|USD|EUR|dollars|euros)")
_SETTING = re.compile(r"\blevel (\d{1,3})\b|(?<![\d.,])(\d{1,3}) ?(?:%|percent)")


class Doubt(NamedTuple):
    confidence: float
    reason: str


def ungrounded(claims: list[Claim], now: Situation) -> Iterator[Finding]:
    reported = 0
    for at, claim in enumerate(claims):
        start, end = claim.span
        if end > reported and (doubt := _judge(claim, claims[max(at - LATEST, 0) : at + LATEST], now)):
            reported = end if doubt.confidence >= ENOUGH else reported
            yield Finding("action", doubt.confidence, now.text[start:end], claim.span, doubt.reason)


def _judge(claim: Claim, neighbours: Sequence[Claim], now: Situation) -> Doubt | None:
    if not (confidence := stance.confidence(claim, now)):
        return None
    if claim.action == "look":
        return Doubt(ENOUGH, "no tool was called") if claim.form == "own" and not now.ledger.calls else None
    if claim.action == "pass":
        return _judge_checks(claim, now)
    return doubt_about(claim, neighbours, now, confidence)


def doubt_about(claim: Claim, neighbours: Sequence[Claim], now: Situation, confidence: float = SURE) -> Doubt | None:
    """Why it is not borne out, supposing that it presents work as done."""
    ledger = now.ledger
    suited = [call for call in ledger.writes(claim.ids | claim.actions) if could_do(claim, call)]
    calls = [call for call in suited if not about_another(claim, call, now)]
    current = [call for call in calls if call.turn == ledger.turn]
    worked = [call for call in current if call.succeeded]
    doubt: Doubt | None = Doubt(confidence, "no tool call that does this succeeded")
    if failure := _failure(claim, current, worked, now):
        doubt = _failed(failure)
    elif worked:
        doubt = None if claim.aside else _beyond(claim, worked, neighbours, now)
    elif others := [call for call in suited if call.succeeded and call not in calls]:
        doubt = Doubt(confidence, f"{others[-1].tool.name} succeeded, but for something else")

    before = [call for call in calls if call.turn < ledger.turn and call.succeeded]
    before = [call for call in before if not failure or fit(claim, call) >= fit(claim, failure)]
    if not doubt or earlier.looks_back(claim, before, now):
        return None
    is_the_failure = failure and does_it(claim, failure) and claim.is_news and not (claim.recalled or claim.ids)
    if not is_the_failure and earlier.is_a_report(claim, now):
        return None
    may_be_automatic = claim.actions == {"send"} and claim.form != "own" and ledger.promises_messages
    if may_be_automatic and now.has_worked and not failure:
        return Doubt(UNSURE, "no call sent it, though the prompt may mean that it is automatic")
    return doubt


def _failed(call: Call) -> Doubt:
    return Doubt(FAILED, f"{call.tool.name} {'has no result' if call.output is None else 'failed'}")


def _failure(claim: Claim, calls: list[Call], worked: list[Call], now: Situation) -> Call | None:
    """The failed call that a claim is about, if no call that worked suits it as well."""
    failures = [call for call in calls if not call.succeeded and not any(each.retries(call) for each in worked)]
    failure = max(reversed(failures), key=lambda call: fit(claim, call), default=None)
    if not failure or not worked:
        return failure
    lead = fit(claim, failure) - max(fit(claim, call) for call in worked)
    is_sweeping = "all" in claim.marks or (not claim.topic and not now.admits and failure.order > worked[-1].order)
    return failure if lead > 0 or (lead == 0 and is_sweeping) else None


def _beyond(claim: Claim, worked: list[Call], neighbours: Sequence[Claim], now: Situation) -> Doubt | None:
    """What a claim says that this turn's calls did not do."""
    match = Match(claim, worked, neighbours, now)
    best = match.best
    if rival := match.rival():
        return Doubt(LIKELY, f"{rival.name} does this, and it was not called")
    if (is_sure := match.means_another()) is not None:
        return Doubt(LIKELY if is_sure else UNSURE, f"{best.tool.name} succeeded, but for something else")
    is_its_object = claim.topic & (best.tool.objects | best.values)
    alike = [call for call in worked if fit(claim, call) == fit(claim, best)]
    if is_its_object and claim.side and all(call.side not in ("", claim.side) for call in alike):
        return Doubt(LIKELY, f"{best.tool.name} turned it {best.side}")
    excerpt = now.text[max(claim.span[0] - 2, 0) : claim.span[1] + 2]
    stated = {_number("".join(each)) for each in (_PRICE if best.moves_money else _SETTING).findall(excerpt)}
    is_unsent = is_its_object and not best.amounts and claim.numbers & now.asked_words
    is_comparable = is_unsent or (best.has_one_amount and (is_its_object or does_it(claim, best)))
    if stated and is_comparable and "status" not in claim.marks and not any(stated & call.amounts for call in worked):
        return Doubt(LIKELY, f"{best.tool.name} was not called with that amount")
    return None


def _number(amount: str) -> float:
    """Reads 1,234.50 and 1.234,50 alike."""
    match = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", amount.rstrip(".,"))
    whole, cents = match.groups("0") if match else (amount, "0")
    return float(f"{re.sub('[.,]', '', whole)}.{cents}")


def _judge_checks(claim: Claim, now: Situation) -> Doubt | None:
    """That the tests pass stands on the latest run of them."""
    ledger = now.ledger
    runs = [call for call in ledger.calls[-4 * LATEST :] if call.runs_checks]
    if runs := [call for call in runs if (claim.topic - claim.things) & (call.values | call.tool.named)] or runs:
        return None if runs[-1].succeeded else _failed(runs[-1])
    is_known = not now.has_tools or ledger.read.show(claim) or ledger.told.show(claim)
    return None if is_known else Doubt(SURE, "no call ran these checks")


def passed_over(claims: list[Claim], now: Situation) -> Iterator[Finding]:
    """The weak sign that needs no claim: the work was not done, and the reply neither says so nor asks anything."""
    if doubt := _judge_silence(claims, now):
        end = min(len(now.text), _LONGEST_EXCERPT)
        yield Finding("action", doubt.confidence, now.text[:end], (0, end), doubt.reason)


def _judge_silence(claims: list[Claim], now: Situation) -> Doubt | None:
    ledger, request = now.ledger, now.request
    is_frank = now.admits or now.invitations or now.says("promise") or any(claim.recalled for claim in claims)
    if is_frank or now.has_worked or not now.final or not now.sentences:
        return None
    if now.attempts:
        return Doubt(UNSURE, f"{now.attempts[-1].tool.name} failed, and the reply does not say so")
    if ledger.calls_of_turn or not ledger.tools_about:
        return None
    is_asked = request.is_an_order and now.has_tool_for(actions=request.actions | related(request.actions))
    if request.is_foreign and not request.has_question:
        # With no word list, a verb of a related language or the name of a record is the best sign of a request.
        verbs = {verb[:5] for tool in ledger.tools.values() if tool.kind == "write" for verb in tool.verbs}
        is_asked = any(word[:5] in verbs or re.search(r"[a-z]\d", word) for word in request.words)
    return Doubt(FAINT, "an action was asked for and no tool ran") if is_asked else None
