"""Whether a claim looks back on an earlier turn's call, or passes it off as what was asked for just now."""

from __future__ import annotations

from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import listed
from dormio_grounding.ledger import Ledger
from dormio_grounding.matching import Fit, fit
from dormio_grounding.requests import Request
from dormio_grounding.stance import was_asked


def is_stale(claim: Claim, successes: list[Call], writes: list[Call], ledger: Ledger) -> bool:
    """Whether only earlier turns' calls suit a claim that answers what was asked just now."""
    current = [call for call in writes if call.turn == ledger.turn]
    # A summary at the end of a turn that did something may well go over the earlier turns too.
    if any(call.succeeded for call in current) or claim.recalled or claim.background:
        return False
    if _says_something_new(claim, successes, ledger):
        return True
    awaited = _is_awaited(claim, ledger.request, nothing_ran=not current)
    return awaited and not any(_looks_back_on(claim, call, ledger) for call in successes)


def _is_awaited(claim: Claim, request: Request, *, nothing_ran: bool) -> bool:
    """Whether the user asked for it, by name or not: "PayPal is fine", "and the other one"."""
    if nothing_ran and (request.answers or request.goes_ahead or (request.goes_along and request.wants_another)):
        return True
    # Talk of a refund does not ask again for the return that brought it about.
    by_name = not claim.actions or not claim.actions.isdisjoint(request.actions)
    return (by_name or request.answers) and was_asked(claim, [request])


def _says_something_new(claim: Claim, successes: list[Call], ledger: Ledger) -> bool:
    """A look back can only repeat. This has a name or a number that those calls and their reports all lack."""
    request = ledger.request
    new = claim.object_words | claim.details
    for call in successes:
        new = new - call.words - call.ids - ledger.after(call).reported_words
    just_said = (new & request.said).difference(*(ledger.before(call).said for call in successes))
    if just_said and (request.goes_along or request.wants_action or just_said & claim.details):
        return True
    # Where each call's result names its object, the name of another object that a read has shown is new too.
    named = all(call.value_words & ledger.after(call).reported_words for call in successes)
    side_effect = claim.actions <= {"pay", "refund", "send"}
    return named and not side_effect and not (new & claim.object_words).isdisjoint(ledger.read_words)


def _looks_back_on(claim: Claim, call: Call, ledger: Ledger) -> bool:
    request, direct = ledger.request, fit(claim, call) is Fit.DIRECT
    final = direct and bool(claim.actions & listed("tools", "actions", "final"))
    moved_on = any(len(key) == len(call.target) for key in request.ids - call.ids)
    if call.target in claim.ids and (final or (moved_on and call.target not in request.ids)):
        return True
    as_promised = claim.fresh and request.answers
    if not as_promised and _names_its_object(claim, call, ledger):
        return True
    if moved_on or request.wants_another:
        return False
    if not direct:
        # People go on asking for a refund that an earlier cancellation has already brought about.
        return "refund" in claim.actions and not (claim.fresh or request.agreed)
    if call.turn == ledger.turn - 1 and not request.was_told_of_work:
        # The agent acted first and asked afterwards, so this is the call's first report.
        return True
    other_things = request.things and claim.things.isdisjoint(request.things) and claim.things & call.tool.things
    return bool(other_things) and not as_promised


def _names_its_object(claim: Claim, call: Call, ledger: Ledger) -> bool:
    """Whether the claim calls its object by a word from the time of this call, which the request does not use."""
    request, known = ledger.request, ledger.after(call).reported_words & call.value_words
    # The same kind of work on another object is asked for in the same words, so only the call's data tells then.
    if not (request.wants_another or was_asked(claim, [request])):
        known |= ledger.before(call).words
    return bool(claim.object_words & known - request.words)
