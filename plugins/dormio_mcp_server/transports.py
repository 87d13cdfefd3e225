"""Standard input and output for one scope, and HTTP for many, each proved by a token."""

import asyncio
import sys
from contextlib import suppress

import uvicorn
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from starlette.middleware import Middleware

from dormio import Memory, Scope
from dormio_mcp_server.access import RateLimit, Tokens, caller
from dormio_mcp_server.discovery import Discovery
from dormio_mcp_server.server import create_server
from dormio_server.commands import address_of, listen

MAX_BODY_BYTES = 4 * 1024 * 1024
STANDING_SECONDS = 10


async def serve_stdio(memory: Memory, scope: Scope, user_scope: Scope | None) -> None:
    async with memory:
        standing = await _standing(memory, scope)
        await create_server(memory, lambda: scope, user_scope=user_scope, standing=standing).run_stdio_async()


async def _standing(memory: Memory, scope: Scope) -> str:
    """For the server's instructions, which a client reads unasked. It gives up on a server that is slow to start."""
    with suppress(TimeoutError):
        async with asyncio.timeout(STANDING_SECONDS):
            return (
                await memory.briefing(scope, max_tokens=memory.settings.for_scope(scope).max_memory_tokens)
            ).standing
    return ""


async def serve_http(memory: Memory, within: Scope | None, host: str, port: int) -> None:
    tokens = Tokens(memory, within)
    listener = listen(host, port)
    url = address_of(listener, host)
    auth = AuthSettings.model_validate({"issuer_url": url, "resource_server_url": None})
    server = create_server(memory, caller, token_verifier=tokens, auth=auth)
    app = server.streamable_http_app(
        # With no sessions, every request stands on its own token, and any replica can answer it.
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        # `Discovery` checks the origin. The SDK would check the Host header too, and turn reverse proxies away.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    # add_middleware would put these ahead of the token's check.
    app.user_middleware += [Middleware(Discovery, memory, tokens, url), Middleware(RateLimit, memory)]
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
    with listener:
        async with memory:
            print(f"Serving MCP at {url}/mcp", file=sys.stderr, flush=True)
            await uvicorn.Server(config).serve([listener])
