"""Vectors kept in memory for scanning, within a budget of bytes, and in step with every process's writes."""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dormio import StoreError, Vectors
from dormio_sqlite.reading import KnownScope
from dormio_sqlite.sql import LOW_BITS, SQL, Integers, integers

BLOCK_ROWS = 4096
_ENTRY_BYTES = 2048
"""What a scope costs to keep track of, however few its vectors."""
_ROW_BYTES = 20


class Block(NamedTuple):
    """A run of a scope's vectors, one row for each passage. It is never changed, so threads can share it."""

    sequences: Integers
    slots: Integers
    matrix: NDArray[np.float32 | np.int8]
    scales: Vectors
    """What each row must be multiplied by."""

    @property
    def is_coarse(self) -> bool:
        return self.matrix.dtype == np.int8

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self)

    def joined(self, later: Block) -> Block:
        pairs: Iterator[Any] = zip(self, later, strict=True)
        return Block._make(map(np.concatenate, pairs))

    def coarse(self) -> Block:
        """With one byte for each number, which is near enough to find the candidates for an exact comparison."""
        if self.is_coarse:
            return self
        scales = np.maximum(np.abs(self.matrix).max(axis=1), np.float32(1e-12)) / 127
        return self._replace(matrix=np.rint(self.matrix / scales[:, None]).astype(np.int8), scales=scales)


@dataclass
class ScopeVectors:
    """One scope's vectors of one model: all those up to the sequence `last`."""

    dropped: int
    last: int = 0
    size: int = 0
    blocks: list[Block] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, block: Block) -> None:
        self.last = int(block.sequences[-1])
        # Joining only neighbours of like size keeps both the blocks few and the copying rare.
        while self.blocks and len(self.blocks[-1].slots) < min(2 * len(block.slots), BLOCK_ROWS):
            block = self.blocks.pop().joined(block)
        self.blocks.append(block)

    def keep_only(self, live: Integers) -> None:
        masks = ((block, np.isin(block.sequences, live)) for block in self.blocks)
        self.blocks = [
            block if kept.all() else Block._make(array[kept] for array in block) for block, kept in masks if kept.any()
        ]


class VectorCache:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._scopes: OrderedDict[tuple[int, str], ScopeVectors] = OrderedDict()
        self._size = 0
        self._wipes = 0
        self._lock = threading.Lock()

    def clear(self) -> None:
        with self._lock:
            self._scopes.clear()
            self._size = 0

    def notice_wipes(self, db: Connection) -> None:
        """If any process has erased or purged since the last look, let go of the scopes that have lost vectors."""
        wipes, _ = db.execute(SQL["upkeep"]).fetchone()
        if wipes > self._wipes:
            self._wipes = wipes
            with self._lock:
                numbers = json.dumps([number for number, _ in self._scopes])
                dropped = dict(db.execute(SQL["dropped_vectors"], (numbers,)).fetchall())
                for key in [key for key, cached in self._scopes.items() if cached.dropped != dropped.get(key[0])]:
                    self._size -= self._scopes.pop(key).size

    def blocks(
        self, db: Connection, scope: KnownScope, model: str, dimensions: int
    ) -> tuple[list[Block], Iterator[Block]]:
        """All of the scope's vectors: those that are cached, and those that do not fit and are read each time.

        If they do not all fit as they are, the cached ones are coarse.
        """
        key = (scope.number, model)
        with self._lock:
            cached = self._scopes.setdefault(key, ScopeVectors(scope.dropped_vectors))
            self._scopes.move_to_end(key)
        with cached.lock:
            if any(block.matrix.shape[1] != dimensions for block in cached.blocks[:1]):
                cached.blocks, cached.last = [], 0
            if scope.dropped_vectors > cached.dropped:
                cached.keep_only(integers(db.execute(SQL["live_vectors"], key).fetchone()[0]))
                cached.dropped = scope.dropped_vectors
            too_many = _ENTRY_BYTES + scope.passages * (4 * dimensions + _ROW_BYTES) > self._budget
            if coarse := too_many or any(block.is_coarse for block in cached.blocks[:1]):
                cached.blocks = [block.coarse() for block in cached.blocks]
            size = _ENTRY_BYTES + sum(block.size for block in cached.blocks)
            unread = _read(db, key, cached.last, dimensions)
            overflow = []
            for exact in unread:
                block = exact.coarse() if coarse else exact
                if size + block.size > self._budget:
                    overflow.append(exact)
                    break
                size += block.size
                self._resize(key, cached, size)
                cached.add(block)
                # This read may have begun before another's, and so have added vectors that have since been dropped.
                cached.dropped = scope.dropped_vectors
            self._resize(key, cached, size)
            return list(cached.blocks), chain(overflow, unread)

    def _resize(self, key: tuple[int, str], cached: ScopeVectors, size: int) -> None:
        with self._lock:
            if self._scopes.get(key) is cached:
                self._size += size - cached.size
                cached.size = size
            while self._size > self._budget:
                self._size -= self._scopes.popitem(last=False)[1].size


def _read(db: Connection, key: tuple[int, str], after: int, dimensions: int) -> Iterator[Block]:
    with closing(db.execute(SQL["vectors_after"], (*key, after))) as cursor:
        while rows := cursor.fetchmany(BLOCK_ROWS):
            sequences, records, counts, data = zip(*rows, strict=True)
            if any(len(blob) != 4 * dimensions * count for blob, count in zip(data, counts, strict=True)):
                raise StoreError(f'the stored vectors of "{key[1]}" do not have the query\'s {dimensions} dimensions')
            first_rows = np.cumsum(counts) - counts
            slots = np.repeat((np.array(records) << LOW_BITS) - first_rows, counts) + np.arange(sum(counts))
            matrix = np.frombuffer(b"".join(data), "<f4").reshape(-1, dimensions)
            yield Block(np.repeat(sequences, counts), slots, matrix, np.ones(len(slots), np.float32))
