"""Vectors follow their records: a write never waits on the embedder to be safe, and never fails with it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from dormio.contracts.protocols import Embedder
from dormio.contracts.records import Record
from dormio.contracts.scope import Scope
from dormio.errors import ModelError, StoreError, describe, status_of
from dormio.hosting import snapshots
from dormio.hosting.background import Background
from dormio.hosting.failures import log
from dormio.text.indexing import parts_of

if TYPE_CHECKING:
    from dormio.contracts.store import Store, Vectors

BATCH = 256
MANY = 32  # from this many records, writing them takes long enough to embed meanwhile
RECHECK_SECONDS = 30
PATIENCE_SECONDS = 120  # and one more for each text; the first call may download a model
TRACKED_SCOPES = 10_000
PROBE = "Hello"  # an embedder that fails on this too is down


class _Down(Exception):
    pass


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
        self._ahead: dict[str, dict[tuple[str, str], Vectors]] = {}  # by scope, and then by id and text

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors | None:
        """None if the embedder is down or refuses one of the texts. Only the former makes others wait."""
        if self._embedder is None or time.monotonic() < self._retry_at:
            return None
        try:
            return await self._ask_once(self._embedder, texts, query)
        except Exception as error:
            self._cause = describe(error)
            is_busy = isinstance(error, TimeoutError) or status_of(error) == 429
        if not is_busy:
            with suppress(Exception):
                await self._ask(self._embedder, [PROBE], query)
                return None
        if not self._failures:
            log.warning("No embedder (%s): recall is by keyword, and vectors are added later.", self._cause)
        self._failures += 1
        self._retry_at = time.monotonic() + min(60, 2 ** max(0, self._failures - 3) - 1)
        return None

    async def fill(
        self, scope: Scope, batches: int | None = None, *, strict: bool = False, after_write: bool = False
    ) -> int:
        """Embed what lacks vectors and count it. What is left after `batches` is done in the background."""
        if self.name is None:
            return 0
        if strict:
            self._retry_at = 0
            self._done.pop(scope, None)
        read = count = 0
        while True:
            async with self._locks.setdefault(scope, asyncio.Lock()):
                try:
                    found, embedded = await self._batch(scope, self.name, after_write)
                except StoreError as error:
                    if strict:
                        raise
                    log.warning("Vectors will be added later: %s", error)  # the records themselves are stored
                    return count
                except _Down:
                    if strict:
                        raise ModelError(f"the embedder failed: {self._cause}") from None
                    return count
            read, count = read + found, count + embedded
            if found != BATCH:
                return count
            if batches is not None and read >= batches * BATCH:
                if not self.closing:
                    self._background.spawn(self.fill(scope, 1))
                return count

    @contextmanager
    def ahead(self, scope: Scope, records: Sequence[Record]) -> Iterator[None]:
        """Embed the first batch of records while they are being written. A `fill` within the block stores it."""
        records = [record for record in records if record.searchable]
        if self.name is None or len(records) < MANY:
            yield
            return
        ready = self._ahead[scope] = {}

        async def embed() -> None:
            async with self._locks.setdefault(scope, asyncio.Lock()):
                with suppress(_Down):
                    ready.update({(r.id, r.text): rows for r, rows in await self._accepted(records[:BATCH])})

        task = self._background.spawn(embed())
        try:
            yield
        finally:
            task.cancel()
            self._ahead.pop(scope, None)

    async def catch_up(self, scopes: Sequence[Scope]) -> None:
        """Before a search, pick up what was written offline, by another embedder or by a process that died."""
        for scope in scopes if self.name and time.monotonic() >= self._retry_at else ():
            due = scope not in self._done or self._done[scope][1] < time.monotonic() - RECHECK_SECONDS
            if due and scope not in self._locks:
                await self.fill(scope, 1)

    async def _batch(self, scope: Scope, model: str, after_write: bool) -> tuple[int, int]:
        """How many records lacked vectors, and how many got them."""
        store = self._store
        since, _ = self._done.pop(scope, (0, 0))
        self._done[scope] = since, float("-inf")
        # Just after a write, the records that lack vectors say how far the scope has come.
        revision = since if since and after_write else (await store.heads([scope]))[0].revision
        records = await store.unembedded(scope, model, since, BATCH) if after_write or revision > since else []
        ready = self._ahead.get(scope, {})
        vectors = [(record, ready[record.id, record.text]) for record in records if (record.id, record.text) in ready]
        if rest := [record for record in records if (record.id, record.text) not in ready]:
            vectors += await self._accepted(rest)
        if vectors:
            await store.attach(scope, model, vectors)
        if refused := len(records) - len(vectors):
            log.warning("The embedder refused %d records (%s), which are found by keyword only.", refused, self._cause)
        reached = records[-1].version if records else 0
        self._done[scope] = (reached if len(records) == BATCH else max(reached, revision)), time.monotonic()
        if len(self._done) > TRACKED_SCOPES:
            del self._done[next(iter(self._done))]
        return len(records), len(vectors)

    async def _accepted(self, records: Sequence[Record], tries: int = 2) -> list[tuple[Record, Vectors]]:
        """The vectors of all but the records that the embedder refuses, which halving the batch finds."""
        texts = [[text for _, _, text in parts_of(record)] for record in records]
        row = {text: number for number, text in enumerate(dict.fromkeys(chain(*texts)))}  # a statement may be a message
        if (rows := await self.embed(list(row))) is not None:
            return [(record, rows[[row[text] for text in own]]) for record, own in zip(records, texts, strict=True)]
        if self._failures:
            raise _Down
        if half := len(records) // 2:
            return await self._accepted(records[:half]) + await self._accepted(records[half:])
        return await self._accepted(records, tries - 1) if tries > 1 else []

    async def _ask_once(self, embedder: Embedder, texts: Sequence[str], query: bool) -> Vectors:
        """The retrievers of one search share a query's vector."""
        import numpy as np

        if not (query and texts and (snapshot := snapshots.current())):
            return await self._ask(embedder, texts, query)
        if new := [text for text in texts if (self, text) not in snapshot.queries]:
            rows = await self._ask(embedder, new, query)
            snapshot.queries |= {(self, text): row for text, row in zip(new, rows, strict=True)}
        return np.array([snapshot.queries[self, text] for text in texts])

    async def _ask(self, embedder: Embedder, texts: Sequence[str], query: bool) -> Vectors:
        import numpy as np

        async with asyncio.timeout(PATIENCE_SECONDS + len(texts)):
            rows = np.asarray(await embedder.embed(texts, query=query), dtype=np.float32)
        if rows.ndim != 2 or len(rows) != len(texts) or not np.isfinite(rows).all():
            raise ModelError("it did not return one finite vector for each text")
        self._failures = 0
        unit: Vectors = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return unit
