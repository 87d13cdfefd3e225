"""What the extractors make of a turn."""

from __future__ import annotations

from collections.abc import Sequence

from dormio.agent.state import TurnState
from dormio.contracts.protocols import Exchange, Extractor
from dormio.contracts.records import Changes, Committed, Record
from dormio.contracts.vocabulary import FLAGGED
from dormio.errors import ConflictError
from dormio.events import Finding, Remembered
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import admit, apply
from dormio.memory.forgetting.outcomes import note_outcome
from dormio.memory.learning import extract
from dormio.text import terms


async def commit_and_learn(runtime: Runtime, state: TurnState, message: Record) -> Committed:
    """Store the user's message with what the early extractors make of it, so that no crash can part the two."""
    turn, made = state.turn, dict[str, Changes]()
    changes = await admit(runtime, turn.scope, Changes(add=[message]))
    known = [hit.record for hit in turn.hits]
    for extractor in runtime.registry["extractors"] if changes.add and turn.settings.auto_remember else ():
        if getattr(extractor, "early", False):
            exchange = Exchange(turn.scope, tuple(changes.add), tuple(known), turn)
            made[extractor.name] = await extract(runtime, extractor, exchange)
            known += made[extractor.name].add
    changes = sum(made.values(), changes).model_copy(update={"reason": "turn"})
    result = await apply(runtime, turn.scope, changes, expected={message.id: None})
    state.learned = [record for record in (*result.added, *result.known) if record.id != message.id]
    written = [record for record in (*result.added, *(after for _, after in result.updated)) if record.id != message.id]
    for name, own in made.items():
        names = {record.key or record.text for record in (*own.add, *own.update, *own.close)}
        if (records := tuple(record for record in written if (record.key or record.text) in names)) or own.refused:
            state.unannounced.append(Remembered(name, records, tuple(own.refused)))
    return result


async def learn(runtime: Runtime, state: TurnState, extractors: Sequence[Extractor], known: list[Record]) -> None:
    """Commit each extractor's changes, and add what it made to `known` for the next."""
    turn = state.turn
    for extractor in extractors:
        said = [record for record in turn.messages if not FLAGGED.of(record)]
        changes = await extract(runtime, extractor, Exchange(turn.scope, said, tuple(known), turn))
        if not (changes or changes.refused):
            continue
        if state.doubted:
            changes = _undoubted(changes, [finding for verdict in state.doubted for finding in verdict.findings])
        try:
            result = await apply(runtime, turn.scope, changes.replace(reason=extractor.name))
        except ConflictError as error:
            turn.emit(Remembered(extractor.name, (), (str(error),)))
            continue
        known += result.added + result.known
        await note_outcome(runtime, turn, result)
        if result.added or result.updated or result.refused:
            records = (*result.added, *(after for _, after in result.updated))
            turn.emit(Remembered(extractor.name, records, tuple(result.refused)))


def _undoubted(changes: Changes, findings: Sequence[Finding]) -> Changes:
    """Only what cannot rest on a flagged claim: the user's word, about something else, and their wish to forget."""
    claimed = {term for finding in findings for term in terms(finding.text)}
    said = [record for record in changes.add if record.source == "user"]
    kept = [record for record in said if claimed.isdisjoint(terms(record.text))]
    dropped = ["left out: the reply was flagged"] * (len(changes.add) - len(kept))
    return Changes(add=kept, forget=changes.forget, cut=changes.cut, refused=changes.refused + dropped)
