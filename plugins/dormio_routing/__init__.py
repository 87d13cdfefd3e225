"""Triage of each turn, and routing: offering the model only the tools that it is likely to need."""

from dormio import Hook, Host, Middleware, hookimpl
from dormio.text import Language
from dormio_routing.intent import built_in_languages, triage
from dormio_routing.router import Routed, Router, Settings, Triage

__all__ = ["Routed", "triage"]


@hookimpl
def dormio_hooks() -> list[Hook]:
    return [Hook("languages", provides=Language)]


@hookimpl
def dormio_languages() -> tuple[Language, ...]:
    return built_in_languages()


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[Triage]:
    return [Triage(host)]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [Router(host)]
