"""Serves the console's files, and those of the screens that plugins add."""

from collections.abc import Iterable
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

from dormio import Provided

_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
# With Trusted Types the browser itself refuses to turn a string into markup. The one policy names the layout worker.
_PAGE_POLICY = f"{_POLICY}; require-trusted-types-for 'script'; trusted-types layout"
_HEADERS = {"Cache-Control": "no-cache", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}
_PUBLIC = (".js", ".css", ".svg", ".png", ".jpg", ".webp", ".woff2")
_KIT = 'export * from "../../console/kit.js";\n'


def console_router() -> APIRouter:
    """The console's pages, for an app that also has the API's router at the same prefix."""
    router = APIRouter(include_in_schema=False)
    files = StaticFiles(directory=Path(__file__).with_name("static"))

    @router.get("/")
    async def console_page(request: Request) -> Response:
        return await console_asset(request, "index.html")

    @router.get("/console/{path:path}")
    async def console_asset(request: Request, path: str) -> Response:
        return _secured(await files.get_response(path, request.scope), path)

    return router


def screens_router(screens: Iterable[Provided]) -> APIRouter:
    """A browser sends no token when it imports a module, so these files are as public as the console's own."""
    router = APIRouter(include_in_schema=False)
    folders = {screen.path: StaticFiles(directory=screen.folder) for _, screen in screens}

    @router.get("/console-screens/{screen}/{path:path}")
    async def screen_asset(request: Request, screen: str, path: str) -> Response:
        if screen not in folders or not path.endswith(_PUBLIC):
            raise HTTPException(404)
        is_kit = path == "console.js"
        return _secured(Response(_KIT) if is_kit else await folders[screen].get_response(path, request.scope), path)

    return router


def _secured(response: Response, path: str) -> Response:
    response.headers.update(_HEADERS)
    if path.endswith(".js"):
        # Windows may guess another type from its registry, and browsers then refuse a module.
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    response.headers["Content-Security-Policy"] = _POLICY if path.endswith(".js") else _PAGE_POLICY
    return response
