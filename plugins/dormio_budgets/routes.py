"""Usage and budgets over HTTP."""

import asyncio

from fastapi import APIRouter

from dormio import Scope
from dormio_budgets import Budgets, Limits, Spending
from dormio_budgets.prices import unpriced_models
from dormio_server import Admitted, Call

router = APIRouter(tags=["billing and admin"])


class Bounds(Limits):
    scope: str
    inherited: dict[str, Limits]
    """By scope, the limits of the ancestors, which bind this scope too."""
    unpriced_models: list[str]
    """Chat models, here or below, that have no price. A limit on cost refuses every call to them."""


class NewLimits(Limits):
    expected: Limits | None = None
    """The limits as they were read. If they have changed since, nothing is saved, and the answer is 409."""


@router.get("/billing/usage")
async def get_usage(call: Admitted) -> Spending:
    """Today's and this month's use, by this scope and all below it."""
    return await Budgets(call.memory).usage(call.scope)


@router.get("/billing/limits")
async def get_limits(call: Admitted) -> Bounds:
    return await _bounds(call, call.scope)


@router.get("/admin/tenants/{tenant:path}/usage")
async def get_tenant_usage(call: Admitted, tenant: str) -> Spending:
    scope = call.administered(tenant)
    return await Budgets(call.memory).usage(scope)


@router.post("/admin/tenants/{tenant:path}/budget")
async def set_budget(call: Admitted, tenant: str, body: NewLimits) -> Bounds:
    """Replace the tenant's limits. One that is left out is no limit."""
    scope = call.administered(tenant)
    limits = body.model_dump(exclude={"expected"})
    await Budgets(call.memory).set_limits(scope, Limits(**limits), expected=body.expected)
    await call.audit(scope, "set_budget", limits)
    return await _bounds(call, scope)


@router.post("/admin/tenants/{tenant:path}/budget/reset")
async def reset_budget(call: Admitted, tenant: str) -> Spending:
    """Set today's and this month's use to zero."""
    scope = call.administered(tenant)
    await Budgets(call.memory).reset(scope)
    await call.audit(scope, "reset_budget")
    return await Budgets(call.memory).usage(scope)


async def _bounds(call: Call, scope: Scope) -> Bounds:
    limits = {str(each): await Budgets(call.memory).limits(each) for each in scope.lineage}
    unpriced = await asyncio.to_thread(unpriced_models, call.memory.host("budgets"), scope)  # it loads the price table
    return Bounds(**limits.pop(scope).model_dump(), scope=scope, inherited=limits, unpriced_models=unpriced)
