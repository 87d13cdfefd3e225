"""Forgetting a reminder also takes it out of the results in which the agent's tools showed it."""

from dormio import Changes, Forgetting, Query, vocabulary
from dormio_reminders.reminder import KIND
from dormio_reminders.tools import tools


class ForgetInResults:
    name = "forget_reminders"

    async def forget(self, forgetting: Forgetting) -> Changes:
        if not (ids := [record.id for record in forgetting.deleted if record.kind == KIND]):
            return Changes()
        results = await forgetting.find(Query(kinds=("message",), sources=("tool",)))
        showing = (r for r in results if vocabulary.TOOL_NAME.of(r) in tools() and any(id in r.text for id in ids))
        return Changes(update=[result.replace(text="[forgotten]") for result in showing])
