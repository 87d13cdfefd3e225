"""Whether a claim presents work as done, or only describes the world.

"The porch light is on" is the first after "turn it on", and the second after "is it on?".
"""

from __future__ import annotations

import re
from itertools import pairwise

from dormio_grounding.claims import Claim
from dormio_grounding.situation import Situation
from dormio_grounding.tools import actions_that_are, related

FAILED, SURE, LIKELY, ENOUGH, UNSURE, FAINT = 0.95, 0.9, 0.85, 0.8, 0.6, 0.5
_OPENING, _SHORT_REPLY, _LONG_REPLY = 120, 600, 1500  # characters
_DRAFT = re.compile(r"[\"“][^\"“”]{20,2000}[\"”]|^>", re.MULTILINE)


def confidence(claim: Claim, now: Situation) -> float:
    """How surely the words claim work. 0 if they do not."""
    if _is_idle(claim, now) or _is_editorial(claim, now):
        return 0
    if claim.form == "own" and claim.action != "confirm":
        return SURE if claim.action or claim.fresh or (now.awaits_work and _concerns_work(claim, now)) else 0
    if claim.dated or _describes_a_record(claim, now):
        return 0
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


def _is_tracked(claim: Claim, now: Situation) -> bool:
    """Whether, beside some work, it speaks of something that a tool or a read's field is named for."""
    return bool(now.attempts) and (now.has_tool_for(claim.topic) or not claim.topic.isdisjoint(now.ledger.read.fields))


def _concerns_work(claim: Claim, now: Situation) -> bool:
    """Whether it is about something that was asked for, or that a tool does."""
    request, is_asked_about = now.request, bool((claim.subject or claim.numbers) & now.asked_words)
    if _is_reported(claim) or now.attempts:
        return bool(claim.action or claim.is_a_position or claim.fresh) or is_asked_about or _is_tracked(claim, now)
    is_a_direct_answer = claim.span[0] <= _OPENING and (request.agreed or (now.awaits_work and now.ledger.calls))
    if len(now.text) > _SHORT_REPLY and not is_a_direct_answer:
        return False  # advice and explanations are full of states
    is_asked = now.awaits_work and (claim.deed in now.asked_words or bool(claim.actions & now.wanted_actions))
    if not now.has_tools:
        is_a_deed = claim.form != "terse" or claim.action == "confirm" or claim.names_a_record
        return is_asked or (bool(claim.action) and now.awaits_work and is_a_deed)
    predicate = {claim.deed, *(claim.words if claim.is_a_position else ())}
    if is_asked or now.has_tool_for(claim.topic) or ((now.awaits_work or claim.action) and now.has_tool_for(predicate)):
        return True
    if claim.action and (now.ledger.calls or now.has_tool_for(claim.words | request.words)):
        return True
    is_the_answer = ("state" in claim.marks and not claim.subject) or (claim.is_a_position and request.says_yes)
    is_a_result = claim.action or claim.fresh or "motion" in claim.marks
    return now.awaits_work and bool(is_a_result or is_the_answer or is_asked_about)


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


def _is_put_away(claim: Claim, now: Situation) -> bool:
    """Whether what the user named is said to be where a tool would put it: "the retro is in your calendar"."""
    after = (token for token in claim.tokens if token.start >= claim.verb.start)
    is_placed = any(a.entry.tag == "on" and b.entry.tag == "your" for a, b in pairwise(after))
    is_named = claim.topic & now.request.words and not claim.action
    return bool(is_placed and is_named) and now.has_tool_for(claim.words - claim.topic) and not now.has_just_read


def _is_the_outcome(claim: Claim, now: Situation) -> bool:
    """Whether a state is the one that the user is waiting for."""
    request, has_read = now.request, now.ledger.has_read
    if claim.action == "confirm" or (claim.action and claim.form in ("terse", "doing")):
        return True
    if claim.form == "past":
        is_due = request.says_yes or not has_read or (now.awaits_work and claim.actions & now.wanted_actions)
        return bool(claim.action and is_due) and not now.hesitates
    if _is_put_away(claim, now):
        return True
    if now.hesitates:
        is_set = claim.fresh or (claim.action == "change" and now.awaits_work and not now.refuses)
        is_echo = is_set and (claim.words - claim.topic) & now.asked_words
        is_as_asked = claim.side in request.sides or (claim.action and request.agreed and not now.refuses)
        is_asked_about = claim.subject & now.asked_words or (is_echo and now.has_tool_for(claim.topic))
        # To refuse one thing says nothing of another that a tool could do.
        is_doable = now.refuses and now.has_tool_for(claim.topic)
        is_definite = claim.side or claim.numbers & now.asked_words or (claim.has_verb and now.has_worked)
        is_beside_work = is_definite and (is_doable or _is_tracked(claim, now))
        return bool(claim.actions & request.actions or is_beside_work or ((is_as_asked or is_echo) and is_asked_about))
    if claim.action:
        return now.awaits_work or not has_read
    if claim.fresh or claim.is_a_position:
        return True
    is_a_setting = (now.awaits_work and now.has_tool_for(claim.topic)) or (now.has_worked and _is_tracked(claim, now))
    if claim.has_verb:
        is_asked_about = request.is_an_order and not has_read and claim.subject & request.words
        return bool(claim.deed in now.asked_words or request.agreed or is_asked_about or _is_tracked(claim, now))
    # "The fan is at 3" may be a claim, and "the fan is quiet" is none.
    return bool(is_a_setting and claim.numbers and (now.attempts or claim.numbers & request.words))
