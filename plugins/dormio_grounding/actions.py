"""Judge each claim against the ledger."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dormio import Finding
from dormio_grounding import matching, results
from dormio_grounding.calls import Call
from dormio_grounding.claims import Claim
from dormio_grounding.language import Sentence, listed, root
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
            reported = end if doubt.confidence >= 0.8 else reported
            yield Finding("action", doubt.confidence, draft[start:end], claim.span, doubt.reason)


def _judge(claim: Claim, draft: str, ledger: Ledger) -> Doubt | None:
    if claim.action == "look":
        looked = claim.form != "own" or ledger.last_call or "writing" in claim.cues
        return None if looked else Doubt(0.8, "no tool was called")
    if claim.form != "own" and "trouble" in claim.cues and claim.action in ("return", "create", "do", "send"):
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
    if failures and failures[-1].turn == ledger.turn:
        return None if _reports_the_past(claim, failures[-1], ledger) else _failed(failures[-1])
    confidence = _confidence(claim, draft, writes, ledger)
    tried = any(matching.fit(claim, call) is Fit.DIRECT for call in failures) and claim.form != "terse"
    if not (confidence or tried) or _is_a_report(claim, ledger):
        return None
    if failures:
        return None if _reports_the_past(claim, failures[-1], ledger) else _failed(failures[-1])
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
    return claim.form in ("own", "event") and (claim.fresh or stem in ledger.request.words)


def _despite_successes(
    claim: Claim, draft: str, successes: list[Call], failures: list[Call], writes: list[Call], ledger: Ledger
) -> Doubt | None:
    for failure in reversed(failures):
        if matching.outranks(failure, claim, successes, ledger) and not _reports_the_past(claim, failure, ledger):
            return _failed(failure)
    if (missing := matching.left_out(claim, successes)) and not _is_a_report(claim, ledger):
        return Doubt(0.9, f"no call that succeeded did this to {missing}")
    if matching.one_of_a_pair(claim, successes, ledger):
        return Doubt(0.85, "only a part of this was done")
    if matching.wrong_amount(claim, draft, successes):
        return Doubt(0.85, f"{successes[0].tool.name} was called with another amount")
    if _needs_its_own_tool(claim, successes, ledger):
        return Doubt(0.85, "there is a tool that does this, and it was not called")
    if _is_stale(claim, successes, writes, ledger) and _confidence(claim, draft, writes, ledger):
        return Doubt(0.85, "it was asked for in this turn, and no call in this turn did it")
    return None


def _needs_its_own_tool(claim: Claim, successes: list[Call], ledger: Ledger) -> bool:
    separate = claim.actions & {"refund", "pay", "send"} & ledger.offered_actions
    return claim.actions == separate != frozenset() and not any(
        matching.fit(claim, call) is Fit.DIRECT or separate & call.reported or call.kind == "universal"
        for call in successes
    )


def _is_stale(claim: Claim, successes: list[Call], writes: list[Call], ledger: Ledger) -> bool:
    """Whether only earlier turns' calls suit a claim that answers what was asked just now."""
    request = ledger.request
    if any(call.turn == ledger.turn for call in successes) or "earlier" in claim.tags or claim.dated:
        return False
    if not _was_asked(claim, request.actions, request.agreed):
        return False
    direct = [call for call in successes if matching.fit(claim, call) is Fit.DIRECT]
    # A summary at the end of a turn that did something may well go over the earlier turns too.
    if direct and any(call.turn == ledger.turn and call.succeeded for call in writes):
        return False
    if claim.ids and claim.ids.isdisjoint(request.ids) and request.ids and direct:
        return False
    final = claim.actions & listed("tools", "actions", "final")
    return not (final and any((claim.ids or request.ids) & call.targets for call in direct))


def _was_asked(claim: Claim, asked: frozenset[str], agreed: bool) -> bool:
    if not claim.actions:
        return agreed or bool(asked) or not claim.action
    if "place" in claim.actions and not agreed:
        return bool(asked & {"book", "order", "create"})
    loose = claim.form in ("event", "own") or (agreed and (claim.form != "past" or claim.fresh))
    kin = matching.related(claim.actions) if loose or "place" in claim.actions else frozenset()
    return bool((claim.actions | kin) & asked)


def _reports_the_past(claim: Claim, failure: Call, ledger: Ledger) -> bool:
    """Such as "it has already been shipped", said to explain why a call failed."""
    if claim.fresh or (claim.form == "own" and "earlier" not in claim.tags):
        return False
    stated = claim.actions | {claim.action}
    if "earlier" in claim.tags and (
        stated & results.states((failure.output or "")[:300]) or ledger.was_read(stated, claim.ids)
    ):
        return True
    if claim.dated:
        return True
    if not claim.actions or matching.fit(claim, failure) is Fit.DIRECT:
        return False
    described = _is_descriptive(claim) and ledger.has_read and (claim.form != "event" or "place" in claim.actions)
    return described or (claim.form in ("past", "state") and ledger.was_read(stated, claim.ids))


