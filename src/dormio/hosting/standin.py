"""The base of the layers that the kernel puts around a store."""

from __future__ import annotations

from typing import Any

from dormio.contracts.store import Store


class StandIn:
    """Whatever a subclass does not define is the store's own."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """So that a plugin still knows its own store by `isinstance`."""
        return self._store.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)
