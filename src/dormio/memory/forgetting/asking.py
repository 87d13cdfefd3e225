"""`Memory.forget_about`."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from dormio.contracts.limits import MAX_NAME, clean_text
from dormio.contracts.records import Forgotten, Record
from dormio.contracts.scope import Scope
from dormio.errors import InputError
from dormio.memory.commit import release
from dormio.memory.forgetting.topics import Selection, Topic
from dormio.memory.forgetting.wording import sentences_of
from dormio.memory.plan import EVERYTHING, Plan

if TYPE_CHECKING:
    from dormio.memory.facade import Memory

RELATED_TOKENS = 600


async def forget_about(
    memory: Memory, scope: Scope, asked: str, *, dry_run: bool, ids: Collection[str] | None
) -> Forgotten:
    runtime, topic = memory._runtime, Topic.of(clean_text(asked, "a topic"))
    if not topic.terms or len(asked) > MAX_NAME:
        raise InputError(f'say what to forget in a few words, such as "my divorce", and at most {MAX_NAME} characters')
    if isinstance(ids, str):
        raise InputError("ids is a list of record ids")
    await runtime.background.settle(scope)
    selection = Selection(plan := Plan(runtime.store, scope, runtime.clock()))
    await selection.add_topic(topic)
    await selection.add_retellings()
    await plan.load(ids or ())
    for record in filter(None, map(plan.get, set(ids or ()) - {record.id for record in selection.sure()})):
        await _add_confirmed(selection, record, topic)
    sure = {record.id: record for record in selection.sure() if ids is None or record.id in ids}

    result = await memory.commit(scope, selection.changes(ids), dry_run=True)
    along = await plan.find(ids=tuple(set(result.forgotten) - sure.keys()))
    _, related = await memory._reader.context(scope, asked, RELATED_TOKENS, where=EVERYTHING)
    if not dry_run:
        result = await memory.commit(scope, selection.changes(ids))
    listed = (*selection.sure(), *selection.doubtful.values(), *result.doubtful, *(hit.record for hit in related))
    doubtful = {r.id: r for r in listed if r.scope == scope and r.id not in result.forgotten}
    shown = (sorted(sure.values(), key=lambda record: record.position), along, list(doubtful.values()))
    sure_shown, along_shown, doubtful_shown = [await release(runtime, scope, records) for records in shown]
    return Forgotten(sure_shown, along_shown, doubtful_shown, [] if dry_run else result.forgotten)


async def _add_confirmed(selection: Selection, record: Record, topic: Topic) -> None:
    """A doubtful record that a person confirmed. A message that names the topic loses only those sentences."""
    spans = [span for span in sentences_of(record.text) if topic.is_in(record.text[slice(*span)])]
    if record.kind == "message" and spans:
        await selection.add_said(record, spans, topic)
    else:
        selection.records[record.id] = record
