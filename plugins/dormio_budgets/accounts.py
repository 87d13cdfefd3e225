"""Every scope has an account, and a call counts in its own scope's and each ancestor's."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any

from dormio import DormioError, Event, Host, Scope
from dormio_budgets.ledger import Ledger, Limits, Totals
from dormio_budgets.settings import Settings

KEY = "ledger"
# A replica that dies mid-call holds its reservation for this long.
HOLD = timedelta(minutes=15)


class BudgetError(DormioError):
    """A model call would pass a limit. `limit` is a field of `Limits`; its period ends at `resets_at`.

    `retry_after` is how long that is from the refusal. Waiting helps only if it is `retryable`.
    """

    code = "budget"

    def __init__(self, scope: Scope, limit: str, now: datetime, *, unpriced: bool = False) -> None:
        self.scope, self.limit = scope, limit
        next_month = (now.date().replace(day=1) + timedelta(days=32)).replace(day=1)
        day = now.date() + timedelta(days=1) if limit.startswith("daily") else next_month
        self.resets_at = datetime.combine(day, time(), UTC)
        self.retry_after = self.resets_at - now
        self.retryable = not unpriced
        period, unit = limit.split("_")
        budget = f'the {period} {"token" if unit == "tokens" else "money"} budget of "{scope}" ({limit})'
        if unpriced:
            fix = "an owner must remove that limit, or add the model to the budgets plugin's prices"
            super().__init__(f"the model has no price, so {budget} cannot be kept; {fix}")
        else:
            super().__init__(f"{budget} has too little left until {day} 00:00 UTC")


@dataclass(frozen=True)
class BudgetRefused(Event):
    """A model call in `scope` was refused by the `limit` of `account`, which is `amount`. For observers only."""

    type = "budget_refused"
    account: str
    limit: str
    amount: float
    unpriced: bool


class Accounts:
    """The ledgers in the store."""

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def reserve(self, scope: Scope, sure: Totals, likely: Totals, run: str | None) -> str:
        """Hold `likely` for a call whose input is `sure`, or raise `BudgetError`. Pass the result to `settle`."""
        id, now = uuid.uuid4().hex, self.now()
        held: list[Scope] = []

        def hold(ledger: Ledger) -> None:
            limits = self.limits(held[-1], ledger)
            in_money = (name for name in ("monthly_cost", "daily_cost") if getattr(limits, name) is not None)
            unkept = next(in_money, None) if sure.cost is None else None
            if limit := unkept or ledger.broken(limits, sure, now):
                self._host.emit(
                    BudgetRefused(held[-1], limit, getattr(limits, limit), bool(unkept), scope=scope, run=run)
                )
                raise BudgetError(held[-1], limit, now, unpriced=bool(unkept))
            ledger.held[id] = now + HOLD, likely

        try:
            for account in scope.lineage:
                held.append(account)
                await self.change(account, hold)
        except BaseException:
            self._host.spawn(self.settle(held[-1], id, None), scope)
            raise
        return id

    async def settle(self, scope: Scope, reservation: str, spent: Totals | None) -> None:
        for account in scope.lineage:
            await self.change(account, lambda ledger: ledger.settle(reservation, spent, self.now()))

    def limits(self, scope: Scope, ledger: Ledger) -> Limits:
        if ledger.limits:
            return ledger.limits
        # The plugin's own table is each root tenant's; a scope below has only what its own table names.
        named = self._host.config.tenants.get(scope, {}).get("plugins", {}).get("budgets", {})
        fields = {name for name in Limits.model_fields if scope == scope.root or name in named}
        return Limits(**self._host.settings_for(scope).model_dump(include=fields))

    async def read(self, scope: Scope) -> Ledger:
        entry = await self._host.state.get(scope, KEY)
        return Ledger.model_validate(entry.value if entry else {})

    async def change(self, scope: Scope, edit: Callable[[Ledger], None]) -> None:
        def change(value: Any) -> Any:
            ledger = Ledger.model_validate(value or {})
            edit(ledger)
            return ledger.model_dump(mode="json")

        await self._host.state.update(scope, KEY, change, content=False)

    def now(self) -> datetime:
        return self._host.now().astimezone(UTC)
