"""Logging a plugin's failure. An exception's message may quote memory, so it is logged only on request."""

from __future__ import annotations

import logging

from dormio.errors import DormioError, describe

log = logging.getLogger("dormio")


class Failures:
    def __init__(self, tracebacks: bool) -> None:
        self._tracebacks = tracebacks

    def report(self, what: str, error: BaseException) -> None:
        hint = "" if self._tracebacks or isinstance(error, DormioError) else " (DORMIO_TRACEBACKS=1 shows where)"
        log.warning("%s: %s%s", what, describe(error), hint, exc_info=error if self._tracebacks else None)
