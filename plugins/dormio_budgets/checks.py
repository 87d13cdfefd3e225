"""What `dormio doctor` says about the configured budgets."""

import asyncio

from dormio import ConfigError, Host, Scope
from dormio.cli import LOCAL_SCOPE
from dormio_budgets.prices import unpriced_models
from dormio_budgets.settings import Settings
from dormio_doctor import Examination, Result


async def check_prices(host: Host[Settings], examination: Examination) -> list[Result]:
    models: set[str] = set()
    # The first stands for every tenant that has no table of its own.
    for scope in map(Scope, (LOCAL_SCOPE, *host.config.tenants)):
        settings = host.settings_for(scope)
        if settings.daily_cost is not None or settings.monthly_cost is not None:
            try:
                models.update(await asyncio.to_thread(unpriced_models, host, scope))
            except ConfigError:
                return [Result("budgets", "skipped", "it needs a model that can be set up")]
    fix = 'give it under "prices" in [plugins.budgets], or limit tokens instead'
    fault = "has no price, so the money budget refuses every call to it"
    return [Result("budgets", "problem", f"the model {name} {fault}", fix) for name in sorted(models)]
