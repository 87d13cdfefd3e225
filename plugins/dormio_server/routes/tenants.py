"""The caller's own tenant: what it is, and taking or erasing its data."""

import json
from collections.abc import AsyncIterator

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from dormio import InputError, Scope
from dormio_server.call import Admitted, Call
from dormio_server.paging import Page, Paged

router = APIRouter(tags=["privacy"])

EXPORTS_A_DAY = 5
ERASURES_AN_HOUR = 1
SCOPES_SERVED = 100
"""How many times those limits an admin or owner has in all, who answers the requests of many users."""


class Me(BaseModel):
    scope: str
    granted: str
    """The token's scope, which `scope` may narrow."""
    role: str | None
    subject: str
    """Who is calling: the token's subject, or else its scope."""
    has_model: bool
    trust_edits: bool
    plugins: list[str]


@router.get("/tenants/me")
async def get_me(call: Admitted) -> Me:
    settings = call.memory.settings.for_scope(call.scope)
    return Me(
        scope=call.scope,
        granted=call.granted,
        role=call.role,
        subject=call.subject,
        has_model=settings.model is not None,
        trust_edits=settings.trust_edits,
        plugins=list(call.memory.registry.plugins),
    )


@router.get("/tenants/me/scopes")
async def list_scopes(call: Admitted, window: Paged) -> Page[Scope]:
    """This scope, and those below it that hold anything."""
    return window.of(sorted({call.scope, *await call.memory.scopes(call.scope)}))


@router.get(
    "/tenants/me/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/x-ndjson": {"schema": {"type": "string"}}}}},
)
async def export_tenant(call: Admitted) -> StreamingResponse:
    """This scope and all below it, as the JSON Lines that `dormio import` reads."""
    await _count(call, "exports", EXPORTS_A_DAY, 24 * 3600)
    rows = call.memory.export(call.scope)
    header = await anext(rows)  # begun here, so that the audit log names the caller

    async def lines() -> AsyncIterator[str]:
        yield json.dumps(header) + "\n"
        async for row in rows:
            yield json.dumps(row, ensure_ascii=False) + "\n"

    headers = {"Content-Disposition": 'attachment; filename="dormio-export.jsonl"'}
    return StreamingResponse(lines(), media_type="application/x-ndjson", headers=headers)


@router.delete("/tenants/me/data")
async def erase_tenant(call: Admitted, confirmation: str) -> dict[str, int]:
    """Erase this scope and all below it. `confirmation` is `DELETE-` and the scope's own id, or the whole scope."""
    expected = f"DELETE-{call.scope.steps[-1][1]}", f"DELETE-{call.scope}"
    if confirmation not in expected:
        raise InputError(f'to erase "{call.scope}", confirmation must be {expected[0]}')
    await _count(call, "erasures", ERASURES_AN_HOUR, 3600)
    return await call.memory.erase(call.scope)


async def _count(call: Call, what: str, allowed: int, seconds: int) -> None:
    """Count against the token's own scope, so that narrowing it gains nothing."""
    if call.role in ("admin", "owner"):
        await call.count(call.scope, what, allowed, seconds)
        await call.count(call.granted, f"{what} for all scopes", SCOPES_SERVED * allowed, seconds)
    else:
        await call.count(call.granted, what, allowed, seconds)
