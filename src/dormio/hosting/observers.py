"""Delivers events to observers: in order, behind the work that raised them."""

from __future__ import annotations

import asyncio
from collections import Counter

from dormio.contracts.protocols import Observer
from dormio.errors import ErasedError
from dormio.events import Answered, Changed, Erased, Event, Exported
from dormio.hosting.background import Background
from dormio.hosting.failures import Failures
from dormio.hosting.fences import unfenced
from dormio.hosting.ordering import names_in
from dormio.hosting.registry import Registry

OBSERVER_SECONDS = 10
OBSERVER_BACKLOG = 10_000
_NEVER_DROPPED = (Answered, Changed, Exported)


class Observers:
    def __init__(self, registry: Registry, background: Background, failures: Failures) -> None:
        self._registry = registry
        self._background = background
        self._failures = failures
        self._queues: dict[str, asyncio.Lock] = {}
        self._backlog: Counter[str] = Counter()

    def emit(self, event: Event) -> None:
        for observer in self._listening(event.type):
            if self._backlog[observer.name] < OBSERVER_BACKLOG or isinstance(event, _NEVER_DROPPED):
                self._send(observer, event)

    async def erased(self, event: Erased) -> None:
        """Tell the observers and wait for them, so that their copies are gone when `erase` returns."""
        with unfenced():
            deliveries = [self._send(observer, event) for observer in self._listening(event.type)]
        if deliveries:
            await asyncio.wait(deliveries, timeout=OBSERVER_SECONDS)

    def third_party(self, type: str | None = None) -> list[Observer]:
        """The observers that are not built in: all of them, or those that get this type of event."""
        plugins = (plugin for plugin in self._registry.plugins.values() if not plugin.built_in)
        names = {observer.name for plugin in plugins for observer in plugin.provides["observers"]}
        return [each for each in (self._listening(type) if type else self._registry["observers"]) if each.name in names]

    def reset(self) -> None:
        """Drop the queues, which are tied to the event loop."""
        self._queues.clear()

    def _listening(self, type: str) -> list[Observer]:
        return [o for o in self._registry["observers"] if not hasattr(o, "types") or type in names_in(o, "types")]

    def _send(self, observer: Observer, event: Event) -> asyncio.Task[None]:
        self._backlog[observer.name] += 1
        return self._background.spawn(self._deliver(observer, event))

    async def _deliver(self, observer: Observer, event: Event) -> None:
        try:
            async with self._queues.setdefault(observer.name, asyncio.Lock()), asyncio.timeout(OBSERVER_SECONDS):
                await observer.observe(event)
        except ErasedError:
            pass
        except Exception as error:
            self._failures.report(f'observer "{observer.name}" failed on a {event.type} event', error)
        finally:
            self._backlog[observer.name] -= 1
