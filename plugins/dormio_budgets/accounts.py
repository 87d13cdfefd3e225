"""Every scope has an account, and a call counts in its own scope's and each ancestor's."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pydantic import BaseModel

from dormio import DormioError, Host, Memory, Scope
from dormio_budgets.ledger import Ledger, Limits, Totals
from dormio_budgets.settings import Settings

KEY = "ledger"
# A replica that dies mid-call holds its reservation for this long.
HOLD = timedelta(minutes=15)


class BudgetError(DormioError):
    """A model call would pass a limit. `limit` is a field of `Limits`, and `resets_at` is when its period ends."""

    def __init__(self, scope: Scope, limit: str, now: datetime, *, unpriced: bool = False) -> None:
        self.scope, self.limit = scope, limit
        next_month = (now.date().replace(day=1) + timedelta(days=32)).replace(day=1)
        day = now.date() + timedelta(days=1) if limit.startswith("daily") else next_month
        self.resets_at = datetime.combine(day, time(), UTC)
        fault = "cannot be kept: the model has no price; add it to the budgets plugin's prices" if unpriced else None
        super().__init__(f'the {limit} limit of "{scope}" {fault or f"is reached until {day} 00:00 UTC"}')


class Spending(BaseModel):
    scope: str
    today: Totals
    month: Totals
    days: dict[date, Totals]


class Budgets:
    """Usage and limits. They hold no content, and erasing a tenant leaves them as they are."""

    def __init__(self, memory: Memory) -> None:
        self._host: Host[Settings] = memory.host("budgets")

    async def usage(self, scope: Scope | str) -> Spending:
        """What this scope and all below it have used."""
        ledger, now = await self._read(Scope(scope)), self._now()
        return Spending(scope=scope, today=ledger.today(now), month=ledger.month(now), days=ledger.days)

    async def limits(self, scope: Scope | str) -> Limits:
        """This scope's own limits. Those of its ancestors bind it too."""
        return self._limits(Scope(scope), await self._read(Scope(scope)))

    async def set_limits(self, scope: Scope | str, limits: Limits | None) -> None:
        """Replace the configured limits for every replica; None goes back to them."""
        await self._change(Scope(scope), lambda ledger: setattr(ledger, "limits", limits))

    async def reset(self, scope: Scope | str) -> None:
        """Set this scope's usage, today's and this month's, to zero."""
        first = self._now().date().replace(day=1)

        def clear(ledger: Ledger) -> None:
            ledger.days = {day: totals for day, totals in ledger.days.items() if day < first}

        await self._change(Scope(scope), clear)

    async def _reserve(self, scope: Scope, sure: Totals, likely: Totals) -> str:
        """Hold `likely` for a call whose input is `sure`, or raise `BudgetError`. Pass the result to `_settle`."""
        id, now = uuid.uuid4().hex, self._now()
        held: list[Scope] = []

        def hold(ledger: Ledger) -> None:
            limits = self._limits(held[-1], ledger)
            for name in ("monthly_cost", "daily_cost") if sure.cost is None else ():
                if getattr(limits, name) is not None:
                    raise BudgetError(held[-1], name, now, unpriced=True)
            if limit := ledger.broken(limits, sure, now):
                raise BudgetError(held[-1], limit, now)
            ledger.held[id] = now + HOLD, likely

        try:
            for account in scope.lineage:
                held.append(account)
                await self._change(account, hold)
        except BaseException:
            self._host.spawn(self._settle(held[-1], id, None), scope)
            raise
        return id

    async def _settle(self, scope: Scope, reservation: str, spent: Totals | None) -> None:
        for account in scope.lineage:
            await self._change(account, lambda ledger: ledger.settle(reservation, spent, self._now()))

    def _limits(self, scope: Scope, ledger: Ledger) -> Limits:
        if ledger.limits:
            return ledger.limits
        # The plugin's own table is each root tenant's; a scope below has only what its own table names.
        named = self._host.config.tenants.get(scope, {}).get("plugins", {}).get("budgets", {})
        fields = {name for name in Limits.model_fields if scope == scope.root or name in named}
        return Limits(**self._host.settings_for(scope).model_dump(include=fields))

    async def _read(self, scope: Scope) -> Ledger:
        entry = await self._host.state.get(scope, KEY)
        return Ledger.model_validate(entry.value if entry else {})

    async def _change(self, scope: Scope, edit: Callable[[Ledger], None]) -> None:
        def change(value: Any) -> Any:
            ledger = Ledger.model_validate(value or {})
            edit(ledger)
            return ledger.model_dump(mode="json")

        await self._host.state.update(scope, KEY, change, content=False)

    def _now(self) -> datetime:
        return self._host.now().astimezone(UTC)
