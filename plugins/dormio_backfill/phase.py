"""The phase of Deep Sleep that reads what no model has read."""

from __future__ import annotations

import logging
import time
from itertools import islice

from dormio import Changes, DormioError, Host, Sleep
from dormio.errors import describe
from dormio_backfill.backfill import Backfill, Settings
from dormio_backfill.batches import batches

log = logging.getLogger("dormio")


class ReadUnread:
    name = "read_with_model"
    title = "Reading with the model"
    about = "Has the chat model read the messages that it has not read, and files the facts in them."
    before = "*"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def run(self, sleep: Sleep) -> Changes:
        settings, backfill = self._host.settings_for(sleep.scope), Backfill(sleep.memory)
        if not (settings.in_sleep and (unread := await backfill.unread(sleep.scope))):
            return Changes()
        due = list(islice(batches(unread), settings.calls_per_sleep))
        messages = [message for batch in due for message in batch]
        cost = await backfill.estimate(sleep.scope, messages)
        if sleep.dry_run:
            reason = f"would read {cost}; {len(unread) - len(messages):,} would be left"
            return Changes(update=await backfill.marked(sleep.scope, messages), reason=reason)
        log.info("reading with the model: %s", cost)

        # A phase that runs out of time loses all that it has paid for, so no call starts in the second half.
        deadline = time.monotonic() + sleep.memory.settings.for_scope(sleep.scope).phase_timeout / 2
        changes, stopped = Changes(), ""
        for batch in due:
            try:
                changes = await backfill.read(sleep.scope, batch, changes)
            except DormioError as error:
                if not changes:
                    raise
                stopped = f" ({describe(error)})"
            if stopped or time.monotonic() > deadline:
                break
        read = len(changes.update)
        return changes.model_copy(update={"reason": f"the model read {read:,}; {len(unread) - read:,} left{stopped}"})
