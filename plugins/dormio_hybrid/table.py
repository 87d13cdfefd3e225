"""The passages that one query is ranked against: the rows of several shelves, end to end."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dormio import Record, Vectors

from .rows import LINKS
from .shelf import Shelf

Column = NDArray[Any]


class Table:
    """Valid only while the shelves' locks are held."""

    def __init__(self, shelves: Sequence[Shelf], vector: Vectors | None) -> None:
        self.shelves = shelves
        *starts, self._size = accumulate(map(len, shelves), initial=0)
        self._starts = starts
        self._placed = list(zip(starts, shelves, strict=True))
        self._columns: dict[str, Column] = {}
        self.live = self._size - sum(shelf.rows.cleared for shelf in shelves)
        """How many rows hold a passage."""
        self.similarity = np.zeros(self._size, np.float32)
        if vector is None:
            self._columns["embedded"] = np.zeros(self._size, np.int8)
            return
        for start, shelf in self._placed:
            if len(matrix := shelf.matrix[: len(shelf)]):
                # Not `@`: its threads wait for each other, which on a busy machine takes ten times as long.
                np.vecdot(matrix, vector, out=self.similarity[start : start + len(matrix)])

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Column:
        """One of COLUMNS."""
        if name not in self._columns:
            parts = [np.array(shelf.rows.columns[name]) for shelf in self.shelves]
            if name in LINKS:
                for start, part in zip(self._starts[1:], parts[1:], strict=True):
                    part += start * (part >= 0)
            self._columns[name] = np.concatenate(parts) if parts[1:] else parts[0]
        return self._columns[name]

    @property
    def plenty(self) -> float:
        """From 0 for a scope of next to no passages, to 1 for one with enough that standing out means something."""
        return min(self.live / 100, 1)

    def frequency(self, term: str) -> int:
        """How often the term is used."""
        return sum([len(shelf.rows.postings.get(term, "")) for shelf in self.shelves])

    def uses(self, terms: Sequence[str]) -> tuple[Column, Column]:
        """For each use of these terms: which of them it is, and its row."""
        which, rows = [], []
        for start, shelf in self._placed:
            postings = [shelf.rows.postings.get(term, b"") for term in terms]
            which.append(np.arange(len(terms)).repeat([len(each) for each in postings]))
            rows.append(np.frombuffer(b"".join(postings), np.intc) + start)
        return np.concatenate(which), np.concatenate(rows, dtype=np.intp)

    def spoken_by(self, speakers: Sequence[str]) -> Column:
        """1 for the rows of the first speaker, a half for those of the others, and 0 for the rest."""
        named = np.zeros(self._size, np.float32)
        for start, shelf in self._placed:
            rows = slice(start, start + len(shelf))
            for place, speaker in enumerate(speakers):
                if number := shelf.speakers.get(speaker):
                    named[rows] += np.float32(0.5 if place else 1) * (self["speaker"][rows] == number)
        return named

    def vectors(self, rows: Column) -> Column:
        """The vectors of these rows, which must be embedded and in ascending order."""
        parts = zip(self._placed, np.split(rows, rows.searchsorted(self._starts[1:])), strict=True)
        return np.concatenate([shelf.matrix.take(own - start, axis=0) for (start, shelf), own in parts if len(own)])

    def owner(self, row: int) -> Record:
        start, shelf = self._placed[bisect_right(self._starts, row) - 1]
        return shelf.records[shelf.owners[row - start]]

    def rows_of(self, record: Record) -> list[int]:
        for start, shelf in self._placed:
            if (held := shelf.records.get(record.id)) and held.scope == record.scope:
                return [start + row for row in shelf.places.get(record.id, ())]
        return []


def pick(values: Column, rows: Column) -> Column:
    """The values at these rows, and 0 for row -1."""
    padded = np.zeros(len(values) + 1, values.dtype)
    padded[:-1] = values
    return padded.take(rows)
