"""Triage of each turn, and routing: offering the model only the tools that it is likely to need."""

from dormio import Host, Middleware, hookimpl
from dormio_routing.intent import triage
from dormio_routing.router import Routed, Router, Settings, Triage

__all__ = ["Routed", "triage"]


@hookimpl
def dormio_preparers() -> list[Triage]:
    return [Triage()]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [Router(host)]
