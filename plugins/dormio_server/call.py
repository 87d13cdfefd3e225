"""What a route is given: the request that was let in."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Query, Request
from fastapi.security import HTTPBearer

from dormio import Agent, Host, Memory, Scope
from dormio_server import bodies, rates
from dormio_server.failures import Refusal, too_many
from dormio_server.hooks import Auditor
from dormio_server.settings import Settings

T = TypeVar("T")
_PERIODS = {60: "a minute", 3600: "an hour", 86_400: "a day"}


@dataclass(frozen=True)
class Call:
    """A request that was let in. `scope` is where it works: the token's own (`granted`), or one below."""

    agent: Agent
    scope: Scope
    granted: Scope
    role: str | None
    subject: str
    """Who is calling, as the audit log names them."""
    _request: Request = field(repr=False)

    @property
    def memory(self) -> Memory:
        return self.agent.memory

    @property
    def host(self) -> Host[Settings]:
        """The server plugin's."""
        return self.memory.host("server")

    @property
    def idempotency_key(self) -> str | None:
        """The header of that name, for a route that runs a turn."""
        return self._request.headers.get("idempotency-key")

    async def unless_left(self, work: Awaitable[T]) -> T:
        """Await the work, and cancel it if the client leaves. The body must have been read."""

        async def leaving() -> None:
            while (await self._request.receive())["type"] != "http.disconnect":
                pass

        working, left = asyncio.ensure_future(work), asyncio.create_task(leaving())
        try:
            await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        finally:
            left.cancel()
            abandoned = working.cancel()
        if abandoned:
            raise Refusal(499, "cancelled", "the client left")
        return working.result()

    def administered(self, tenant: str) -> Scope:
        """The tenant, named by its scope or by an organisation's bare id. Refused unless the caller may run it."""
        if self.role in ("admin", "owner"):
            root = self.granted.root
            scope = Scope(tenant) if ":" in tenant else root if tenant == root.steps[0][1] else Scope.of(org=tenant)
            if self.role == "admin" or root.covers(scope):
                return scope
        raise Refusal(403, "forbidden", "this needs the role admin, or owner of that organisation")

    async def audit(self, scope: Scope, action: str, details: Mapping[str, object] | None = None) -> None:
        """Put an action in the audit log, if there is one. Keep content out of `details`."""
        auditor: Auditor
        for _, auditor in self.host.collect("auditors"):
            await auditor.add(scope, action, details)

    async def count(self, scope: Scope, what: str, allowed: int, seconds: int) -> None:
        """Count one use of `what`, and refuse it past `allowed` in `seconds`."""
        if wait := await rates.count(self.host, scope, what, allowed, seconds):
            period = _PERIODS.get(seconds, f"in {seconds:,} seconds")
            raise too_many("rate_limited", f"the limit on {what}, {allowed:,} {period}, is reached", wait)

    def chunks(self, limit: int) -> AsyncIterator[bytes]:
        """The body of an upload, which may have up to `limit` bytes in place of the usual limit."""
        return bodies.chunks(self._request, limit)


async def admitted(
    request: Request,
    bearer: Annotated[object, Depends(HTTPBearer(auto_error=False))],
    scope: Annotated[str | None, Query(description="A scope below the token's, in full.")] = None,
    x_dormio_scope: Annotated[str | None, Header(description="The same, for clients that cannot add a query.")] = None,
) -> Call:
    """The gate has read the other parameters already; they stand here for the OpenAPI document."""
    call: Call = request.state.dormio
    return call


Admitted = Annotated[Call, Depends(admitted)]
