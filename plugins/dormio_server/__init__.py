"""The HTTP service: `dormio serve`, and a router for your own FastAPI app."""

from typing import TYPE_CHECKING, Any

from dormio import Command, Middleware, hookimpl
from dormio_server.access import Caller, JwtVerifier, mint
from dormio_server.client_turn import ClientTurns
from dormio_server.commands import serve, token
from dormio_server.settings import Settings as Settings

if TYPE_CHECKING:
    from dormio_server.app import create_app, create_router

__all__ = ["Caller", "JwtVerifier", "create_app", "create_router", "mint"]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("serve", serve), Command("token", token)]


@hookimpl
def dormio_middleware() -> list[Middleware]:
    return [ClientTurns()]


def __getattr__(name: str) -> Any:
    if name in ("create_app", "create_router"):  # imported on demand, since FastAPI is an extra
        from dormio_server import app

        return getattr(app, name)
    raise AttributeError(f"module 'dormio_server' has no attribute {name!r}")
