"""The limits on a request's body."""

import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Message

from dormio_server.failures import Refusal

MAX_BODY = 4_000_000
MAX_DEPTH = 32
LIMIT_KEY = "x-max-body-bytes"
"""In a route's `openapi_extra`, its own limit in place of `MAX_BODY`."""


async def bounded(request: Request, route: APIRoute) -> Request:
    """The request as its route may read it."""
    request = _limited(request, (route.openapi_extra or {}).get(LIMIT_KEY, MAX_BODY))
    if route.body_field is None:
        return request
    try:
        await request.body()  # FastAPI would turn a refusal into an error of its own
    except ClientDisconnect:
        raise _incomplete() from None
    is_json = getattr(route.body_field.field_info, "media_type", "").endswith("json")
    return await _as_json(request) if is_json else request


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    try:
        async for chunk in _limited(request, limit).stream():
            yield chunk
    except ClientDisconnect:
        raise _incomplete() from None


def _incomplete() -> Refusal:
    return Refusal(400, "incomplete", "the body broke off")


def _limited(request: Request, limit: int) -> Request:
    """The request, with a body that is refused as soon as it is known to be past the limit."""
    size = 0

    async def receive() -> Message:
        nonlocal size
        if int(request.headers.get("content-length") or 0) <= limit:
            message = await request.receive()
            if (size := size + len(message.get("body", b""))) <= limit:
                return message
        raise Refusal(413, "too_large", f"the body may be at most {limit:,} bytes")

    return Request(request.scope, receive)


async def _as_json(request: Request) -> Request:
    """The request with its JSON body checked, and rewritten as UTF-8 whatever it was sent as."""
    body = await request.body()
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
