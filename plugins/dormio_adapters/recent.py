"""What this process knows of the turns under way, for each memory. Losing it costs precision, never an answer."""

from __future__ import annotations

import threading
import time
import weakref
from collections import OrderedDict
from typing import Any

MAX_ENTRIES = 1000
SECONDS = 30 * 60

_lock = threading.Lock()
_by_memory: weakref.WeakKeyDictionary[Any, Recent] = weakref.WeakKeyDictionary()


class Recent:
    """Values that lapse after `SECONDS`, or when `MAX_ENTRIES` newer ones have come."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, tuple[float, Any]] = OrderedDict()

    @staticmethod
    def of(memory: object) -> Recent:
        """Shared by all of a memory's adapters, since a program may make a new one for each call."""
        with _lock:
            return _by_memory.setdefault(memory, Recent())

    def get(self, key: str) -> Any:
        with _lock:
            self._prune()
            return self._entries[key][1] if key in self._entries else None

    def put(self, key: str, value: object) -> None:
        with _lock:
            self._entries[key] = (time.monotonic() + SECONDS, value)
            self._entries.move_to_end(key)
            self._prune()

    def drop(self, key: str) -> None:
        with _lock:
            self._entries.pop(key, None)

    def _prune(self) -> None:
        entries = self._entries
        while entries and (len(entries) > MAX_ENTRIES or next(iter(entries.values()))[0] < time.monotonic()):
            entries.popitem(last=False)
