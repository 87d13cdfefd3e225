"""Token and cost limits for each tenant, held across replicas."""

from dormio import Host, Middleware, hookimpl
from dormio_budgets.accounts import BudgetError
from dormio_budgets.budgets import Budgets, Spending
from dormio_budgets.ledger import Limits, Totals
from dormio_budgets.meter import Meter
from dormio_budgets.settings import Settings

__all__ = ["BudgetError", "Budgets", "Limits", "Spending", "Totals"]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [Meter(host)]
