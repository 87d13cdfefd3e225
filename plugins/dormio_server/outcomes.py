"""What a detached turn showed beside its messages, so that a client can show it again.

It names records and does not copy them, and it is deleted when one of the turn's messages is forgotten or cut,
or a record whose links led to a hit.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel

from dormio import Event, Hit, Query, Record, events, stable_id
from dormio_server.call import Call
from dormio_server.failures import Problem, refusal_for
from dormio_server.no_model import recital

_ANY = Query(history=True, hidden=True)


class Flagged(BaseModel):
    kind: str
    confidence: float
    action: str
    text: str = ""
    """Like `reason`, it is kept only if it stands in a stored message."""
    reason: str = ""


class _Shared(BaseModel):
    id: str
    """Later turns have greater ids."""
    question: str
    """The id of the user's message."""
    ending: Literal["done", "paused", "cancelled", "failed"] = "done"
    stopped: events.Stopped | None = None
    error: Problem | None = None
    retry_at: datetime | None = None
    refused: list[str] = []
    findings: list[Flagged] = []


class Outcome(_Shared):
    recalled: list[Hit]
    """Each record is as it is now, like those in `learned`. One that is forgotten is left out."""
    learned: list[Record]
    text: str | None
    """The reply, if there was no model. Any other is among the messages."""


class _Stored(_Shared):
    recalled: list[tuple[str, str, dict[str, Any]]] | None = None
    """Each hit's scope, id and other fields."""
    learned: list[str] = []


async def last_question(call: Call, conversation: str) -> Record | None:
    asked = Query(kinds=("message",), sources=("user",), conversation=conversation, order="-position", limit=1)
    return next(iter(await call.memory.find(call.scope, asked, inherited=False)), None)


async def keep(call: Call, conversation: str, seen: Sequence[Event], before: str | None, *, was_stopped: bool) -> None:
    """Add one stretch of a turn to its outcome. `before` is the id of the last question when the stretch began."""
    if not (question := await last_question(call, conversation)):
        return
    key = _prefix(conversation) + (id := f"{question.position:020}")
    entry = await call.host.state.get(call.scope, key)
    outcome = _Stored.model_validate(entry.value) if entry else _Stored(id=id, question=question.id)
    was_refused = len(seen) == 1 and outcome.ending in ("done", "paused")
    if question.id == before and (was_refused or (entry and outcome.ending == "done")):
        return  # it was refused before it began, or its question is forgotten; that says nothing of the turn before it

    said = Query(kinds=("message",), derived_from=(question.id,))
    messages = [question, *await call.memory.find(call.scope, said, inherited=False)]
    outcome.stopped = outcome.error = outcome.retry_at = None
    for event in seen:
        _note(outcome, event, messages, call.host.now())
    if was_stopped and outcome.error:
        outcome.ending, outcome.error = "cancelled", None
    # A finding's reason may quote what was recalled.
    quoted = [id for _, id, _ in outcome.recalled or ()] if outcome.findings else []
    ttl = max(1, (question.expires_at - call.host.now()).total_seconds()) if question.expires_at else None
    linked = [id for _, _, rest in outcome.recalled or () for why in rest["why"] for id in why["path"][::2]]
    about = [*(message.id for message in messages), *quoted, *linked]
    await call.host.state.put(call.scope, key, outcome.model_dump(mode="json"), about=about, ttl=ttl)
    # Forgetting or an erasure may have come since the messages were read, and found no outcome to take.
    left = await call.memory.find(call.scope, _ANY.replace(ids=tuple(each.id for each in messages)), inherited=False)
    if {each.id: each.text for each in left} != {each.id: each.text for each in messages}:
        await call.host.state.delete(call.scope, key)


async def recent(call: Call, conversation: str, *, before: str | None, limit: int) -> list[Outcome]:
    prefix = _prefix(conversation)
    after = before and prefix + before
    entries = await call.host.state.scan(call.scope, prefix=prefix, after=after, reverse=True, limit=limit)
    kept = [_Stored.model_validate(entry.value) for entry in entries]
    ids = {id for each in kept for id in (*each.learned, *(id for _, id, _ in each.recalled or ()))}
    found = await call.memory.find(call.scope, _ANY.replace(ids=tuple(ids)))
    records = {(str(record.scope), record.id): record for record in found}

    def filled(stored: _Stored) -> Outcome:
        recalled = stored.recalled or ()
        hits = [Hit(record=records[scope, id], **rest) for scope, id, rest in recalled if (scope, id) in records]
        return Outcome(
            **stored.model_dump(exclude={"recalled", "learned"}),
            recalled=hits,
            learned=[records[call.scope, id] for id in stored.learned if (call.scope, id) in records],
            text=recital(hits) if stored.stopped == "no_model" else None,
        )

    return list(map(filled, kept))


def _note(outcome: _Stored, event: Event, messages: Iterable[Record], now: datetime) -> None:
    match event:
        case events.Recalled() if outcome.recalled is None:  # a resumed turn recalls what it has only just learned
            outcome.recalled = [
                (hit.record.scope, hit.record.id, hit.model_dump(mode="json", exclude={"record"})) for hit in event.hits
            ]
        case events.Remembered():
            outcome.learned = list(dict.fromkeys([*outcome.learned, *(record.id for record in event.records)]))
            outcome.refused += event.refused
        case events.Fabrication():
            for finding in event.findings:
                flagged = Flagged(kind=finding.kind, confidence=finding.confidence, action=event.action)
                if any(finding.text in message.text for message in messages):
                    flagged.text, flagged.reason = finding.text, finding.reason
                outcome.findings.append(flagged)
        case events.Done():
            outcome.ending, outcome.stopped = event.reply.status, event.reply.stopped
        case events.Error():
            refusal = refusal_for(event.error)
            outcome.ending, outcome.error = "failed", refusal.problem
            outcome.retry_at = now + timedelta(seconds=refusal.retry_after) if refusal.retry_after else None


def _prefix(conversation: str) -> str:
    return f"outcome/{stable_id(conversation)}/"
