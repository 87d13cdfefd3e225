"""The audit log over HTTP."""

from fastapi import APIRouter

from dormio_audit import Audit, AuditEntry
from dormio_server import Admitted, Page, Paged

router = APIRouter(tags=["billing and admin"])


@router.get("/admin/audit")
async def list_audit(call: Admitted, window: Paged, tenant: str | None = None) -> Page[AuditEntry]:
    """The latest first: the entries of the caller's organisation, or of `tenant`."""
    scope = call.administered(tenant or call.granted.root)
    entries = await Audit(call.memory).entries(scope, before=window.cursor, limit=window.limit + 1)
    return window.fetched(entries, lambda entry: entry.id)
