"""`dormio briefing`: what a prompt would get, and why a record is not in it."""

from typing import Annotated

import typer

from dormio import Memory, Scope
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json

from .reasons import explained, place_of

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
            print(plain(f"{hit.record.id}  {place_of(hit)}\n    {' '.join(hit.record.text[:300].split())}"))
    else:
        print(plain(found) or f'Nothing is known in "{scope}".')
