"""Vectors follow their records: a write never waits on the embedder to be safe, and never fails with it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from dormio.contracts.protocols import Embedder
from dormio.contracts.scope import Scope
from dormio.errors import ModelError, StoreError, describe
from dormio.hosting.background import Background
from dormio.hosting.failures import log
from dormio.text import passages_of

if TYPE_CHECKING:
    from dormio.contracts.store import Store, Vectors

BATCH = 256
RECHECK_SECONDS = 30
PATIENCE_SECONDS = 120  # and one more for each text; the first call may download a model
TRACKED_SCOPES = 10_000


class Embedding:
    def __init__(self, embedder: Embedder | None, store: Store, background: Background) -> None:
        self.name = embedder.name if embedder else None
        self.closing = False
        self._store = store
        self._background = background
        self._embedder = embedder
        self._failures = 0
        self._retry_at = 0.0
        self._cause = ""
        self._done: dict[str, tuple[int, float]] = {}  # by scope: the revision embedded up to, and when
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors | None:
        if self._embedder is None or time.monotonic() < self._retry_at:
            return None
        import numpy as np

        try:
            async with asyncio.timeout(PATIENCE_SECONDS + len(texts)):
                rows = np.asarray(await self._embedder.embed(texts, query=query), dtype=np.float32)
            if rows.ndim != 2 or len(rows) != len(texts) or not np.isfinite(rows).all():
                raise ModelError("it did not return one finite vector for each text")
        except Exception as error:
            self._cause = describe(error)
            if not self._failures:
                log.warning("No embedder (%s): recall is by keyword, and vectors are added later.", self._cause)
            self._failures += 1
            self._retry_at = time.monotonic() + min(60, 2 ** max(0, self._failures - 3) - 1)
            return None
        self._failures = 0
        unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return unit

    async def fill(self, scope: Scope, batches: int | None = None, *, strict: bool = False) -> int:
        """Embed what lacks vectors and count it. What is left after `batches` is done in the background."""
        if self.name is None:
            return 0
        if strict:
            self._retry_at = 0
            self._done.pop(scope, None)
        count = 0
        while True:
            async with self._locks.setdefault(scope, asyncio.Lock()):
                try:
                    done = await self._batch(scope, self.name)
                except StoreError as error:
                    if strict:
                        raise
                    log.warning("Vectors will be added later: %s", error)  # the records themselves are stored
                    return count
            if done is None and strict:
                raise ModelError(f"the embedder failed: {self._cause}")
            count += done or 0
            if done != BATCH:
                return count
            if batches is not None and count >= batches * BATCH:
                if not self.closing:
                    self._background.spawn(self.fill(scope, 1))
                return count

    async def catch_up(self, scopes: Sequence[Scope]) -> None:
        """Before a search, pick up what was written offline, by another embedder or by a process that died."""
        for scope in scopes if self.name and time.monotonic() >= self._retry_at else ():
            due = scope not in self._done or self._done[scope][1] < time.monotonic() - RECHECK_SECONDS
            if due and scope not in self._locks:
                await self.fill(scope, 1)

    async def _batch(self, scope: Scope, model: str) -> int | None:
        store = self._store
        since, _ = self._done.pop(scope, (0, 0))
        self._done[scope] = since, float("-inf")
        [head] = await store.heads([scope])
        if records := await store.unembedded(scope, model, since, BATCH) if head.revision > since else []:
            texts = [[passage.text for passage in passages_of(record)] for record in records]
            if (rows := await self.embed([text for group in texts for text in group])) is None:
                return None
            vectors, start = [], 0
            for record, group in zip(records, texts, strict=True):
                vectors.append((record, rows[start : (start := start + len(group))]))
            await store.attach(scope, model, vectors)
        self._done[scope] = (records[-1].version if len(records) == BATCH else head.revision), time.monotonic()
        if len(self._done) > TRACKED_SCOPES:
            del self._done[next(iter(self._done))]
        return len(records)
