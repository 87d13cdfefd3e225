"""`dormio briefing`: what a prompt would get, and why a record is not in it."""

from typing import Annotated

import typer

from dormio import Briefing, Hit, Memory, Record, Scope, vocabulary
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json

Ids = list[str] | None


async def briefing(
    message: Annotated[str, typer.Argument(help="The message to be answered.")] = "",
    conversation: Annotated[str | None, typer.Option(help="Read it with this conversation's last turns.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help='By default, "max_memory_tokens".')] = None,
    ids: Annotated[bool, typer.Option("--ids", help="List each record shown, with its id and why.")] = False,
    why: Annotated[str | None, typer.Option(metavar="ID", help="Say why this record is shown or left out.")] = None,
    always: Annotated[Ids, typer.Option(metavar="ID", help="First put this record in the standing part.")] = None,
    not_always: Annotated[Ids, typer.Option(metavar="ID", help="First take this record out of it.")] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what an agent would be told before it answers a message."""
    async with Memory.open(store) as memory:
        for id, stands in (dict.fromkeys(always or (), True) | dict.fromkeys(not_always or (), False)).items():
            await memory.update(scope, id, always=stands)
        budget = max_tokens or memory.settings.for_scope(scope).max_memory_tokens
        found = await memory.briefing(scope, message, conversation=conversation, max_tokens=budget)
        reason = await explained(memory, Scope(scope), await memory.get(scope, why), found) if why else None
    if as_json:
        print_json({"standing": found.standing, "recalled": found.recalled, "hits": found.hits, "why": reason})
    elif reason:
        print(plain(reason))
    elif ids and found:
        for hit in sorted(found.hits, key=lambda hit: hit.part != "standing"):
            print(plain(f"{hit.record.id}  {_place(hit)}\n    {' '.join(hit.record.text[:300].split())}"))
    else:
        print(plain(found) or f'Nothing is known in "{scope}".')


async def explained(memory: Memory, scope: Scope, record: Record, found: Briefing) -> str:
    for hit in found.hits:
        if (hit.record.scope, hit.record.id) == (record.scope, record.id):
            return f"Shown: {_place(hit)}."
    related = (hit.record for hit in found.hits if _tell_the_same(hit.record, record))
    if other := next(related, None):
        return f"Left out, but the {other.kind} {other.id} comes from the same words and is shown."
    if cause := await _barred(memory, scope, record):
        return f"Left out: {cause}."
    for place, hit in enumerate(found.left_out, 1):
        if hit.record.id == record.id:
            together = " It can be shown only with what may have changed it." * bool(hit.shown_with)
            return f"Left out for lack of room; it was number {place} in line ({_place(hit)}).{together}"
    return "Left out: other records are likelier to bear on this message. --always would put it in every briefing."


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


def _place(hit: Hit) -> str:
    if hit.part == "standing":
        chosen = hit.record.pinned or vocabulary.ALWAYS.of(hit.record)
        return f"standing, {'marked always' if chosen else hit.why[0].signal if hit.why else 'by a plugin'}"
    return f"{hit.part}, {hit.score:.0%} likely to be needed"
