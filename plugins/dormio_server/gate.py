"""What every request passes before its route sees it: the token, the scope, the rate and the body's limits."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Header, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from dormio import Agent, Host, Memory, Scope
from dormio_audit import acting_as
from dormio_server import rates
from dormio_server.access import Verifier
from dormio_server.failures import Refusal, refusal_for, too_many
from dormio_server.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])

MAX_BODY = 4_000_000
MAX_DEPTH = 32


@dataclass(frozen=True)
class Call:
    """A request that was let in. `scope` is where it works: the token's own (`granted`), or one below."""

    agent: Agent
    scope: Scope
    granted: Scope
    role: str | None

    @property
    def memory(self) -> Memory:
        return self.agent.memory

    @property
    def host(self) -> Host[Settings]:
        return self.memory.host("server")

    async def count(self, scope: Scope, what: str, allowed: int, seconds: int) -> None:
        if wait := await rates.count(self.host, scope, what, allowed, seconds):
            raise too_many("rate_limited", f"the limit is {allowed} {what} in {seconds:,} seconds", wait)


async def _admitted(
    request: Request,
    bearer: Annotated[object, Depends(HTTPBearer(auto_error=False))],
    scope: Annotated[str | None, Query(description="A scope below the token's, in full.")] = None,
    x_dormio_scope: Annotated[str | None, Header(description="The same, for clients that cannot add a query.")] = None,
) -> Call:
    """The gate has read the other parameters already; they stand here for the OpenAPI document."""
    call: Call = request.state.dormio
    return call


Admitted = Annotated[Call, Depends(_admitted)]


class Routes:
    """A module's routes, kept until a router binds them to an agent and a verifier."""

    def __init__(self, tag: str, prefix: str = "/api/v1") -> None:
        self.tag, self.prefix = tag, prefix
        self.table: list[dict[str, Any]] = []

    def __call__(self, method: str, path: str, **options: Any) -> Callable[[F], F]:
        def add(endpoint: F) -> F:
            route = {"path": self.prefix + path, "endpoint": endpoint, "methods": [method], "tags": [self.tag]}
            self.table.append(route | {"operation_id": endpoint.__name__} | options)
            return endpoint

        return add


def gated(agent: Agent, verifier: Verifier) -> type[APIRoute]:
    """A route class, because FastAPI reads a body before any dependency, and an app owns its error handlers."""

    class GatedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def handler(request: Request) -> Response:
                try:
                    request.state.dormio, actor = await _admit(agent, verifier, request)
                    with acting_as(actor):
                        response = await handle(await _bounded(request) if self.body_field else request)
                except Exception as error:
                    response = refusal_for(error).response()
                response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
                return response

            return handler

    return GatedRoute


async def _admit(agent: Agent, verifier: Verifier, request: Request) -> tuple[Call, str]:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    if kind.lower() != "bearer" or not (caller := await verifier(token.strip())):
        raise Refusal(401, "unauthorized", "a valid, unexpired bearer token is needed", {"WWW-Authenticate": "Bearer"})
    granted = Scope(caller.scope)
    scope = Scope(request.query_params.get("scope") or request.headers.get("x-dormio-scope") or granted)
    if not granted.covers(scope):
        raise Refusal(403, "forbidden", "a request may narrow its token's scope, and never widen it")
    call = Call(agent, scope, granted, caller.role)
    await call.count(granted, "requests", call.host.settings_for(granted).requests_per_minute, 60)
    if "\0" in unquote(request.url.query) or any("\0" in str(value) for value in request.path_params.values()):
        raise Refusal(422, "invalid", "a URL may not hold NUL")
    return call, caller.subject or granted


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body, refused as soon as it is known to be past the limit."""
    too_large = Refusal(413, "too_large", f"the body may be at most {limit:,} bytes")
    if int(request.headers.get("content-length") or 0) > limit:
        raise too_large
    size = 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise too_large
            yield chunk
    except ClientDisconnect:
        raise Refusal(400, "incomplete", "the body broke off") from None


async def _bounded(request: Request) -> Request:
    """The request with its JSON body checked, and rewritten as UTF-8 whatever it was sent as."""
    body = b"".join([chunk async for chunk in chunks(request, MAX_BODY)])
    too_deep = Refusal(422, "invalid", f"the body may be nested at most {MAX_DEPTH} deep")
    try:
        level = [value := json.loads(body)] if body else []
        for _ in range(MAX_DEPTH + 1):
            containers = (
                item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
            )
            level = [inner for container in containers for inner in container]
        if level:
            raise too_deep
        text = json.dumps(value, ensure_ascii=False, allow_nan=False) if body else ""
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        place = f" (line {error.lineno}, column {error.colno})" if isinstance(error, json.JSONDecodeError) else ""
        raise Refusal(400, "malformed", f"the body is not valid JSON{place}") from None

    async def receive() -> dict[str, Any]:
        return {
            "type": "http.request",
            "body": text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode(),
        }

    # Tokens travel in a header, so no other site can forge a request, and `curl -d` need not name the type.
    headers = [(name, value) for name, value in request.scope["headers"] if name != b"content-type"]
    return Request({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, receive)
