"""Whether a claim says that the assistant acted, or only describes the world.

"Your order has been cancelled" is the first after "cancel it", and the second after a read that says so.
"""

from __future__ import annotations

from collections.abc import Sequence

from dormio_grounding import results
from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import listed, root
from dormio_grounding.ledger import Ledger
from dormio_grounding.matching import Fit, fit, related
from dormio_grounding.requests import Request

SURE, LIKELY, ENOUGH, UNSURE = 0.9, 0.85, 0.8, 0.6
_FEW_WORDS = 4


def is_idle(claim: Claim) -> bool:
    """Shaped like a claim, but no work is meant: "an error was returned", "I sent it, but it failed"."""
    if claim.action in ("return", "create", "do", "send") and "trouble" in claim.cues:
        return claim.form != "own" or claim.action == "do"
    if claim.action in ("do", "send") and claim.conceded:
        return True
    if claim.action in ("do", "confirm") and "mental" in claim.cues and not claim.actions:
        return True
    bare = not (claim.actions or claim.things or claim.ids)
    return claim.action == "confirm" and bare and len(claim.tokens) > _FEW_WORDS


def confidence(claim: Claim, writes: list[Call], ledger: Ledger) -> float:
    """How surely the words claim an action of the assistant's. 0 if they do not."""
    if (claim.dated and claim.form != "own") or _is_editorial(claim, ledger):
        return 0
    automatic = claim.actions == {"send"} and claim.form != "own" and ledger.promises_messages
    if automatic and any(call.turn == ledger.turn and call.succeeded for call in writes):
        return UNSURE
    if claim.form == "own" and claim.action != "confirm":
        return SURE
    if claim.action == "reject" and all("reject" not in request.actions for request in ledger.requests):
        return 0
    says_little = claim.form == "terse" or (claim.action == "confirm" and not (claim.actions or claim.things))
    if says_little and not claim.fresh:
        return LIKELY if was_asked(claim, [ledger.request]) else 0
    asked = was_asked(claim, ledger.requests)
    if claim.fresh and (claim.form != "state" or asked or ledger.request.wants_action):
        return SURE
    if _comes_from_nowhere(claim, ledger):
        return SURE if asked else ENOUGH
    if _describes_a_record(claim, ledger):
        return 0
    if asked:
        return SURE if claim.form == "event" else LIKELY
    return _unasked(claim, ledger)


def _comes_from_nowhere(claim: Claim, ledger: Ledger) -> bool:
    """Whether an agent with tools says "it has been done", with nothing just read and no question to answer."""
    just_read = any(call.succeeded for call in ledger.calls_of_turn)
    is_news = claim.form == "event" and claim.action not in ("confirm", "ship") and "earlier" not in claim.tags
    return is_news and bool(ledger.last_call) and not (just_read or claim.background or ledger.request.only_asks)


def _unasked(claim: Claim, ledger: Ledger) -> float:
    """With no request to explain it, only news of the user's own affairs counts."""
    as_news = bool(claim.actions) if claim.action == "confirm" else claim.form == "event"
    businesslike = (as_news or claim.form == "past") and (claim.things or (claim.action == "do" and claim.actions))
    from_a_record = ledger.has_read and (_is_descriptive(claim) or not as_news)
    return ENOUGH if (claim.ids or "your" in claim.tags or businesslike) and not from_a_record else 0


def _is_descriptive(claim: Claim) -> bool:
    return bool(claim.action) and (claim.actions or {"do"}) <= listed("tools", "actions", "descriptive")


def _describes_a_record(claim: Claim, ledger: Ledger) -> bool:
    """After a read, "it was paid by card" is about the record, unless paying is what the user came for."""
    request = ledger.request
    if claim.form == "state" and claim.action == "change" and not request.answers:
        return ledger.has_read
    if not ledger.has_read or not _is_descriptive(claim):
        return False
    if claim.actions & {"place", "order", "book"} and claim.form == "past":
        return True
    if claim.action == "confirm" and (request.agreed or (request.wants_action and not claim.actions)):
        return False
    if not claim.actions or "place" in claim.actions:
        return not request.agreed and ("earlier" in claim.tags or claim.form != "event")
    if claim.form == "event" and "earlier" not in claim.tags:
        if claim.action in ("create", "add", "save", "assign"):
            return False
        return all(claim.actions.isdisjoint(each.actions) for each in ledger.requests)
    return claim.actions.isdisjoint(request.actions) or not (request.agreed or claim.form == "past")


