"""Time and memory in one scope of up to a million messages: python -m tests.bench.scale [--sizes N ...]

Messages are ten made-up words, as unevenly frequent as real ones, and a vector is the sum of its words' random vectors.
Each size is filled in one process and searched in another, which has its own peak memory. Times are CPU times.
"""

import argparse
import asyncio
import multiprocessing
import resource
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice, product
from pathlib import Path
from statistics import median

import numpy as np
from tests.bench.filling import indexed, open_store, write

from dormio import Memory, Record, Scope

SCOPE = Scope("user:bench")
SYLLABLES = [consonant + vowel for consonant in "bdfgklmprtvz" for vowel in "aiou"]
WORDS = ["".join(each) for each in islice(product(SYLLABLES, repeat=3), 0, None, 5)]
START = datetime(2020, 1, 1, tzinfo=UTC)
NEEDLES, SEED = 30, 10_000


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
    """The needles and a seed go through the store. The rest are copies of the seed, which SQL makes much faster."""
    embedder, records = Synthetic(), messages(0, NEEDLES + SEED)
    async with open_store(path) as store:
        await write(store, SCOPE, await indexed(records, embedder), embedder.name)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        db.execute("CREATE TEMP TABLE plan AS SELECT ? AS needles", (NEEDLES,))
        db.execute("CREATE TEMP TABLE shifts (shift INTEGER)")
        db.executemany("INSERT INTO shifts VALUES (?)", [(shift,) for shift in range(SEED, size, SEED)])
        db.executescript(Path(__file__).with_suffix(".sql").read_text())
    return f"filled in {time.process_time():.0f} s, a file of {path.stat().st_size / 1e6:,.0f} MB"


async def search(path, size):
    """A query is four words of a needle, one of the oldest messages, which should be among the first ten hits."""
    recalls, found, writes, forgettings = [], 0, [], []
    async with Memory.open(path, embedder=Synthetic()) as memory:
        for needle in messages(0, NEEDLES + SEED)[:NEEDLES]:
            taken, hits = await timed(memory.recall(SCOPE, " ".join(needle.text.split()[:4])))
            recalls.append(taken)
            found += needle.id in [hit.record.id for hit in hits]
        for _ in range(5):
            talk = [{"role": "user", "content": record.text} for record in messages(time.time_ns() % 10**8, 100)]
            taken, said = await timed(memory.add_messages(SCOPE, talk))
            writes.append(taken + (await timed(memory.flush()))[0])
            forgettings.append((await timed(memory.forget(SCOPE, said.added[0].id)))[0])
    return (
        f"first recall {recalls[0]:,.0f} ms, then {median(recalls[1:]):.1f} ms, {found} of {NEEDLES} found; add 100 "
        f"{median(writes):.0f} ms; forget {median(forgettings):.0f} ms; peak {peak_mb():,.0f} MB"
    )


def run(work, *arguments):
    return asyncio.run(work(*arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000], help="multiples of 10,000"
    )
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
