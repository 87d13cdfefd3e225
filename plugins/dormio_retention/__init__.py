"""Removes records for good once they are older than their kind's period. It is idle until a period is set."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated

from pydantic import BaseModel, Field

from dormio import Changes, Host, Query, Record, Sleep, hookimpl, vocabulary

__all__: list[str] = []

PAGE = 2000

Days = Annotated[float, Field(gt=0, le=36_500)]


class Settings(BaseModel):
    messages_days: Days | None = None
    """For messages, tool calls and statements."""
    facts_days: Days | None = None
    """For facts, their earlier values and statements."""
    events_days: Days | None = None
    """For events."""
    documents_days: Days | None = None
    """For documents' passages."""
    days: dict[str, Days] = {}
    """For any other kind of record, by its name."""

    def periods(self) -> dict[str, float]:
        # A statement is a part of a message, word for word, so it may not outlast the message unless that is asked for.
        named = {
            "message": self.messages_days,
            vocabulary.STATEMENT: min(filter(None, (self.messages_days, self.facts_days)), default=None),
            "fact": self.facts_days,
            "event": self.events_days,
            "passage": self.documents_days,
        }
        return {kind: days for kind, days in named.items() if days} | self.days


class _Retention:
    name = "retention"
    title = "Retention"
    about = "Removes for good what is older than its retention period. What was learned from a message stays."
    before = "*"  # so that no phase builds on what is about to go

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def run(self, sleep: Sleep) -> Changes:
        lapsed, reasons = list[Record](), []
        settings = self._host.settings_for(sleep.scope)
        for kind, days in settings.periods().items():
            old = await self._older(sleep, kind, days)
            if kind == vocabulary.STATEMENT and kind not in settings.days:  # a program may have its own of that name
                old = list(filter(vocabulary.QUOTE_SPAN.of, old))
            if old:
                lapsed += old
                reasons.append(f"{len(old)} of the kind {kind} past {days:g} days")
        return Changes(lapse=lapsed, reason=", ".join(reasons))

    async def _older(self, sleep: Sleep, kind: str, days: float) -> list[Record]:
        """Read from the store itself, since a period also binds a layer that is off and what a filter hides."""
        cutoff, old, past = sleep.now - timedelta(days=days), list[Record](), 0
        query = Query(kinds=(kind,), before=cutoff, history=True, hidden=True, limit=PAGE)
        while page := await self._host.store.find([sleep.scope], query.replace(past=past)):
            past = page[-1].position
            old += [record for record in page if (record.confirmed_at or record.at) < cutoff]
        return old


@hookimpl
def dormio_phases(host: Host[Settings]) -> list[_Retention]:
    return [_Retention(host)]
