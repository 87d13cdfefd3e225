"""The default embedder, with each text's vector kept in a file between runs."""

from pathlib import Path

import numpy as np

from dormio import stable_id
from dormio_onnx import DEFAULT_MODEL, QUANTISED
from dormio_onnx.encoder import load

FILE = Path(__file__).with_name(".vectors.npz")
_known = dict(zip(*np.load(FILE).values(), strict=True)) if FILE.exists() else {}


def embed(texts):
    if new := [text for text in dict.fromkeys(texts) if stable_id(text) not in _known]:
        rows = load(DEFAULT_MODEL, QUANTISED, 1).encode(new, "mean")
        _known.update(zip(map(stable_id, new), rows / np.linalg.norm(rows, axis=1, keepdims=True), strict=True))
    return np.array([_known[stable_id(text)] for text in texts])


def save():
    np.savez(FILE, list(_known), list(_known.values()))


class Embedder:
    name = f"onnx:{DEFAULT_MODEL}"

    async def embed(self, texts, *, query=False):
        return embed(list(texts))