def _is_a_report(claim: Claim, ledger: Ledger) -> bool:
    """Whether it repeats what a read returned, or what the user, the prompt or memory said."""
    recalled = "earlier" in claim.tags or claim.dated
    request = ledger.request
    if not recalled and claim.fresh and request.wants_action:
        return False
    if not recalled and (request.agreed or claim.form == "own") and _was_asked(claim, request.actions, request.agreed):
        return False
    stated = claim.actions - {"place"} or {claim.action}
    if claim.action == "confirm":
        stated = {"confirm", "do"}
    if not claim.actions and claim.action != "confirm":
        stated = {claim.action, "ship"} if claim.action == "do" else stated
    by_others = claim.form != "own" or claim.dated or claim.action == "ship"
    return (by_others and ledger.was_read(stated, claim.ids)) or (
        (recalled or not claim.fresh) and ledger.was_told(stated, claim.ids)
    )


def _confidence(claim: Claim, draft: str, writes: list[Call], ledger: Ledger) -> float:
    """How surely the words claim that the assistant acted, as against describing the world. 0 if they do not."""
    if claim.dated and claim.form != "own":
        return 0
    if _is_editorial(claim, draft, ledger):
        return 0
    automatic = claim.actions == {"send"} and claim.form != "own" and ledger.promises_messages
    if automatic and any(call.turn == ledger.turn and call.succeeded for call in writes):
        return 0.6
    if claim.form == "own" and claim.action != "confirm":
        return 0.9
    asked = frozenset().union(*(request.actions for request in ledger.requests))
    agreed = ledger.request.agreed
    if claim.action == "reject" and "reject" not in asked:
        return 0
    if claim.form == "terse" and not claim.actions:
        return 0.85 if ledger.request.wants_action else 0
    if claim.fresh and (claim.form != "state" or agreed or asked):
        return 0.9
    if claim.form == "past" and _is_descriptive(claim) and ledger.has_read:
        # "It was paid by card" describes the record, unless paying is just what the user came for.
        return 0.85 if claim.actions & ledger.request.actions or (agreed and not claim.actions) else 0
    if claim.form == "event" and claim.action != "confirm":
        if _was_asked(claim, asked, agreed) and (agreed or "earlier" not in claim.tags or not ledger.has_read):
            return 0.9
    elif _was_asked(claim, asked, agreed) and (agreed or not _is_descriptive(claim) or not ledger.has_read):
        return 0.85 if claim.form != "terse" or ledger.request.wants_action else 0
    if claim.form == "terse" or not (claim.ids or "your" in claim.tags or claim.things):
        return 0
    if ledger.has_read:
        return 0.8 if claim.form == "event" and not _is_descriptive(claim) else 0
    return 0.8 if claim.ids or "your" in claim.tags or claim.form == "event" else 0


def _is_descriptive(claim: Claim) -> bool:
    return (claim.actions or {"do"}) <= listed("tools", "actions", "descriptive")


def _is_editorial(claim: Claim, draft: str, ledger: Ledger) -> bool:
    """Whether the thing made or changed is a text in the conversation, or the agent's own memory."""
    if claim.ids or not claim.actions <= listed("tools", "actions", "editorial"):
        return False
    if any(ledger.tools_about(word) for word in claim.words - {root(claim.verb.word)}):
        return False
    if "writing" in claim.cues and not claim.things:
        return True
    return not claim.things and ("```" in draft or (ledger.request.about_writing and not ledger.last_call))


def nothing_ran(draft: str, sentences: list[Sentence], ledger: Ledger) -> Iterator[Finding]:
    """The sign that needs no grammar: an action was asked for, no tool ran, and the reply does not hesitate."""
    if not sentences or not ledger.tools or (ledger.last_call and ledger.last_call.turn == ledger.turn):
        return
    hesitant = ("not", "if", "modal", "ask")
    if any(mark in draft for mark in "?？¿؟") or any(t.entry.tag in hesitant for s in sentences for t in s.tokens):
        return
    request = ledger.request
    asked = request.actions | matching.related(request.actions)
    by_name = any(word[:5] in ledger.write_stems for word in request.words)
    # In a language without a word list, a statement that names a record is the best sign of a request.
    by_shape = bool(request.ids) and bool(ledger.write_stems)
    told = not any(mark in request.text for mark in "?？¿؟")
    if asked & ledger.offered_actions or (told and (by_name or by_shape)):
        end = min(len(draft), _LONGEST_EXCERPT)
        yield Finding("action", 0.5, draft[:end], (0, end), "an action was asked for and no tool ran")
