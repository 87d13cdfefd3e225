"""What is known of one person, as columns that the models read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dormio import Record, Vectors, vocabulary
from dormio.text import count_tokens, find_names, terms

from .traits import MAX_READ, Column, Mode, Traits, mode_of, traits_of


@dataclass(eq=False)
class Item:
    """A fact or a statement, with what has been worked out from its text."""

    record: Record
    vector: Vectors | None
    mode: Mode
    traits: Traits
    terms: frozenset[str]
    tokens: int
    names: int
    """How many names of people, places and things it holds."""
    replaces: dict[str, float] | None = None
    """For earlier items' ids, how likely it is to end them. None until that has been worked out."""

    @classmethod
    def of(cls, record: Record, vector: Vectors | None, embedder: str | None) -> Item:
        mode, text = mode_of(embedder, vector), record.text[:MAX_READ]
        traits = traits_of(text, vector if mode == "learned" else None)
        words = frozenset(terms(f"{(record.key or '').replace('_', ' ')} {text}"))
        return cls(record, vector, mode, traits, words, count_tokens(text), len(find_names(text)))

    @property
    def message(self) -> str | None:
        """The id of the message that last said it."""
        return self.record.derived_from[-1] if self.record.derived_from else None


_COLUMNS: tuple[Callable[[Item], float], ...] = (
    lambda item: item.record.at.timestamp(),
    lambda item: item.tokens,
    lambda item: item.names,
    lambda item: item.record.kind != vocabulary.STATEMENT,
    lambda item: item.vector is not None,
)
_SPARE_ROWS = 16


class Table:
    """Row `i` of each column is `items[i]`. Rows are only ever added."""

    def __init__(self, items: Sequence[Item] = ()) -> None:
        self.items: list[Item] = []
        self._columns = np.zeros((len(_COLUMNS) + len(Traits._fields), 0))
        self._rows_with: defaultdict[str, list[int]] = defaultdict(list)
        self._vectors: Vectors | None = None
        self.extend(items)

    def extend(self, items: Sequence[Item]) -> None:
        for row, item in enumerate(items, len(self)):
            for term in item.terms:
                self._rows_with[term].append(row)
            if item.vector is not None:
                self._room_for(len(self) + len(items), len(item.vector))[row] = item.vector
        self.items += items
        added = np.array([[*(read(item) for read in _COLUMNS), *item.traits] for item in items])
        self._columns = np.hstack([self._columns, added.reshape(len(items), len(self._columns)).T])
        self.at, self.tokens, self.names, self.is_fact, self._has_vector, *traits = self._columns
        self.traits = dict(zip(Traits._fields, traits, strict=True))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def has_vectors(self) -> bool:
        return self._vectors is not None

    def similarity(self, vector: Vectors) -> Column:
        """A row that has no vector yet is as near as the others are on average."""
        found = np.zeros(len(self))
        if self._vectors is not None:
            held = self._vectors[: len(self)]
            found[: len(held)] = np.vecdot(held, vector)
            found[self._has_vector == 0] = found.sum() / self._has_vector.sum()
        return found

    def shared(self, words: Collection[str]) -> Column:
        """How much each row shares with these terms. A rare term counts for about 1."""
        total = np.zeros(len(self), np.float32)
        for rows in filter(None, map(self._rows_with.get, words)):
            total[rows] += math.log((len(self) + 30) / len(rows)) / math.log(len(self) + 30)
        return np.log1p(total)

    def _room_for(self, rows: int, width: int) -> Vectors:
        if self._vectors is None or len(self._vectors) < rows:
            held = np.zeros((0, width), np.float32) if self._vectors is None else self._vectors
            self._vectors = np.pad(held, ((0, rows + _SPARE_ROWS - len(held)), (0, 0)))
        return self._vectors
