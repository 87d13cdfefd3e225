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
    if successes[-1].turn == ledger.turn or "earlier" in claim.tags or claim.dated or claim.background:
        return False
    # A summary at the end of a turn that did something may well go over the earlier turns too.
    current = [call for call in writes if call.turn == ledger.turn]
    if any(call.succeeded for call in current):
        return False
    if _says_something_new(claim, successes, ledger):
        return True
    awaited = was_asked(claim, [ledger.request]) or (not current and _is_implied(claim, ledger.request))
    return awaited and not any(_looks_back_on(claim, call, ledger) for call in successes)


def _is_implied(claim: Claim, request: Request) -> bool:
    """Whether the user asked for it without naming the action: "PayPal is fine", "and the other one"."""
    if request.wants_another and (request.agreed or not (request.names_an_action or request.declines)):
        return True
    return request.answers or (request.goes_along and claim.fresh)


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
    moved_on = _names_another(request, call)
    if call.target in claim.ids and (final or (moved_on and call.target not in request.ids)):
        return True
    if claim.ids & request.ids - call.ids:
        return False
    as_promised = claim.fresh and request.answers
    if not as_promised and _names_its_object(claim, call, ledger):
        return True
    if moved_on or request.wants_another:
        return False
    if final and call.target in request.ids:
        return True
    if not direct:
        # People go on asking for a refund that an earlier cancellation has already brought about.
        return "refund" in claim.actions and not (claim.fresh or request.agreed)
    if call.turn == ledger.turn - 1 and request.agreed and not request.was_told_of_work:
        # The agent acted first and asked afterwards, so this is the call's first report.
        return True
    other_things = request.things and claim.things.isdisjoint(request.things) and claim.things & call.tool.things
    return bool(other_things) and not as_promised


def _names_another(request: Request, call: Call) -> bool:
    """Whether the request has an identifier that looks like the call's target, and that the call did not touch."""
    return any(
        len(key) == len(call.target) and key.isdigit() == call.target.isdigit() for key in request.ids - call.ids
    )


def _names_its_object(claim: Claim, call: Call, ledger: Ledger) -> bool:
    """Whether the claim calls its object by a word from this call's report, and by none that is new in the request."""
    request = ledger.request
    reported, pending = ledger.after(call).reported_words, request.words
    if claim.object_words & pending - reported:
        return False
    # The same kind of work on another object is asked for in the same words, so only the call's data tells then.
    repeated = request.wants_another or was_asked(claim, [request])
    known = reported & call.value_words | (frozenset() if repeated else ledger.before(call).words)
    return bool(claim.object_words & known - pending)
