"""A turn with no chat model: the message is stored, and answered with what it recalls."""

import uuid
from collections.abc import Sequence

from dormio import Hit, Record, Reply, events, stable_id, vocabulary, zone_named
from dormio_server.call import Call
from dormio_server.streams import Events

NO_MODEL = "No chat model is set, so this is not a model's answer. Your message is stored."


async def without_model(call: Call, text: str, conversation: str, timezone: str | None) -> Events:
    scope, run = call.scope, uuid.uuid4().hex[:16]
    hits = (await call.memory.briefing(scope, text)).best()
    message = {
        "role": "user",
        "content": text,
        "id": call.idempotency_key and stable_id(call.idempotency_key),
        "metadata": {} if timezone is None else _placed(call, timezone),
    }
    stored = await call.memory.add_messages(scope, [message], conversation=conversation)
    facts = tuple(record for record in stored.added if record.kind != "message")
    is_related = any(hit.is_relevant for hit in hits)
    hits = hits if is_related or not facts else ()  # someone who tells has not asked what is known
    answer = recital(hits)
    yield events.Recalled(hits, scope=scope, run=run)
    yield events.Text(answer, scope=scope, run=run)
    if facts:
        yield events.Remembered("rules", facts, scope=scope, run=run)
    yield events.Done(Reply(answer, "done", conversation, run, stopped="no_model", recalled=hits), scope=scope, run=run)


def recital(hits: Sequence[Hit]) -> str:
    if not hits:
        return f"{NO_MODEL} It recalls nothing related."
    heading = "It recalls:" if any(hit.is_relevant for hit in hits) else "It recalls nothing related. Known about you:"
    return "\n".join([f"{NO_MODEL} {heading}\n", *(_line(hit.record) for hit in hits)])


def _placed(call: Call, timezone: str) -> dict[str, str]:
    now = call.host.now().astimezone(zone_named(timezone))
    return {vocabulary.TIMEZONE: timezone, vocabulary.UTC_OFFSET: now.isoformat()[-len("+00:00") :]}


def _line(record: Record) -> str:
    who = f", {record.speaker}" if record.speaker else ""
    return " ".join(f"- {record.local_at:%Y-%m-%d}{who}: {record.text[:300]}".split())
