"""What the MCP specification asks of an HTTP server: to say where to sign in, and to turn foreign pages away."""

from typing import Any

from mcp.server.auth.middleware.auth_context import get_access_token
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Send

from dormio import Memory
from dormio_mcp_server.access import Tokens

METADATA = "/.well-known/oauth-protected-resource"


class Discovery:
    """ASGI middleware that stands behind the check of the token. `url` is where the server listens."""

    def __init__(self, app: ASGIApp, memory: Memory, tokens: Tokens, url: str) -> None:
        self._app, self._tokens = app, tokens
        self._issuer = memory.host("server").settings.issuer
        settings = memory.host("mcp_server").settings
        self._public = settings.public_url and str(settings.public_url).rstrip("/").removesuffix("/mcp")
        # Never the Host header, which a page that rebinds its own name controls too.
        own = [url, *(["/".join(self._public.split("/")[:3])] if self._public else [])]
        self._origins = {origin.rstrip("/").lower() for origin in (*own, *settings.allowed_origins)}

    async def __call__(self, request: Any, receive: Receive, send: Send) -> None:
        answer = self._answer(Request(request)) if request["type"] == "http" else None
        await (answer or self._app)(request, receive, send)

    def _answer(self, request: Request) -> Response | None:
        base, origin = self._public or str(request.base_url).rstrip("/"), request.headers.get("origin")
        if origin is not None and origin.lower() not in self._origins:
            return _refusal(403, "forbidden", "this origin is not in allowed_origins, under [plugins.mcp_server]")
        if request.url.path in (METADATA, f"{METADATA}/mcp"):
            issuers = {"authorization_servers": [self._issuer]} if self._issuer else {}
            return JSONResponse({"resource": f"{base}/mcp", "bearer_methods_supported": ["header"], **issuers})
        if request.url.path == "/mcp" and not get_access_token():
            token = request.headers.get("authorization", "").partition(" ")[2].strip()
            challenge = (
                "Bearer " + 'error="invalid_token", ' * bool(token) + f'resource_metadata="{base}{METADATA}/mcp"'
            )
            return _refusal(401, "invalid_token", self._tokens.explain(token), {"WWW-Authenticate": challenge})
        return None


def _refusal(status: int, error: str, description: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": error, "error_description": description}, status, headers)
