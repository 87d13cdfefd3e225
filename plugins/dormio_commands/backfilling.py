"""The part of `import --with-model` that has the model read the imported messages."""

import sys
from collections import defaultdict

import typer

from dormio import DormioError, Memory, Record, Scope
from dormio_backfill import Backfill, Estimate


class ModelReading:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._backfill = memory, Backfill(memory)
        self._messages: defaultdict[Scope, list[Record]] = defaultdict(list)

    async def check(self, scope: Scope) -> None:
        """Fail before anything is imported, if there is no model."""
        await self._backfill.estimate(scope, [])

    def note(self, scope: Scope, messages: list[Record]) -> None:
        self._messages[scope] += [message for message in messages if message.source == "user"]

    async def run(self, *, dry_run: bool, ask: bool) -> int:
        """State the cost, then read. Returns how many facts and events were filed."""
        costs = [await self._backfill.estimate(scope, messages) for scope, messages in self._messages.items()]
        if not (cost := sum(costs, Estimate())).messages:
            typer.echo("There are no messages that the model has not read.", err=True)
            return 0
        typer.echo(f"The model {'would' if dry_run else 'will'} read {cost}.", err=True)
        if dry_run or (ask and sys.stdin.isatty() and not typer.confirm("Go on?", default=True, err=True)):
            return 0
        filed = 0
        try:
            for scope, messages in self._messages.items():
                async with self._memory.fence(scope):
                    async for changes in self._backfill.extract(scope, messages):
                        filed += len((await self._memory.commit(scope, changes.replace(reason="import"))).added)
        except DormioError:
            typer.echo("The messages are stored. Run the same command again to go on reading.", err=True)
            raise
        return filed
