"""Why a briefing shows a record, or leaves it out."""

from dormio import Briefing, Hit, Memory, Record, Scope, vocabulary


async def explained(memory: Memory, scope: Scope, record: Record, found: Briefing) -> str:
    for hit in found.hits:
        if (hit.record.scope, hit.record.id) == (record.scope, record.id):
            return f"Shown: {place_of(hit)}."
    related = (hit.record for hit in found.hits if _tell_the_same(hit.record, record))
    if other := next(related, None):
        return f"Left out, but the {other.kind} {other.id} comes from the same words and is shown."
    if cause := await _barred(memory, scope, record):
        return f"Left out: {cause}."
    for place, hit in enumerate(found.left_out, 1):
        if hit.record.id == record.id:
            together = " It can be shown only with what may have changed it." * bool(hit.shown_with)
            return f"Left out for lack of room; it was number {place} in line ({place_of(hit)}).{together}"
    return 'Left out: other records are likelier to bear on this message. Marked "always", it is in every briefing.'


async def _barred(memory: Memory, scope: Scope, record: Record) -> str | None:
    """What keeps a record out whatever the message is."""
    now = memory.now()
    causes = {
        "it is archived": record.archived,
        "it has expired": record.expires_at and record.expires_at <= now,
        f"it stopped being true on {record.until or now:%Y-%m-%d}": record.until and record.until <= now,
        f"it becomes true on {record.at:%Y-%m-%d}": record.key and record.at > now,
        "it is kept out of recall": not record.searchable,
        'its importance is under "min_importance"': record.importance < memory.settings.for_scope(scope).min_importance,
        "a reply is shown only when the message asks for it": (record.kind, record.source) == ("message", "assistant"),
    }
    if cause := next((cause for cause, holds in causes.items() if holds), None):
        return cause
    values = await memory.history(scope, record.key, subject=record.subject or "") if record.key else []
    if any(len(value.scope) > len(record.scope) and not value.until for value in values):
        return "a nearer scope has its own value for that key"
    return None


def _tell_the_same(one: Record, other: Record) -> bool:
    def sources(record: Record) -> set[str]:
        return {record.id} if record.kind == "message" else set(record.derived_from)

    kinds = {one.kind, other.kind}
    return len(kinds) == 2 and bool(kinds & {"message", vocabulary.STATEMENT}) and bool(sources(one) & sources(other))


def place_of(hit: Hit) -> str:
    if hit.part == "standing":
        chosen = hit.record.pinned or vocabulary.ALWAYS.of(hit.record)
        return f"standing, {'marked always' if chosen else hit.why[0].signal if hit.why else 'by a plugin'}"
    return f"{hit.part}, {hit.score:.0%} likely to be needed"
