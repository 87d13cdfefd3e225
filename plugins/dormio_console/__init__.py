"""The web console: static pages that speak only to the public HTTP API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

__all__ = ["console_router"]

_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
# With Trusted Types the browser itself refuses to turn a string into markup. The one policy names the layout worker.
_PAGE_POLICY = f"{_POLICY}; require-trusted-types-for 'script'; trusted-types layout"
_HEADERS = {"Cache-Control": "no-cache", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}


def console_router() -> APIRouter:
    """The console's pages, for an app that also has the API's router at the same prefix."""
    router = APIRouter(include_in_schema=False)
    files = StaticFiles(directory=Path(__file__).with_name("static"))

    @router.get("/")
    async def console_page(request: Request) -> Response:
        return await console_asset(request, "index.html")

    @router.get("/console/{path:path}")
    async def console_asset(request: Request, path: str) -> Response:
        response = await files.get_response(path, request.scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):
            # Windows may guess another type from its registry, and browsers then refuse a module.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        response.headers["Content-Security-Policy"] = _POLICY if path.endswith(".js") else _PAGE_POLICY
        return response

    return router
