"""The HTTP service: `dormio serve`, and a router for your own FastAPI app."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from dormio import Command, Hook, Host, hookimpl
from dormio_console import Screen
from dormio_doctor import Check
from dormio_server.access import Caller, JwtVerifier, mint
from dormio_server.checks import check_shared_keys, check_tokens
from dormio_server.client_turn import ClientTurns
from dormio_server.commands import serve, token
from dormio_server.hooks import StatusSection
from dormio_server.settings import Settings as Settings

if TYPE_CHECKING:
    from dormio_server.app import create_app, create_router
    from dormio_server.call import Admitted, Call
    from dormio_server.failures import Refusal
    from dormio_server.paging import Body, Page, Paged

__all__ = [
    "Admitted",
    "Body",
    "Call",
    "Caller",
    "JwtVerifier",
    "Page",
    "Paged",
    "Refusal",
    "StatusSection",
    "create_app",
    "create_router",
    "mint",
]

# Imported on demand, since FastAPI is an extra.
_ON_DEMAND = {
    "app": ("create_app", "create_router"),
    "call": ("Admitted", "Call"),
    "failures": ("Refusal",),
    "paging": ("Body", "Page", "Paged"),
}


def _check_routes(host: Host[Settings]) -> None:
    if find_spec("fastapi") and find_spec("sse_starlette"):
        from dormio_server.mounting import routes_of

        routes_of(host, screens=[])


@hookimpl
def dormio_hooks(host: Host[Settings]) -> list[Hook]:
    return [
        Hook("routes", check=partial(_check_routes, host)),
        Hook("screens", provides=Screen),
        Hook("status_sections", provides=StatusSection),
        Hook("auditors"),
        Hook("reminder_keepers"),
    ]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("serve", serve), Command("token", token)]


@hookimpl
def dormio_preparers() -> list[ClientTurns]:
    return [ClientTurns()]


@hookimpl
def dormio_checks(host: Host[Settings]) -> list[Check]:
    return [
        Check("tokens", partial(check_tokens, host.settings)),
        Check("shared_keys", partial(check_shared_keys, host.settings)),
    ]


def __getattr__(name: str) -> Any:
    for module, names in _ON_DEMAND.items():
        if name in names:
            return getattr(import_module(f"dormio_server.{module}"), name)
    raise AttributeError(f"module 'dormio_server' has no attribute {name!r}")
