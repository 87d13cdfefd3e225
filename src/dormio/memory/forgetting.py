"""What else must go when a record is forgotten."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dormio import text
from dormio.contracts import vocabulary
from dormio.contracts.records import Record
from dormio.memory.checking import paced
from dormio.memory.plan import EVERYTHING, Plan

CUT = "[forgotten]"
# How much of a fact's wording a reply elsewhere must share to count as repeating it.
ECHO_SHARE = 0.6
MAX_ECHOES = 5000


async def forget(plan: Plan, records: Sequence[Record]) -> None:
    """Delete the records and what came from them alone, and cut a forgotten fact from the messages that state it."""
    gone = {record.id: current for record in records if (current := plan.get(record.id))}
    cut: dict[str, Record] = {}
    for id in gone:
        plan.delete(id)
    for record in list(gone.values()):
        if record.kind not in ("message", "summary", "entity", "skill") and record.source != "derived":
            cut |= await _cut_from_messages(plan, record)

    lost = [*gone.values(), *cut.values()]
    while lost:
        dependants = await plan.find(derived_from=tuple(record.id for record in lost))
        for conversation in {record.conversation for record in lost if record.kind == "message"} - {None}:
            dependants += await plan.find(conversation=conversation, kinds=("summary",))
        lost, said = [], {record.id for record in lost if record.kind == "message"}
        for record in filter(None, map(plan.get, dict.fromkeys(record.id for record in dependants))):
            # The other facts and the replies of a message that was only cut still stand on what is left of it.
            # What the assistant inferred from it may rest on the very words that went.
            stands = record.kind in ("message", "reminder") or (record.kind == "fact" and record.source != "assistant")
            left = tuple(id for id in record.derived_from if id not in gone and (stands or id not in cut))
            if record.kind == "summary" or not (left or vocabulary.DIRECT.of(record)):
                plan.delete(record.id)
                gone[record.id] = record
                lost.append(record)
                if record.kind in ("fact", "reminder") and record.source == "user" and said & set(record.derived_from):
                    cut |= (echoes := await _cut_from_messages(plan, record))
                    lost += echoes.values()
            elif left != record.derived_from:
                plan.put(record, derived_from=left)

    touched = gone.keys() | cut.keys()
    plan.batch.purge += touched
    for edge in await plan.store.edges([plan.scope]) if touched else ():
        if edge.derived_from and set(edge.derived_from) <= (touched if edge.pending else gone.keys()):
            plan.batch.unlink.append(edge)


async def _cut_from_messages(plan: Plan, fact: Record) -> dict[str, Record]:
    words = set(text.terms(fact.text)) - set(text.terms(fact.subject or ""))
    await plan.load(fact.derived_from)
    stated = [source for id in fact.derived_from if (source := plan.get(id)) and source.kind == "message"]
    near = await plan.find(derived_from=tuple(message.id for message in stated)) if stated else []
    own = words - {word for other in near if other.kind == "fact" for word in text.terms(other.text)} or words

    cut = {message.id: _without(message, own, 1) or _replace(message, CUT) for message in stated}
    for reply in near:
        if reply.kind == "message" and reply.id not in cut and (changed := _without(reply, own, 1)):
            cut[reply.id] = changed
    replies = EVERYTHING.model_copy(update={"kinds": ("message",), "sources": ("assistant",)})
    matches = await plan.store.matching([plan.scope], dict.fromkeys(words, 1.0), replies, MAX_ECHOES) if words else []
    await plan.load(match.id for match in matches)
    # Tool results and replies that are kept out of recall are in no index, but they are in the conversation.
    unindexed = [m.id for m in await plan.find(kinds=("message",), sources=("assistant", "tool")) if not m.searchable]
    async for id in paced({*unindexed, *(match.id for match in matches)} - cut.keys() if words else ()):
        if (echo := plan.get(id)) and (changed := _without(echo, words, len(words) * ECHO_SHARE)):
            cut[id] = changed
    return {id: plan.put(message) for id, message in cut.items()}


def _without(message: Record, words: set[str], needed: float) -> Record | None:
    """The message less each sentence and tool argument list that holds `needed` of the words; None if none does."""

    def tells(part: str) -> bool:
        return len(words.intersection(text.terms(part))) >= needed

    kept = message.text
    for start, end in reversed(text.sentences(message.text)):
        if tells(message.text[start:end]):
            kept = kept[:start] + CUT + kept[end:]
    emptied: dict[str, object] = {}
    calls = message.metadata.get(vocabulary.TOOL_CALLS, [])
    if (left := [call | {"args": {}} if tells(_json(call["args"])) else call for call in calls]) != calls:
        emptied["tool_calls"] = left
    if "args" in message.metadata and tells(_json(message.metadata["args"])):  # as a person edited them
        emptied["args"] = {}
    return _replace(message, kept, **emptied) if kept != message.text or emptied else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _replace(message: Record, kept: str, **metadata: object) -> Record:
    searchable = message.searchable and bool(kept.replace(CUT, "").strip())
    fields = {"text": kept, "searchable": searchable, "metadata": message.metadata | metadata | {vocabulary.CUT: True}}
    return message.model_copy(update=fields)
