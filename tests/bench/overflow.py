"""Recall in a scope that is held whole, and past the cache: python -m tests.bench.overflow HISTORIES OTHERS

The histories go into one scope, and newer filler after them: two of the sentences that users say in the gzipped
histories of OTHERS, with the sum of those sentences' vectors.
"""

import argparse
import asyncio
import gzip
import json
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean, median

import numpy as np
from tests.bench.filling import indexed, open_store, write

from dormio import Memory, Scope, to_records
from dormio.text import sentences
from dormio_onnx import OnnxEmbedder

SCOPE = Scope("user:bench")
SENTENCES = 2000


class Summed:
    """A text's lines are sentences that have been embedded already."""

    def __init__(self, vectors):
        self.vectors = vectors

    async def embed(self, texts):
        return np.array([sum(self.vectors[line] for line in text.split("\n")) for text in texts])


async def fill(path, histories, others, size, embedder):
    now, chance = datetime.now(UTC), random.Random(0)
    messages = [
        message | {"id": f"{history['name']}/{message['id']}", "conversation": history["name"]}
        for history in histories
        for message in history["messages"]
    ]
    chats = (json.loads(gzip.decompress(file.read_bytes())) for file in sorted(others.glob("*.gz"))[:10])
    said = [message["content"] for chat in chats for message in chat["messages"] if message["role"] == "user"]
    pool = sorted({text[start:end] for text in said for start, end in sentences(text) if 20 < end - start < 200})
    pool = chance.sample(pool, SENTENCES)
    filler = [
        {
            "role": "user",
            "content": "\n".join(chance.choices(pool, k=2)),
            "conversation": str(n // 20),
            "id": str(n),
            "timestamp": (datetime(2024, 6, 1, tzinfo=UTC) + timedelta(minutes=n)).isoformat(),
        }
        for n in range(size - len(messages))
    ]
    summed = Summed(dict(zip(pool, await embedder.embed(pool), strict=True)))
    async with open_store(path) as store:
        for part, vectors in ((messages, embedder), (filler, summed)):
            await write(store, SCOPE, await indexed(to_records(part, None, now), vectors), embedder.name)


async def score(path, questions, embedder, cache_mb):
    shares, times = [], []
    async with Memory.open(path, embedder=embedder, config={"plugins": {"hybrid": {"cache_mb": cache_mb}}}) as memory:
        for name, asked in questions:
            start = time.process_time()
            found = {hit.record.message_id for hit in await memory.recall(SCOPE, asked["question"])}
            times.append(1000 * (time.process_time() - start))
            shares.append(mean(f"{name}/{id}" in found for id in asked["evidence"]))
    print(f"cache_mb {cache_mb:4}: {mean(shares):.3f} in the top 10, {median(times):.0f} ms, {len(shares)} questions")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path)
    parser.add_argument("others", type=Path)
    parser.add_argument("--size", type=int, default=25_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled file between runs")
    arguments, embedder = parser.parse_args(), OnnxEmbedder()
    histories = [json.loads(file.read_bytes()) for file in sorted(arguments.histories.glob("*.json"))]
    questions = [(history["name"], asked) for history in histories for asked in history["questions"]]
    with tempfile.TemporaryDirectory() as folder:
        if not (path := (arguments.keep or Path(folder)) / f"overflow-{arguments.size}.db").exists():
            await fill(path, histories, arguments.others, arguments.size, embedder)
        for cache_mb in (128, 32):
            await score(path, questions, embedder, cache_mb)


if __name__ == "__main__":
    asyncio.run(main())
