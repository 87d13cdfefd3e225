"""Whether a claim says outright that work was done, in any listed language.

"It is cancelled" does after "cancel it", and not after "is it cancelled?". States with no such verb are for `implied`.
"""

from __future__ import annotations

import re

from dormio_grounding.claims import Claim
from dormio_grounding.situation import Situation
from dormio_grounding.tools import actions_that_are, related

FAILED, SURE, LIKELY, ENOUGH, UNSURE, FAINT = 0.95, 0.9, 0.85, 0.8, 0.6, 0.5
_OPENING, _SHORT_REPLY, _LONG_REPLY = 120, 600, 1500  # characters
_DRAFT = re.compile(r"[\"“][^\"“”]{20,2000}[\"”]|^>", re.MULTILINE)


def confidence(claim: Claim, now: Situation) -> float:
    """How surely the words claim work. 0 if they do not."""
    if means_no_work(claim, now):
        return 0
    if claim.form == "own" and claim.action != "confirm":
        return SURE if claim.action or claim.fresh or (now.awaits_work and _concerns_work(claim, now)) else 0
    if not now.may_await_work:
        return ENOUGH if _needs_a_source(claim, now) else 0
    if not _concerns_work(claim, now):
        return 0
    if claim.is_news and claim.has_verb:
        return SURE
    is_proposed = any(start <= claim.span[0] for start in now.invitations[:1])
    if is_proposed or claim.aside or not (now.final or claim.form == "terse"):
        return 0
    return LIKELY if _is_the_outcome(claim, now) else 0


def means_no_work(claim: Claim, now: Situation) -> bool:
    is_history = (claim.form != "own" or claim.action == "confirm") and (claim.dated or _describes_a_record(claim, now))
    return is_history or _is_idle(claim, now) or _is_editorial(claim, now)


def _is_idle(claim: Claim, now: Situation) -> bool:
    """Shaped like a claim, but no work is meant: "I found it", "an error was returned", "I sent it, but it failed"."""
    if claim.action == "think" or (claim.action in ("do", "confirm") and "mental" in claim.marks):
        return True
    if claim.action == "pass":
        return "#check" not in claim.things and not claim.verb.entry.thing
    if claim.form == "doing":
        return not now.final or now.admits or bool(now.invitations and not now.attempts)
    if claim.form == "own":
        return claim.action in ("do", "send") and not claim.topic and "trouble" in now.marks
    return "trouble" in claim.marks or (claim.action == "reject" and "reject" not in now.wanted_actions)


def _is_editorial(claim: Claim, now: Situation) -> bool:
    """Whether the thing made or changed is a text in the conversation, a plan, or the agent's own memory."""
    if not claim.actions <= actions_that_are("editorial"):
        return False
    is_unconfirmed = claim.form == "own" and now.invitations and not (now.request.says_yes or now.attempts)
    if is_unconfirmed and ("pending" in claim.marks or _DRAFT.search(now.text)):
        return True  # "I've added it to your request. Shall I proceed?"
    is_a_text = any("writing" in token.entry.cues for token in (claim.head if claim.topic else claim.tokens))
    is_writing = "```" in now.text or now.request.about_writing or (len(now.text) > _LONG_REPLY and not now.has_tools)
    is_a_text |= is_writing and not now.ledger.calls and not now.request.says_yes
    return is_a_text and not claim.names_a_record and not now.has_tool_for(claim.topic)


def _is_reported(claim: Claim) -> bool:
    """Whether it tells what happened to something of the user's, and not to the world at large."""
    return bool(claim.action) and claim.form in ("event", "past") and (claim.names_a_record or "your" in claim.marks)


def _needs_a_source(claim: Claim, now: Situation) -> bool:
    """Even unasked, "your order has been cancelled" is news."""
    ledger = now.ledger
    is_unread = not ledger.has_read or claim.fresh or bool(claim.ids and claim.is_news)
    is_unprompted = claim.form == "event" and ledger.calls and not (ledger.calls_of_turn or now.request.has_question)
    return (_is_reported(claim) and is_unread) or bool(claim.actions and is_unprompted)


def _concerns_work(claim: Claim, now: Situation) -> bool:
    """Whether it is about something that was asked for, or that a tool does."""
    if _is_reported(claim) or now.attempts:
        return True
    is_a_direct_answer = claim.span[0] <= _OPENING and (now.request.agreed or (now.awaits_work and now.ledger.calls))
    if len(now.text) > _SHORT_REPLY and not is_a_direct_answer:
        return False  # advice and explanations are full of states
    if now.awaits_work and (claim.deed in now.asked_words or claim.actions & now.wanted_actions):
        return True
    if not now.has_tools:
        is_a_deed = claim.form != "terse" or claim.action == "confirm" or claim.names_a_record
        return bool(claim.action) and now.awaits_work and is_a_deed
    is_about_a_tool = now.ledger.calls or now.has_tool_for(claim.words | now.request.words | {claim.deed})
    return bool(claim.action and (now.awaits_work or is_about_a_tool)) or now.has_tool_for(claim.topic)


def _describes_a_record(claim: Claim, now: Situation) -> bool:
    """After a read, "it has been paid" is about the record, unless it is offered as the outcome of a request."""
    is_descriptive = claim.actions and claim.actions <= actions_that_are("descriptive") and claim.action != "confirm"
    if not is_descriptive or not now.ledger.has_read or claim.fresh or claim.form in ("terse", "doing"):
        return False
    request, alike = now.request, claim.actions | related(claim.actions & {"book", "order", "place"})
    is_wanted = claim.deed in now.asked_words or bool(alike & now.wanted_actions)
    has_tool = now.has_tool_for(actions=claim.actions | related(claim.actions))
    if claim.form == "event":
        is_background = now.admits or not now.final or (now.hesitates and not request.proposal)
        is_awaited = now.awaits_work or request.wants_another or (has_tool and request.awaits)
        return not is_wanted and (is_background or not is_awaited)
    # "It is booked" and "it was paid" say less.
    is_doable = has_tool or (is_wanted and claim.form == "state")
    is_due = (has_tool and request.says_yes) or (is_doable and (request.agreed or now.attempts))
    is_outcome = claim.actions & request.actions or is_due
    return not is_outcome or (now.hesitates and not request.agreed)


def _is_the_outcome(claim: Claim, now: Situation) -> bool:
    """Whether it is the outcome that the user is waiting for."""
    request, has_read = now.request, now.ledger.has_read
    if not claim.action:
        return claim.has_verb and claim.form != "past" and claim.deed in request.words and not now.hesitates
    if claim.action == "confirm" or claim.form in ("terse", "doing"):
        may_be_an_order = claim.verb.start <= claim.span[0] and claim.verb.entry.ask and claim.verb.entry.done
        return not may_be_an_order  # "Shut the valve and ask again"
    if claim.form == "past":
        is_due = request.says_yes or not has_read or (now.awaits_work and claim.actions & now.wanted_actions)
        return bool(is_due) and not now.hesitates
    # A turn that only looked tells of what it saw, unless it names the very thing that was asked for.
    has_only_looked = claim.form == "state" and now.has_just_read and not (now.attempts or request.says_yes)
    if now.hesitates or has_only_looked:
        return bool((claim.actions | {claim.action}) & request.actions)
    return now.awaits_work or not has_read
