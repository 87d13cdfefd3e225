"""Time and memory in one scope of up to a million messages: python -m tests.bench.scale [--sizes N ...]

Messages are ten made-up words, as unevenly frequent as real ones, and a vector is the sum of its words' random vectors.
Each size is filled in one process and searched in another, so that each has its own peak memory. Times are CPU times.
"""

import argparse
import asyncio
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice, product
from pathlib import Path
from statistics import median

import numpy as np

import dormio_sqlite
from dormio import Batch, Memory, Query, Record, Scope
from dormio.text import passages_of

SCOPE = Scope("user:bench")
SYLLABLES = [consonant + vowel for consonant in "bdfgklmprtvz" for vowel in "aiou"]
WORDS = ["".join(each) for each in islice(product(SYLLABLES, repeat=3), 0, None, 5)]
START = datetime(2020, 1, 1, tzinfo=UTC)
BATCH = 5000
QUERIES = 30


class Synthetic:
    name = "synthetic"

    def __init__(self):
        self.numbers = {word: number for number, word in enumerate(WORDS)}
        self.table = np.random.default_rng(0).standard_normal((len(WORDS), 384), dtype=np.float32)

    async def embed(self, texts, *, query=False):
        numbers = ([self.numbers.get(word, len(word)) for word in text.split()] for text in texts)
        rows = np.array([self.table[each].sum(axis=0) for each in numbers])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def messages(first, count):
    """Conversations of 20. The commonest word is in 1 message of 40, as after the stop words have gone."""
    shares = 1 / (np.arange(len(WORDS)) + 60)
    drawn = np.random.default_rng(first).choice(len(WORDS), (count, 10), p=shares / shares.sum()).tolist()
    return [
        Record(
            id=f"m{n:07}",
            text=" ".join(WORDS[word] for word in words),
            kind="message",
            layer="episodic",
            conversation=f"c{n // 20:06}",
            at=START + timedelta(minutes=n),
        )
        for n, words in enumerate(drawn, first)
    ]


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


async def timed(work):
    start = time.process_time()
    result = await work
    return 1000 * (time.process_time() - start), result


async def fill(path, size):
    embedder, start = Synthetic(), time.process_time()
    async with dormio_sqlite.SQLite(dormio_sqlite.Settings(fsync=False)).open(path) as store:
        for first in range(0, size, BATCH):
            records = messages(first, min(BATCH, size - first))
            stored = await store.apply(SCOPE, Batch(put=[(record, passages_of(record)) for record in records]))
            vectors = await embedder.embed([record.text for record in records])
            await store.attach(SCOPE, embedder.name, list(zip(stored, vectors[:, None], strict=True)))
    each = 1e6 * (time.process_time() - start) / size
    return f"fill {each:.0f} µs a record, peak {peak_mb():.0f} MB, file {path.stat().st_size / 1e6:,.0f} MB"


async def search(path, size):
    """A query is four words of a message, which should then be among the first ten hits."""
    ids = tuple(f"m{n:07}" for n in np.random.default_rng(1).choice(size, QUERIES, replace=False))
    async with Memory.open(path, embedder=Synthetic()) as memory:
        recalls, found, writes, forgettings = [], 0, [], []
        for record in await memory.find(SCOPE, Query(ids=ids)):
            taken, hits = await timed(memory.recall(SCOPE, " ".join(record.text.split()[:4])))
            recalls.append(taken)
            found += record.id in [hit.record.id for hit in hits]
        for record in messages(size, 5):
            taken, added = await timed(memory.add_messages(SCOPE, [{"role": "user", "content": record.text}]))
            writes.append(taken + (await timed(memory.flush()))[0])
            forgettings.append((await timed(memory.forget(SCOPE, added.added[0].id)))[0])
    return (
        f"first recall {recalls[0]:,.0f} ms, then {median(recalls[1:]):.1f} ms, {found} of {QUERIES} found; "
        f"add {median(writes):.1f} ms; forget {median(forgettings):.0f} ms; peak {peak_mb():,.0f} MB"
    )


def run(work, *arguments):
    return asyncio.run(work(*arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled files between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for size in arguments.sizes:
            path = (arguments.keep or Path(folder)) / f"scale-{size}.db"
            for work in (search,) if path.exists() else (fill, search):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    print(f"{size:>9,}  {process.submit(run, work, path, size).result()}", flush=True)


if __name__ == "__main__":
    main()
