"""A custom phase of Deep Sleep: closes the tickets that nobody has touched for a while."""

from datetime import timedelta

from pydantic import BaseModel, PositiveInt

from dormio import Changes, Host, Query, Sleep, hookimpl


class Settings(BaseModel):
    days: PositiveInt = 90


class CloseStaleTickets:
    name = "close_stale_tickets"
    before = ("merge",)

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def run(self, sleep: Sleep) -> Changes:
        days = self._host.settings_for(sleep.scope).days
        cutoff = sleep.now - timedelta(days=days)
        tickets = await sleep.find(Query(label="TICKET", before=cutoff))
        stale = [t for t in tickets if not t.pinned and (t.confirmed_at or t.at) < cutoff]
        return Changes(close=stale, reason=f"untouched for {days} days")


@hookimpl
def dormio_phases(host: Host[Settings]) -> list[CloseStaleTickets]:
    return [CloseStaleTickets(host)]
