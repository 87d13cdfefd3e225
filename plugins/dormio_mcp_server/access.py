"""Who may call over HTTP, and how often: the tokens and the allowance are those of `dormio serve`."""

import logging
import math
from typing import Any

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Send

from dormio import ConfigError, Memory, Scope, ScopeError
from dormio_server.access import configured_verifier
from dormio_server.rates import count

MIN_SECRET_BYTES = 32

log = logging.getLogger("dormio")


def caller() -> Scope:
    if (token := get_access_token()) is None:
        raise ScopeError("this request has no token")
    return Scope(token.client_id)


class Tokens:
    def __init__(self, memory: Memory, within: Scope | None) -> None:
        secret = memory.settings.secret.get_secret_value() if memory.settings.secret else None
        if not (secret or memory.host("server").settings.jwks_url):
            raise ConfigError("--http needs DORMIO_SECRET, or the server plugin's jwks_url, to check tokens with")
        if secret and len(secret.encode()) < MIN_SECRET_BYTES:
            raise ConfigError(f"DORMIO_SECRET must have at least {MIN_SECRET_BYTES} bytes")
        self._verify, self._within = configured_verifier(memory, secret), within
        self.explain = self._verify.explain

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            granted = await self._verify(token)
        except ConfigError as error:  # the identity provider is down
            log.warning("%s", error)
            return None
        if granted is None or (self._within and not self._within.covers(Scope(granted.scope))):
            return None
        return AccessToken(token=token, client_id=granted.scope, scopes=[], subject=granted.subject or granted.scope)


class RateLimit:
    """ASGI middleware that stands behind the check of the token."""

    def __init__(self, app: ASGIApp, memory: Memory) -> None:
        self._app, self._host = app, memory.host("server")

    async def __call__(self, request: Any, receive: Receive, send: Send) -> None:
        app = self._app
        if request["type"] == "http" and get_access_token():
            scope = caller()
            allowed = self._host.settings_for(scope).requests_per_minute
            if wait := await count(self._host, scope, "requests", allowed, 60):
                body = {"error": "rate_limited", "error_description": f"the limit is {allowed} requests a minute"}
                app = JSONResponse(body, 429, {"Retry-After": str(math.ceil(wait))})
        await app(request, receive, send)
