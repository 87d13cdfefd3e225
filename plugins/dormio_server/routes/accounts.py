"""Usage, budgets and the audit log."""

from dormio import Scope
from dormio_audit import Audit, AuditEntry
from dormio_budgets import Budgets, Limits, Spending
from dormio_server.failures import Refusal
from dormio_server.gate import Admitted, Call, Routes
from dormio_server.paging import Page, Paged

route = Routes("billing and admin")


class Bounds(Limits):
    scope: str
    inherited: dict[str, Limits]
    """By scope, the limits of the ancestors, which bind this scope too."""


@route("GET", "/billing/usage")
async def get_usage(call: Admitted) -> Spending:
    """Today's and this month's use, by this scope and all below it."""
    return await Budgets(call.memory).usage(call.scope)


@route("GET", "/billing/limits")
async def get_limits(call: Admitted) -> Bounds:
    return await _bounds(call, call.scope)


@route("GET", "/admin/audit")
async def list_audit(call: Admitted, window: Paged, tenant: str | None = None) -> Page[AuditEntry]:
    """The latest first: the entries of the caller's organisation, or of `tenant`."""
    scope = _administered(call, tenant or call.granted.root)
    entries = await Audit(call.memory).entries(scope, before=window.cursor, limit=window.limit + 1)
    return window.fetched(entries, lambda entry: entry.id)


@route("GET", "/admin/tenants/{tenant:path}/usage")
async def get_tenant_usage(call: Admitted, tenant: str) -> Spending:
    scope = _administered(call, tenant)
    return await Budgets(call.memory).usage(scope)


@route("POST", "/admin/tenants/{tenant:path}/budget")
async def set_budget(call: Admitted, tenant: str, body: Limits) -> Bounds:
    """Replace the tenant's limits. One that is left out is no limit."""
    scope = _administered(call, tenant)
    await Budgets(call.memory).set_limits(scope, body)
    await _log(call, scope, "set_budget", body.model_dump())
    return await _bounds(call, scope)


@route("POST", "/admin/tenants/{tenant:path}/budget/reset")
async def reset_budget(call: Admitted, tenant: str) -> Spending:
    """Set today's and this month's use to zero."""
    scope = _administered(call, tenant)
    await Budgets(call.memory).reset(scope)
    await _log(call, scope, "reset_budget", {})
    return await Budgets(call.memory).usage(scope)


def _administered(call: Call, tenant: str) -> Scope:
    """The tenant that a route names, by its scope or by the bare id of an organisation, if the caller may run it."""
    if call.role in ("admin", "owner"):
        root = call.granted.root
        scope = Scope(tenant) if ":" in tenant else root if tenant == root.steps[0][1] else Scope.of(org=tenant)
        if call.role == "admin" or root.covers(scope):
            return scope
    raise Refusal(403, "forbidden", "this needs the role admin, or owner of that organisation")


async def _bounds(call: Call, scope: Scope) -> Bounds:
    limits = {str(each): await Budgets(call.memory).limits(each) for each in scope.lineage}
    return Bounds(**limits.pop(scope).model_dump(), scope=scope, inherited=limits)


async def _log(call: Call, scope: Scope, action: str, details: dict[str, object]) -> None:
    if "audit" in call.memory.registry.plugins:
        await Audit(call.memory).add(scope, action, details)
