"""Which rows use which words, as sorted arrays of keys: a word's code, with a row's number in its free bits."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dormio.text.analysis import FREE_BITS, code

Column = NDArray[Any]

_ROW = (1 << FREE_BITS) - 1
_MOST_RECENT = 4096


class Postings:
    def __init__(self) -> None:
        # The recent keys are apart, so that adding a few does not copy all. Both are replaced in one step.
        self._runs: tuple[Column, ...] = ()

    def add(self, words: Column, rows: Column) -> tuple[Column, Column, Column]:
        """Add uses in rows past all so far. Returns their words and rows, and the row of the use before each, or -1."""
        keys = words | rows
        keys.sort()
        words, rows = keys & ~_ROW, keys & _ROW
        earlier = np.full(len(keys), -1)
        for run in self._runs:
            last = run.take(run.searchsorted(keys) - 1)
            np.copyto(earlier, last & _ROW, where=(last & ~_ROW) == words)
        np.copyto(earlier[1:], rows[:-1], where=words[1:] == words[:-1])
        runs = self._runs
        while runs and (len(runs[-1]) < _MOST_RECENT or len(keys) >= _MOST_RECENT):
            runs, keys = runs[:-1], np.concatenate([runs[-1], keys])
            keys.sort(kind="stable")  # which merges sorted parts in one pass
        self._runs = (*runs, keys) if len(keys) else runs
        return words, rows, earlier

    def counts(self, words: Column) -> Column:
        """How often each word is used."""
        counts = np.zeros(len(words), np.intp)
        for run in self._runs:
            counts += run.searchsorted(words | _ROW) - run.searchsorted(words)
        return counts

    def uses(self, words: Column) -> list[tuple[Column, Column]]:
        """For each use of these words, in a few parts: which of them it is, and its row."""
        parts = []
        for run in self._runs:
            starts = run.searchsorted(words)
            counts = run.searchsorted(words | _ROW) - starts
            parts.append((np.arange(len(words)).repeat(counts), run.take(ranges(starts, counts)) & _ROW))
        return parts


def codes(words: Iterable[str]) -> Column:
    return np.frombuffer(b"".join(map(code, words)), "<i8")


def ranges(starts: Column, counts: Column) -> Column:
    """The numbers from each start, as many as its count, end to end."""
    numbers: Column = (starts - counts.cumsum() + counts).repeat(counts)
    numbers += np.arange(len(numbers))
    return numbers
