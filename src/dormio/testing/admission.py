"""Plugins for tests, and the test of a plugin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from dormio.contracts.hooks import hookimpl
from dormio.contracts.settings import Settings
from dormio.hosting.discovery import name_of
from dormio.memory.facade import Memory


def assert_admitted(candidate: object, **settings: Any) -> None:
    """Raise `PluginError` unless a plugin is admitted beside the built-ins. Give its entry-point name or the module.

    Declared hooks are called too, so a route, screen, MCP tool or check that clashes or is broken shows here.
    """
    named = isinstance(candidate, str)
    name = str(candidate) if named else name_of(candidate)
    config = Settings(enable=(name,) if named else (), plugins={name: settings} if settings else {})
    for fault in Memory(config, () if named else [candidate]).registry.declared_faults():
        raise fault


def plugin(name: str = "test", **provides: Sequence[object]) -> object:
    """A plugin that provides these objects by kind: `plugin(domains=[shop], observers=[log])`."""

    def hook(items: Sequence[object]) -> Callable[[], Sequence[object]]:
        return hookimpl(lambda: items)

    return SimpleNamespace(name=name, **{f"dormio_{kind}": hook(items) for kind, items in provides.items()})
