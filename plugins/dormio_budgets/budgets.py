"""Reading usage, and setting limits."""

from datetime import date

from pydantic import BaseModel

from dormio import Memory, Scope
from dormio.errors import check_unchanged
from dormio_budgets.accounts import Accounts
from dormio_budgets.ledger import Ledger, Limits, Totals


class Spending(BaseModel):
    scope: str
    today: Totals
    month: Totals
    days: dict[date, Totals]


class Budgets:
    """Usage and limits. They hold no content, and erasing a tenant leaves them as they are."""

    def __init__(self, memory: Memory) -> None:
        self._accounts = Accounts(memory.host("budgets"))

    async def usage(self, scope: Scope | str) -> Spending:
        """What this scope and all below it have used."""
        ledger, now = await self._accounts.read(Scope(scope)), self._accounts.now()
        return Spending(scope=scope, today=ledger.today(now), month=ledger.month(now), days=ledger.days)

    async def limits(self, scope: Scope | str) -> Limits:
        """This scope's own limits. Those of its ancestors bind it too."""
        return self._accounts.limits(Scope(scope), await self._accounts.read(Scope(scope)))

    async def set_limits(self, scope: Scope | str, limits: Limits | None, *, expected: Limits | None = None) -> None:
        """Replace the configured limits for every replica; None goes back to them.

        `expected` are the limits as they were read. If they have changed since, `ConflictError` is raised.
        """

        def replace(ledger: Ledger) -> None:
            current = self._accounts.limits(Scope(scope), ledger)
            check_unchanged(expected.model_dump() if expected else None, current.model_dump())
            ledger.limits = limits

        await self._accounts.change(Scope(scope), replace)

    async def reset(self, scope: Scope | str) -> None:
        """Set this scope's usage, today's and this month's, to zero."""
        first = self._accounts.now().date().replace(day=1)

        def clear(ledger: Ledger) -> None:
            ledger.days = {day: totals for day, totals in ledger.days.items() if day < first}

        await self._accounts.change(Scope(scope), clear)
