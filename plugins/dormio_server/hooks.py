"""What plugins give the server, besides routers."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from dormio import Host, PluginError, Provided, Scope, installed


@dataclass(frozen=True)
class StatusSection:
    """A field of `GET /memories/status`. `read` gives its value for the caller's scope."""

    key: str
    read: Callable[[Scope], Awaitable[object]]

    @property
    def name(self) -> str:
        return f"status.{self.key}"


class Auditor(Protocol):
    def acting_as(self, actor: str) -> AbstractContextManager[None]:
        """Surrounds each request."""

    async def add(self, scope: Scope, action: str, details: Mapping[str, object] | None) -> None:
        """Logs what a route passes to `Call.audit`."""


@contextmanager
def acting_as(host: Host[Any], actor: str) -> Iterator[None]:
    auditor: Auditor
    with ExitStack() as stack:
        for _, auditor in host.collect("auditors"):
            stack.enter_context(auditor.acting_as(actor))
        yield


def switched_off(host: Host[Any], hook: str) -> list[Provided]:
    """What the plugins that are off would provide, so that their routes and screens can say why they do nothing.

    Another package is imported only if `enable` names it. A plugin that is off has no host to give to a hook.
    """
    found: list[Provided] = []
    for name, [point, *_] in installed().items():
        is_trusted = getattr(point.dist, "name", "") == "dormio" or name in host.config.enable
        if is_trusted and name not in host.memory.registry.plugins:
            with suppress(Exception):  # it may be off because it does not load
                provide = getattr(point.load(), f"dormio_{hook}", list)
                if provide is not list and not inspect.signature(provide).parameters:
                    found += (Provided(name, item) for item in provide())
    return found


def screens_of(host: Host[Any]) -> list[Provided]:
    screens: dict[str, Provided] = {}
    for provided in host.collect("screens"):
        plugin, screen = provided
        if (first := screens.setdefault(screen.path, provided)) is not provided:
            raise PluginError(f'plugin "{plugin}": the screen "{screen.path}" is taken by plugin "{first.plugin}"')
    for provided in switched_off(host, "screens"):
        screens.setdefault(provided.item.path, provided)
    return list(screens.values())
