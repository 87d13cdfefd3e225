"""What every request passes before its route sees it: the token, the scope, the rate and the body's limits."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import unquote

from fastapi import Request, Response
from fastapi.routing import APIRoute

from dormio import Agent, Scope
from dormio_server.access import NO_TOKEN, Caller, JwtVerifier, Verifier
from dormio_server.bodies import bounded
from dormio_server.call import Call
from dormio_server.failures import Refusal, refusal_for
from dormio_server.hooks import acting_as


def gated(agent: Agent, verifier: Verifier, base: type[APIRoute], needs: str | None) -> type[APIRoute]:
    """A route class, because FastAPI reads a body before any dependency, and an app owns its error handlers.

    `needs` is a plugin that must be enabled.
    """

    class GatedRoute(base):  # type: ignore[misc, valid-type]
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def handler(request: Request) -> Response:
                try:
                    call = request.state.dormio = await _admit(agent, verifier, request)
                    if needs:
                        agent.memory.host(needs)  # raises the error that says how to enable it
                    with acting_as(call.host, call.subject):
                        response: Response = await handle(await bounded(request, self))
                except Exception as error:
                    response = refusal_for(error).response()
                response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
                return response

            return handler

    return GatedRoute


async def _admit(agent: Agent, verifier: Verifier, request: Request) -> Call:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    if kind.lower() != "bearer" or not (caller := await verifier(token.strip())):
        reason = verifier.explain(token.strip()) if isinstance(verifier, JwtVerifier) else NO_TOKEN
        raise Refusal(401, "unauthorized", reason, {"WWW-Authenticate": "Bearer"})
    granted = Scope(caller.scope)
    scope = Scope(request.query_params.get("scope") or request.headers.get("x-dormio-scope") or granted)
    if not granted.covers(scope):
        raise Refusal(403, "forbidden", "a request may narrow its token's scope, and never widen it")
    call = Call(agent, scope, granted, _role(agent, caller), caller.subject or granted, request)
    await call.count(granted, "requests", call.host.settings_for(granted).requests_per_minute, 60)
    if "\0" in unquote(request.url.query) or any("\0" in str(value) for value in request.path_params.values()):
        raise Refusal(422, "invalid", "a URL may not hold NUL")
    return call


def _role(agent: Agent, caller: Caller) -> str | None:
    """Providers list roles of their own too, such as Keycloak's `offline_access`."""
    known = {"admin", "owner", *(role for tool in agent.memory.registry.tools.values() for role in tool.roles or ())}
    return next((role for role in caller.roles if role in known), caller.role)
