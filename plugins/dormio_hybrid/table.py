"""The passages that one query is ranked against: the rows of several indexes, end to end."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from dormio import Record, Vectors
from dormio.text.analysis import NAMED

from . import weights as w
from .index import ScopeIndex
from .postings import Column, codes
from .rows import LINKS

T = TypeVar("T")

_LARGE = 3000


class Table:
    """Valid only while the indexes' locks are held."""

    def __init__(self, indexes: Sequence[ScopeIndex], vector: Vectors | None, scanner: Executor) -> None:
        self.indexes = indexes
        *self._starts, self._size = accumulate(map(len, indexes), initial=0)
        self._placed = list(zip(self._starts, indexes, strict=True))
        # What no query changes is worth keeping for a large index that is searched by itself.
        keeps = len(indexes) == 1 and self._size > _LARGE and vector is not None
        self._memo = indexes[0].memo if keeps else {}
        if vector is None:
            self._memo["embedded"] = np.zeros(self._size, np.int8)
        self._vector = vector
        self._similarity: Column | None = None
        # A long scan leaves the interpreter free, so the keywords are matched meanwhile.
        self._scanning = scanner.submit(self._scan) if vector is not None and self._size > _LARGE else None

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Column:
        """One of COLUMNS. It must not be changed."""
        if name not in self._memo:
            parts = [index.rows.columns[name] for index in self.indexes]
            if name in LINKS and parts[1:]:
                parts = [part + start * (part >= 0) for start, part in zip(self._starts, parts, strict=True)]
            self._memo[name] = np.concatenate(parts) if parts[1:] else parts[0]
        column: Column = self._memo[name]
        return column

    def once(self, work: "Callable[[Table], T]") -> T:
        """The result of work that depends on the rows alone. It must not be changed."""
        if work not in self._memo:
            self._memo[work] = work(self)
        result: T = self._memo[work]
        return result

    @property
    def similarity(self) -> Column:
        """Of each row's vector to the query's; 0 if either has none."""
        if self._similarity is None:
            scanning = self._scanning
            self._similarity = scanning.result() if scanning and not scanning.cancel() else self._scan()
        return self._similarity

    @property
    def plenty(self) -> float:
        """From 0 for a scope of next to no passages, to 1 for one with enough that standing out means something."""
        return min(self._size / w.PLENTY, 1)

    def frequencies(self, terms: Sequence[str]) -> Column:
        """How often each term is used."""
        words = codes(terms)
        return sum((index.rows.postings.counts(words) for index in self.indexes), np.zeros(len(words), np.intp))

    def uses(self, terms: Sequence[str]) -> tuple[Column, Column]:
        """For each use of these terms: which of them it is, and its row."""
        words, none = codes(terms), np.zeros(0, np.intp)
        parts = [
            (which, rows + start if start else rows)
            for start, index in self._placed
            for which, rows in index.rows.postings.uses(words)
        ]
        if len(parts) == 1:
            return parts[0]
        which, rows = zip((none, none), *parts, strict=True)
        return np.concatenate(which), np.concatenate(rows)

    def tagged(self, tags: Sequence[str]) -> list[tuple[str, Record]]:
        """The records that have these tags, each with its tag."""
        return [each for index in self.indexes for each in index.tagged(tags)]

    def spoken_by(self, speakers: Sequence[str]) -> Column:
        """1 for the rows of the first speaker, a half for those of the others, and 0 for the rest."""
        named = np.zeros(self._size, np.float32)
        for place, speaker in enumerate(codes(NAMED + speaker for speaker in speakers)):
            named += np.float32(w.FURTHER_SPEAKER_SHARE if place else 1) * (self["speaker"] == speaker)
        return named

    def vectors(self, rows: Column) -> Column:
        """The vectors of these rows, which must be embedded and in ascending order."""
        ends = rows.searchsorted([*self._starts, self._size]).tolist()
        parts = [
            index.matrix.take(rows[first:last] - start, axis=0)
            for (start, index), (first, last) in zip(self._placed, pairwise(ends), strict=True)
            if last > first
        ]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def owner(self, row: int) -> Record:
        start, index = self._placed[bisect_right(self._starts, row) - 1]
        return index.record(index.rows.columns["record"].item(row - start))

    def rows_of(self, record: Record) -> list[int]:
        for start, index in self._placed:
            if (number := index.numbers.get(record.id)) is not None and index.record(number).scope == record.scope:
                first, end = index.rows.columns["record"].searchsorted([number, number + 1]).tolist()
                return list(range(start + first, start + end))
        return []

    def _scan(self) -> Column:
        similarity = np.zeros(self._size, np.float32)
        for start, index in self._placed:
            if self._vector is not None and len(matrix := index.matrix[: len(index)]):
                # Not `@`: its threads wait for each other, which on a busy machine takes ten times as long.
                np.vecdot(matrix, self._vector, out=similarity[start : start + len(matrix)])
        return similarity


def pick(values: Column, rows: Column) -> Column:
    """The values at these rows, and 0 for row -1."""
    padded = np.zeros(len(values) + 1, values.dtype)
    padded[:-1] = values
    return padded.take(rows)
