"""reembed."""

import sys
from typing import Annotated

import typer

from dormio import ConfigError, Memory
from dormio.cli import JsonOption, StoreOption, print_json
from dormio_commands.showing import counted, say


async def reembed(
    embedder: Annotated[str | None, typer.Option(help="The new embedder; by default the one in the settings.")] = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope and those below it; by default all.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give every record the vectors of a new embedder. If it is stopped, run it again to go on from there."""
    configured = Memory.open(store).settings.embedder
    async with Memory.open(store, embedder=embedder) as memory:
        if (name := memory.host("commands").embedder) is None:
            raise ConfigError('the embedder is off; name one with --embedder or the "embedder" setting')
        scopes, embedded = await memory.scopes(scope), 0
        for done, each in enumerate(scopes):
            if sys.stderr.isatty():
                print(f"Scope {done + 1:,} of {len(scopes):,}; {embedded:,} embedded", end="\r", file=sys.stderr)
            embedded += await memory.embed_missing(each)
    if sys.stderr.isatty():
        print(end="\x1b[K", file=sys.stderr, flush=True)
    if as_json:
        print_json({"embedder": name, "scopes": len(scopes), "embedded": embedded})
    else:
        say(f"Embedded {counted(embedded, 'record')} in {counted(len(scopes), 'scope')} with {name}.")
    if embedder and embedder != configured:
        print('Now change the "embedder" setting to match, or the next recall will change them back.', file=sys.stderr)
