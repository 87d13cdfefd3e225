"""What is known of one person, as columns that the models read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dormio import Record, Vectors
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


class Table:
    """Row `i` of each column is `items[i]`."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.at = np.array([item.record.at.timestamp() for item in items])
        self.traits = dict(zip(Traits._fields, np.array([item.traits for item in items], np.float32).T, strict=True))
        self.tokens = np.array([item.tokens for item in items], np.float32)
        self._rows_with: defaultdict[str, list[int]] = defaultdict(list)
        for row, item in enumerate(items):
            for term in item.terms:
                self._rows_with[term].append(row)
        self._vectors: Vectors | None = None
        if vectors := [item.vector for item in items if item.vector is not None]:
            # One that has no vector yet is as near to everything as the others are on average.
            usual = np.mean(vectors, axis=0) if len(vectors) < len(items) else vectors[0]
            self._vectors = np.array([usual if item.vector is None else item.vector for item in items])

    def __len__(self) -> int:
        return len(self.items)

    @property
    def has_vectors(self) -> bool:
        return self._vectors is not None

    def similarity(self, vector: Vectors) -> Column:
        return np.zeros(len(self)) if self._vectors is None else np.vecdot(self._vectors, vector)

    def shared(self, words: Collection[str]) -> Column:
        """How much each row shares with these terms. A rare term counts for about 1."""
        total = np.zeros(len(self), np.float32)
        for rows in filter(None, map(self._rows_with.get, words)):
            total[rows] += math.log((len(self) + 30) / len(rows)) / math.log(len(self) + 30)
        return np.log1p(total)
