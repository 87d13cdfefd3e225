"""Standard input and output for one scope, and HTTP for many, each proved by a token."""

import socket
import sys
from pathlib import Path
from typing import Any

import jwt
import uvicorn
from importlib_metadata import version
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings

from dormio import ConfigError, InputError, Memory, Scope, ScopeError
from dormio_mcp_server.tools import Tools

MIN_SECRET_BYTES = 32
MAX_BODY_BYTES = 4 * 1024 * 1024


async def serve_stdio(memory: Memory, scope: Scope) -> None:
    server = _server()
    Tools(memory, lambda: scope).add_to(server)
    async with memory:
        await server.run_stdio_async()


async def serve_http(memory: Memory, within: Scope | None, host: str, port: int) -> None:
    secret = memory.settings.secret.get_secret_value() if memory.settings.secret else ""
    if len(secret.encode()) < MIN_SECRET_BYTES:
        raise ConfigError(f"--http needs DORMIO_SECRET, of at least {MIN_SECRET_BYTES} bytes, to check tokens with")
    family, address = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(f"cannot listen on {address}:{port}: {error.strerror}") from None

    url = f"http://{address}:{port}"
    auth = AuthSettings.model_validate({"issuer_url": url, "resource_server_url": None})
    server = _server(token_verifier=_Tokens(secret, within), auth=auth)
    Tools(memory, _caller).add_to(server)
    app = server.streamable_http_app(
        # With no sessions, every request stands on its own token, and any replica can answer it.
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        # A rebound page has no token, so checking the Host header would only turn reverse proxies away.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    with listener:
        async with memory:
            print(f"Serving MCP at {url}/mcp", file=sys.stderr, flush=True)
            await uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).serve(
                [listener]
            )


def _server(**options: Any) -> MCPServer[Any]:
    instructions = Path(__file__).with_name("instructions.txt").read_text("utf-8")
    return MCPServer("dormio", instructions=instructions, version=version("dormio"), log_level="WARNING", **options)


def _caller() -> Scope:
    if (token := get_access_token()) is None:
        raise ScopeError("this request has no token")
    return Scope(token.client_id)


class _Tokens:
    def __init__(self, secret: str, within: Scope | None) -> None:
        self._secret, self._within = secret, within

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            claims = jwt.decode(token, self._secret, algorithms=["HS256"], options={"require": ["exp", "scope"]})
            scope = Scope(claims["scope"])
        except (jwt.InvalidTokenError, InputError):
            return None
        if self._within and not self._within.covers(scope):
            return None
        return AccessToken(token=token, client_id=scope, scopes=[])
