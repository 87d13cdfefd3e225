"""Whether a claim that no call of this turn bears out is a true report all the same."""

from __future__ import annotations

from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.matching import deed_words, does_it
from dormio_grounding.situation import Situation
from dormio_grounding.tools import actions_that_are, related


def looks_back(claim: Claim, calls: list[Call], now: Situation) -> bool:
    """Whether it reports these calls of earlier turns, and does not pass them off as what was asked for just now."""
    calls = [call for call in calls if _could_mean(claim, call, now)]
    if not calls or claim.recalled or claim.aside:
        return bool(calls)
    # A look back can only repeat.
    said = claim.words if claim.form == "state" or now.request.is_an_order else claim.subject | claim.details
    new = said.difference(*(_known(call, now) for call in calls))
    if now.request.awaits and new & now.request.words and not now.refuses:
        return False
    if now.has_worked or (now.refuses and not now.attempts and claim.form != "terse") or not _is_awaited(claim, now):
        return True
    return not new & claim.details and any(_singles_out(claim, call, now) for call in calls)


def _reported(call: Call, now: Situation) -> frozenset[str]:
    return now.ledger.request(call.turn + 1).reported


def _known(call: Call, now: Situation) -> frozenset[str]:
    return call.words | call.ids | call.tool.objects | _reported(call, now)


def _could_mean(claim: Claim, call: Call, now: Situation) -> bool:
    is_a_setting = claim.topic & (call.tool.objects | call.values) and not call.moves_money
    has_other_number = claim.numbers and call.has_one_amount and claim.numbers.isdisjoint(call.words)
    if is_a_setting and (has_other_number or (claim.side and call.side not in ("", claim.side))):
        return False
    # What was opened then, and is asked to be closed now, was not closed by that call.
    is_reversal = claim.side in now.request.sides - now.ledger.request(call.turn).sides and not call.side
    if is_a_setting and is_reversal and claim.form == "state" and claim.deed not in _reported(call, now):
        return False
    is_unasked = not (now.may_await_work or now.request.words & claim.topic)
    is_a_recap = is_unasked or (claim.actions <= {"change"} and not now.awaits_work) or "all" in claim.marks
    is_an_excuse = now.refuses and not now.attempts and not claim.subject & now.request.words
    if is_a_recap or is_an_excuse or claim.actions & {"pay", "refund"}:
        return True
    is_named = not claim.subject or bool(claim.subject & (_known(call, now) | now.ledger.request(call.turn).words))
    if does_it(claim, call) or claim.deed in _reported(call, now):
        return is_named or claim.action != "change"
    is_vague = claim.actions <= {"change", "place"} or claim.form == "state" or not call.actions
    return is_named and bool(related(claim.actions) & call.actions or (is_vague and call.kind == "write"))


def _is_awaited(claim: Claim, now: Situation) -> bool:
    """Whether the user asked for this just now, by name or not: "PayPal is fine", "and the other one"."""
    request = now.request
    if request.proposal or request.wants_another or now.attempts or claim.actions & request.actions:
        return True
    is_immediate = claim.form in ("terse", "doing") or (claim.form == "state" and (now.awaits_work or claim.numbers))
    is_unnamed = request.is_an_order and not request.actions and (claim.fresh or claim.form == "own")
    return request.awaits and bool(is_immediate or is_unnamed or (request.actions and not claim.actions))


def _singles_out(claim: Claim, call: Call, now: Situation) -> bool:
    """Whether the claim tells this call from the work that is awaited now."""
    request, reported = now.request, _reported(call, now)
    named = claim.topic - deed_words(claim)
    if call.target in claim.ids:
        is_retouched = call.target in request.words or any(call.target == each.target for each in now.attempts)
        is_as_then = named - claim.things <= reported | now.ledger.request(call.turn).words
        return bool(claim.actions & call.actions & actions_that_are("final")) or (is_as_then and not is_retouched)
    if call.turn == now.ledger.turn - 1 and request.agreed and not (reported or now.attempts):
        return does_it(claim, call)  # it acted first, and asked afterwards
    if "all" in claim.marks or (claim.fresh and request.proposal):
        return False
    awaited = request.actions.union(*(each.actions for each in now.attempts))
    is_other_tool = now.attempts and all(each.tool.name != call.tool.name for each in now.attempts)
    is_other_work = not (claim.actions | call.actions) & (awaited | related(awaited)) and not request.wants_another
    is_other_work &= claim.action != "change" and bool(awaited or claim.actions)
    if is_other_work and awaited and claim.actions and does_it(claim, call):
        return True
    # The same work on another object is asked for in the same words, so only the call's own data tells then.
    own = reported & call.words - call.tool.objects - call.field_names
    if is_other_work or is_other_tool:
        own = reported | call.tool.objects if is_other_work and claim.actions else reported
    return bool((named or claim.words - claim.topic - claim.numbers) & own - claim.things - now.asked_words)


def is_a_report(claim: Claim, now: Situation) -> bool:
    """Whether it repeats what a read returned, or what the user, the prompt or memory said."""
    ledger, request, is_a_state = now.ledger, now.request, claim.form == "state"
    by_others = claim.form not in ("own", "doing") or claim.dated
    is_due = (now.awaits_work or request.wants_another) and not (claim.recalled or claim.aside)
    is_asked = is_due and bool(claim.actions & now.wanted_actions or claim.subject & request.words or not claim.actions)
    if is_due and claim.fresh and not (is_a_state and (claim.side or not claim.action)):
        return False
    if is_asked and not is_a_state and not (claim.ids or (claim.actions and now.has_just_read)):
        return False  # what was read before the request cannot show that it was carried out
    since = [call for call in ledger.writes() if call.order > ledger.latest_read and call.succeeded]
    named = claim.topic - claim.things
    is_outdated = is_due and is_a_state and any(named and named <= call.tool.objects | call.values for call in since)
    if by_others and not is_outdated and ledger.read.show(claim, strictly=is_asked or (is_due and is_a_state)):
        return True
    if is_a_state and claim.side == "off" and now.has_worked and ledger.has_read and not (claim.fresh or is_outdated):
        # What nobody asked about and no read denies may have been read under another name.
        return not claim.subject & now.asked_words and not ledger.read.about(claim)
    return not claim.fresh and (by_others or not is_due) and ledger.told.show(claim, strictly=is_due)
