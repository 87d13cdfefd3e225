"""Forgetting a reminder also takes it out of the results in which the agent's tools showed it."""

from typing import Any

from dormio import Changes, Host, Query, Record, Scope, vocabulary
from dormio_reminders.reminder import KIND
from dormio_reminders.tools import tools


class ForgetInResults:
    name = "forget_reminders"

    def __init__(self, host: Host[Any]) -> None:
        self._memory = host.memory

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        return records

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        if not (ids := [record.id for record in changes.forget if record.kind == KIND]):
            return changes
        results = await self._memory.find(
            scope, Query(kinds=("message",), sources=("tool",), hidden=True), inherited=False
        )
        showing = (r for r in results if vocabulary.TOOL_NAME.of(r) in tools() and any(id in r.text for id in ids))
        return changes + Changes(update=[result.replace(text="[forgotten]") for result in showing])
