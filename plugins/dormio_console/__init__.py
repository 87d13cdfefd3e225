"""The web console: static pages that speak only to the public HTTP API."""

from typing import TYPE_CHECKING, Any

from dormio_console.screen import Screen

if TYPE_CHECKING:
    from dormio_console.pages import console_router

__all__ = ["Screen", "console_router"]


def __getattr__(name: str) -> Any:
    if name == "console_router":  # imported on demand, since FastAPI is an extra
        from dormio_console.pages import console_router

        return console_router
    raise AttributeError(f"module 'dormio_console' has no attribute {name!r}")