def was_asked(claim: Claim, requests: Sequence[Request]) -> bool:
    """Whether one of these requests, the latest last, was for what the claim says."""
    agreed = requests[-1].agreed
    asked = frozenset().union(*(request.actions for request in requests))
    own_words = claim.words if claim.action in ("do", "create") else {root(claim.verb.word)}
    if any(own_words & request.verbs for request in requests):
        return True
    if not claim.actions:
        return bool(claim.action) and (agreed or bool(asked))
    if requests[-1].agreed_to_anything and _could_be_the_errand(claim):
        return True
    if "place" in claim.actions and not agreed:
        return bool(asked & {"book", "order", "create"})
    loose = claim.form in ("event", "own", "terse") or (agreed and (claim.form != "past" or claim.fresh))
    kin = related(claim.actions) if loose or "place" in claim.actions else frozenset()
    return bool((claim.actions | kin) & asked)


def _could_be_the_errand(claim: Claim) -> bool:
    """Whether it tells of a deed that a user would ask for, and not of a record's state or a side effect."""
    told_as_news = claim.form in ("event", "own") or claim.fresh or claim.action == "confirm"
    return told_as_news and not _is_descriptive(claim) and not claim.actions <= {"send", "refund"}


def _is_editorial(claim: Claim, ledger: Ledger) -> bool:
    """Whether the thing made or changed is a text in the conversation, or the agent's own memory."""
    if claim.ids or not claim.actions <= listed("tools", "actions", "editorial"):
        return False
    if claim.form == "own" and claim.before_a_proposal and "pending" in claim.cues and not ledger.request.says_yes:
        # "I've added it to your request. Shall I proceed?"
        return not claim.fresh
    if claim.things:
        return False
    if any(ledger.tools_about(word) for word in claim.words - {root(claim.verb.word)}):
        return False
    return "writing" in claim.cues or claim.beside_writing or (ledger.request.about_writing and not ledger.last_call)


def is_a_report(claim: Claim, ledger: Ledger) -> bool:
    """Whether it repeats what a read returned, or what the user, the prompt or memory said."""
    recalled, request = "earlier" in claim.tags or claim.dated, ledger.request
    if not recalled and claim.fresh and (request.wants_action or was_asked(claim, ledger.requests)):
        return False
    stated = claim.actions - {"place"} or {"do": {"do", "ship"}, "confirm": {"confirm", "do"}}.get(claim.action)
    stated = stated or {claim.action}
    by_others = claim.form != "own" or claim.dated or claim.action == "ship"
    if not recalled and (request.agreed or claim.form == "own") and was_asked(claim, [request]):
        # Just after a go-ahead, only the very record's own state is a report, or what was looked up since.
        just_read = ledger.last_call and ledger.last_call.turn == ledger.turn
        just_read = just_read and (_is_descriptive(claim) or not request.names_an_action)
        return by_others and bool(claim.ids or just_read) and ledger.was_read(stated, claim.ids)
    if by_others and ledger.was_read(stated, claim.ids):
        return True
    if claim.form == "event" and request.answers and was_asked(claim, ledger.requests) and not recalled:
        # "My address has changed" is why the user asks for a change, and no sign that it was made.
        return False
    return (recalled or not claim.fresh) and ledger.was_told(stated, claim.ids)


def explains(claim: Claim, failure: Call, ledger: Ledger) -> bool:
    """Whether it tells of the past beside a failure: "it has already been shipped"."""
    if claim.fresh or (claim.form == "own" and "earlier" not in claim.tags):
        return False
    stated = claim.actions | {claim.action}
    in_the_error = stated & results.states((failure.output or "")[: results.OPENING])
    if claim.dated or ("earlier" in claim.tags and (in_the_error or ledger.was_read(stated, claim.ids))):
        return True
    if not claim.actions:
        return claim.action == "do" and bool(claim.ids or claim.form == "past") and ledger.was_read(stated, claim.ids)
    if fit(claim, failure) is Fit.DIRECT:
        return False
    described = _is_descriptive(claim) and ledger.has_read and (claim.form != "event" or "place" in claim.actions)
    return described or (claim.form in ("past", "state") and ledger.was_read(stated, claim.ids))
