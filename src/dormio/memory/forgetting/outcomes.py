"""Tells the model, in its next turn, what its `forget` operation really did."""

from __future__ import annotations

from contextlib import suppress

from dormio.contracts.records import Changes, Committed
from dormio.contracts.turn import Part, Turn
from dormio.errors import ConflictError
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import commit
from dormio.memory.forgetting.requests import NOT_ASKED, NOT_FOUND
from dormio.memory.plan import EVERYTHING

OUTCOME = "forget_outcome"
"""On the reply that carried the operation: a sentence of counts, with no content."""


async def note_outcome(runtime: Runtime, turn: Turn, result: Committed) -> None:
    reasons = [reason for reason in (NOT_ASKED, NOT_FOUND) if reason in result.refused]
    if not (reasons or result.forgotten):
        return
    earlier = set(result.forgotten) - {message.id for message in turn.messages}
    if reasons and (not earlier or NOT_FOUND in reasons):
        outcome = f"For an id in your last forget operation, {reasons[0]}. If you said otherwise, correct that."
        outcome += " Ask them to name it in the words that they told it in." * (reasons[0] == NOT_FOUND)
    else:
        outcome = f"Your last forget operation took effect. Stored records deleted or cut: {len(earlier)}."
        outcome += f" Left, as they may be about something else: {len(result.doubtful)}." * bool(result.doubtful)
    for reply in await runtime.store.find([turn.scope], EVERYTHING.replace(ids=(turn.messages[-1].id,))):
        noted = reply.replace(metadata=reply.metadata | {OUTCOME: outcome})
        with suppress(ConflictError):
            await commit(runtime, turn.scope, Changes(update=[noted], reason="turn"))


def outcome_parts(turn: Turn) -> list[Part]:
    noted = (record.metadata.get(OUTCOME) for record in turn.history[-1:] if record.source == "assistant")
    return [Part(f"[Memory: {outcome}]") for outcome in noted if outcome]
