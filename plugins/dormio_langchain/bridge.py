"""The memory behind the middleware or the store: one that is lent to it, or its own."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from dormio import ConfigError, Memory, blocking
from dormio_adapters.link import running_loop


class Bridge:
    def __init__(self, memory: Any, options: Mapping[str, Any]) -> None:
        self._is_lent = hasattr(memory, "briefing")
        if (self._is_lent and options) or (isinstance(memory, Memory) and running_loop() is None):
            raise ConfigError("pass a Memory inside its `async with` block and with no options; or else pass a store")
        self.memory: Any = memory if self._is_lent else blocking.Memory.open(memory, **options)
        self._is_closed, self._lock = False, threading.Lock()

    def reopen(self) -> None:
        """A use after `close` opens its own memory again."""
        with self._lock:
            if self._is_closed:
                self.memory.__enter__()
                self._is_closed = False

    def close(self) -> None:
        with self._lock:
            if not self._is_lent:
                self.memory.close()
                self._is_closed = True
