"""The server's own routes and the plugins', each rebuilt behind the gate."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Depends
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from starlette.routing import compile_path

from dormio import Agent, Host, PluginError, Provided
from dormio_server.access import Verifier
from dormio_server.call import admitted
from dormio_server.gate import gated
from dormio_server.hooks import switched_off
from dormio_server.routes import chat, completions, graph, memories, service, tenants
from dormio_server.routes.screens import listing

PREFIX = "/api/v1"
# The upload route also reads the formats that other plugins bring.
_SERVED_WHILE_OFF = ("importers",)
_OPTIONS = inspect.signature(APIRouter.add_api_route).parameters


@dataclass(frozen=True)
class Route:
    plugin: str
    prefix: str
    declared: RouteContext

    @property
    def path(self) -> str:
        return f"{self.prefix}{self.declared.path}"

    def hides(self, later: "Route") -> bool:
        """Whether this route would take the requests for a later one."""
        shares_method = (self.declared.methods or set()) & (later.declared.methods or set())
        return bool(shares_method and compile_path(self.path)[0].match(f"{later.prefix}{later.declared.path_format}"))


def routes_of(host: Host[Any], screens: list[Provided]) -> list[Route]:
    """In the order in which they match: the server's own, the enabled plugins', and those of plugins that are off."""
    own = (chat.router, memories.router, service.router, graph.router, tenants.router, listing(screens))
    routes = [route for router in own for route in _listed("server", router)]
    routes += _listed("server", completions.router, "/v1")
    for plugin, router in host.collect("routes"):
        for route in _listed(plugin, router):
            if owner := next((other for other in routes if other.plugin != plugin and other.hides(route)), None):
                raise PluginError(
                    f'plugin "{plugin}": {route.path} is taken by {owner.path} of plugin "{owner.plugin}"'
                )
            routes.append(route)
    for plugin, router in switched_off(host, "routes"):
        with suppress(PluginError):
            routes += [route for route in _listed(plugin, router) if not any(other.hides(route) for other in routes)]
    return routes


def _listed(plugin: str, router: object, prefix: str = PREFIX) -> Iterator[Route]:
    if not isinstance(router, APIRouter):
        raise PluginError(f'plugin "{plugin}": dormio_routes returned a {type(router).__name__}, not an APIRouter')
    for declared in iter_route_contexts(router.routes):
        if not isinstance(declared.original_route, APIRoute):
            kind = type(declared.original_route).__name__
            raise PluginError(
                f'plugin "{plugin}": the token check cannot guard a {kind}; use path operations such as @router.get'
            )
        yield Route(plugin, prefix, declared)


def mount(router: APIRouter, route: Route, agent: Agent, verifier: Verifier) -> None:
    """Add a copy, so that one module's router can serve several agents."""
    declared = route.declared
    options = {name: getattr(declared, name) for name in _OPTIONS if name != "self" and hasattr(declared, name)}
    if declared.stream_item_type:
        del options["response_model"]  # FastAPI reads a stream's type from the endpoint only when none is given
    is_taken = any(getattr(other, "operation_id", None) == declared.name for other in router.routes)
    base: Any = type(declared.original_route)
    needs = None if route.plugin in _SERVED_WHILE_OFF else route.plugin
    options |= {
        "path": route.path,
        "operation_id": declared.operation_id or (None if is_taken else declared.name),
        "dependencies": [Depends(admitted), *declared.dependencies],
        "route_class_override": gated(agent, verifier, base, needs),
    }
    router.add_api_route(**options)
