"""Rebuild the table of related English words that widens keyword search: python -m tests.bench.related_words

Each word in the default embedder's vocabulary is embedded alone, and each stem keeps its nearest other stems.
"""

import asyncio
import gzip
from collections import defaultdict
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import dormio_hybrid
from dormio.text import terms
from dormio_onnx import DEFAULT_MODEL, OnnxEmbedder

NEIGHBOURS = 24
LEAST_SIMILARITY = 0.425


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


async def main():
    vocabulary = Path(hf_hub_download(DEFAULT_MODEL, "vocab.txt")).read_text(encoding="utf-8").split()
    words = [word for word in vocabulary if word.isascii() and word.isalpha() and len(word) > 2 and terms(word)]
    vectors = unit(await OnnxEmbedder(DEFAULT_MODEL).embed(words))
    forms = defaultdict(list)
    for word, vector in zip(words, vectors - vectors.mean(axis=0), strict=True):
        forms[terms(word)[0]].append(vector)
    stems = sorted(forms)
    matrix = unit(np.array([np.mean(forms[stem], axis=0) for stem in stems]))
    lines = []
    for stem, vector in zip(stems, matrix, strict=True):
        similarity = matrix @ vector
        nearest = [i for i in np.argsort(-similarity)[1 : NEIGHBOURS + 1] if similarity[i] >= LEAST_SIMILARITY]
        lines.append(f"{stem}\t" + " ".join(f"{stems[i]} {round(similarity[i] * 20) * 5}" for i in nearest))
    target = Path(dormio_hybrid.__file__).with_name("related.tsv.gz")
    target.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    asyncio.run(main())
