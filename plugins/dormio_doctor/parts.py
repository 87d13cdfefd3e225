"""Reaching single parts of a memory. Opening it whole would start its plugins' work, such as a sleep that is due."""

from collections.abc import Collection
from typing import Any

from dormio import ConfigError, Memory, installed

_OPENERS = ("backends", "embedders", "providers")


def opener_for(memory: Memory, kind: str, setting: object) -> Any:
    """The one that the memory itself would choose."""
    for opener in reversed(memory.registry[kind]):
        if opener.accepts(setting):
            return opener
    raise ConfigError(f"no enabled plugin accepts it; enabled: {', '.join(o.name for o in memory.registry[kind])}")


def quiet(memory: Memory, keep: Collection[str] = ()) -> Memory:
    """The same store and models, with no embedder and no plugin that is not needed to reach them."""
    plugins = memory.registry.plugins.values()
    kept = [p for p in plugins if p.name in ("doctor", *keep) or any(p.provides[kind] for kind in _OPENERS)]
    needed = {plugin.name for plugin in kept} | {part.name for kind in _OPENERS for part in memory.registry[kind]}
    background = {part.name for p in kept for kind in ("observers", "services") for part in p.provides[kind]}
    # The parts of a plugin that is off are unknown to `disable`.
    known = {*installed(), *(part.name for p in kept for parts in p.provides.values() for part in parts)}
    others = {plugin.name for plugin in plugins} | background
    disable = (*known.intersection(memory.settings.disable), *(others - needed))
    return Memory(memory.settings.model_copy(update={"disable": disable, "embedder": "off"}))
