"""An embedder that needs no model."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dormio import text

if TYPE_CHECKING:
    from dormio.contracts.store import Vectors


class WordEmbedder:
    """Hashes words into a vector, so texts are near when they share words. Pass it as `embedder=`."""

    def __init__(self, dimensions: int = 384) -> None:
        self.name = f"words-{dimensions}"
        self.dimensions = dimensions

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Vectors:
        rows = np.zeros((len(texts), self.dimensions), dtype=np.float32)
        for row, each in zip(rows, texts, strict=True):
            for term in text.terms(each) or [each]:
                code = zlib.crc32(term.encode())
                row[code % self.dimensions] += 1 if code >> 31 else -1
        return rows
