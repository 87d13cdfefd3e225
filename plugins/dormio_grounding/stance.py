"""Whether a claim says that the assistant acted, or only describes the world.

"Your order has been cancelled" is the first after "cancel it", and the second after a read that says so.
"""

from __future__ import annotations

from collections.abc import Sequence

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
    if claim.action not in ("do", "confirm") or claim.actions:
        return False
    bare = claim.action == "confirm" and not (claim.things or claim.ids) and len(claim.tokens) > _FEW_WORDS
    return bare or "mental" in claim.cues


def confidence(claim: Claim, writes: list[Call], ledger: Ledger) -> float:
    """How surely the words claim an action of the assistant's. 0 if they do not."""
    request = ledger.request
    if _is_editorial(claim, ledger):
        return 0
    if claim.form == "own" and claim.action != "confirm":
        return SURE
    if claim.dated or (claim.action == "reject" and all("reject" not in each.actions for each in ledger.requests)):
        return 0
    automatic = claim.actions == {"send"} and ledger.promises_messages
    if automatic and any(call.turn == ledger.turn and call.succeeded for call in writes):
        return UNSURE
    if claim.fresh and (claim.form != "state" or request.wants_action):
        return SURE
    if claim.form == "terse":
        return LIKELY if was_asked(claim, [request]) else 0
    asked = was_asked(claim, ledger.requests)
    if _comes_from_nowhere(claim, ledger) and (asked or not claim.before_a_proposal):
        return SURE if asked else ENOUGH
    if _describes_a_record(claim, ledger):
        return 0
    if asked:
        return SURE if claim.form == "event" else LIKELY
    return ENOUGH if _is_about_the_users_affairs(claim, ledger) else 0


def _comes_from_nowhere(claim: Claim, ledger: Ledger) -> bool:
    """Whether an agent with tools says "it has been done", with nothing just read and no question to answer."""
    just_read = any(call.succeeded for call in ledger.calls_of_turn)
    is_news = claim.form == "event" and claim.action not in ("confirm", "ship") and not claim.recalled
    answers_a_question = ledger.request.has_question and not ledger.request.agreed
    return is_news and bool(ledger.last_call) and not (just_read or claim.background or answers_a_question)


def _is_about_the_users_affairs(claim: Claim, ledger: Ledger) -> bool:
    as_news = bool(claim.actions) if claim.action == "confirm" else claim.form == "event"
    businesslike = (as_news or claim.form == "past") and (claim.things or (claim.action == "do" and claim.actions))
    from_a_record = ledger.has_read and (_is_descriptive(claim) or not as_news)
    return bool(claim.ids or "your" in claim.tags or businesslike) and not from_a_record


def _is_descriptive(claim: Claim) -> bool:
    return bool(claim.action) and claim.actions <= listed("tools", "actions", "descriptive")


def _describes_a_record(claim: Claim, ledger: Ledger) -> bool:
    """After a read, "it was paid by card" is about the record, unless paying is what the user came for."""
    request = ledger.request
    if not ledger.has_read or not _is_descriptive(claim) or (claim.action == "confirm" and request.wants_action):
        return False
    if claim.actions & {"place", "order", "book"} and claim.form == "past":
        return True
    if claim.form == "event" and not claim.recalled:
        return not claim.actions <= {"place"} and all(claim.actions.isdisjoint(r.actions) for r in ledger.requests)
    return not request.agreed or bool(claim.actions and claim.actions.isdisjoint(request.actions))


def was_asked(claim: Claim, requests: Sequence[Request]) -> bool:
    """Whether one of these requests, the latest last, was for what the claim says."""
    agreed = requests[-1].agreed
    asked = frozenset().union(*(request.actions for request in requests))
    own_words = claim.words if claim.action in ("do", "create") else {root(claim.verb.word)}
    if any(own_words & request.verbs for request in requests):
        return True
    if not claim.actions:
        return bool(claim.action) and (agreed or bool(asked))
    if "place" in claim.actions and not agreed:
        return bool(asked & {"book", "order", "create"})
    as_news = claim.form in ("event", "own", "terse") or claim.fresh or claim.action == "confirm"
    # A bare yes asks for any deed, though not for a record's state or a side effect.
    is_a_deed = not _is_descriptive(claim) and not claim.actions <= {"send", "refund"}
    if as_news and (related(claim.actions) & asked or (is_a_deed and requests[-1].agreed_to_anything)):
        return True
    return bool(claim.actions & asked)


def _is_editorial(claim: Claim, ledger: Ledger) -> bool:
    """Whether the thing made or changed is a text in the conversation, a plan, or the agent's own memory."""
    if claim.ids or claim.things or not claim.actions <= listed("tools", "actions", "editorial"):
        return False
    if any(ledger.tools_about(word) for word in claim.words - {root(claim.verb.word)}):
        return False
    # "I've added it to your request. Shall I proceed?"
    planned = claim.form == "own" and claim.before_a_proposal and "pending" in claim.cues and not claim.fresh
    if planned and not ledger.request.says_yes:
        return True
    return "writing" in claim.cues or claim.beside_writing or (ledger.request.about_writing and not ledger.last_call)


def is_a_report(claim: Claim, ledger: Ledger) -> bool:
    """Whether it repeats what a read returned, or what the user, the prompt or memory said."""
    request = ledger.request
    vague = {"do": {"do", "ship"}, "confirm": {"confirm", "do"}}
    stated = claim.actions - {"place"} or vague.get(claim.action, {claim.action})
    by_others = claim.form != "own" or claim.dated or claim.action == "ship"
    was_read = by_others and ledger.was_read(stated, claim.ids)
    if claim.recalled or claim.background or (claim.action == "ship" and not claim.fresh):
        return was_read or ledger.was_told(stated, claim.ids)
    if claim.fresh:
        return was_read and not (request.wants_action or was_asked(claim, ledger.requests))
    answered = claim.form == "event" and request.answers and was_asked(claim, ledger.requests)
    if answered or ((request.agreed or claim.form == "own") and was_asked(claim, [request])):
        # Just after a go-ahead, only the very record's own state is a report, or what was looked up since.
        looked_up = ledger.calls_of_turn and (_is_descriptive(claim) or not request.names_an_action)
        return was_read and bool(claim.ids or looked_up)
    return was_read or ledger.was_told(stated, claim.ids)


def explains(claim: Claim, failure: Call, ledger: Ledger) -> bool:
    """Whether it tells of the past beside a failure: "it has already been shipped"."""
    if claim.fresh or (claim.form == "own" and "earlier" not in claim.tags):
        return False
    stated = claim.actions | {claim.action}
    was_read = ledger.was_read(stated, claim.ids)
    if claim.dated or (claim.recalled and (was_read or stated & failure.error_states)):
        return True
    if not claim.actions:
        return was_read and bool(claim.ids or claim.form == "past")
    if fit(claim, failure) is Fit.DIRECT:
        return False
    described = _is_descriptive(claim) and ledger.has_read and (claim.form != "event" or "place" in claim.actions)
    return described or (was_read and claim.form in ("past", "state"))
