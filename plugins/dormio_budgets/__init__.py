"""Token and cost limits for each tenant, held across replicas."""

from functools import partial
from pathlib import Path

from dormio import Host, Middleware, hookimpl
from dormio_budgets.accounts import BudgetError
from dormio_budgets.budgets import Budgets, Spending
from dormio_budgets.checks import check_prices
from dormio_budgets.ledger import Limits, Totals
from dormio_budgets.meter import Meter
from dormio_budgets.settings import Settings
from dormio_console import Screen
from dormio_doctor import Check

__all__ = ["BudgetError", "Budgets", "Limits", "Spending", "Totals"]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [Meter(host)]


@hookimpl
def dormio_checks(host: Host[Settings]) -> list[Check]:
    return [Check("budgets", partial(check_prices, host))]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_budgets.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("usage", "Usage", folder, icon="chart-column", group="Operate", order=10)]
