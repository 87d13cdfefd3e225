"""Time recall, a turn and an import, each beside its peer or floor: python -m tests.bench.speed HISTORIES [WORK ...]

HISTORIES is a folder in the format that recall.py reads; its sentences are shuffled into messages, and its questions
are the queries. The two sides take turns query by query, so that a ratio holds on a busy machine.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import numpy as np
from tests.bench import peers
from tests.bench.filling import Corpus

from dormio import Agent, Changes, Memory
from dormio.testing import ScriptedModel, WordEmbedder
from dormio_onnx import OnnxEmbedder

SCOPE = "user:bench"


class RealQueries:
    """The default embedder for queries. Stored texts get trivial vectors, which cost the same to scan."""

    name = WordEmbedder().name

    def __init__(self):
        self.real = OnnxEmbedder()

    async def embed(self, texts, *, query=False):
        return await (self.real if query else WordEmbedder()).embed(texts, query=query)


async def milliseconds(work):
    start = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - start)


async def whole_turn(agent, text):
    await agent.run(text, scope=SCOPE)
    await agent.memory.flush()


class Bench:
    def __init__(self, corpus, folder, rounds):
        self.corpus, self.folder, self.rounds = corpus, folder, rounds

    async def run(self, arguments, sizes):
        for work in arguments.work:
            for size in arguments.sizes or sizes[work]:
                await getattr(self, work)(size)

    @asynccontextmanager
    async def filled(self, size, embedder):
        path = self.folder / f"{size}.db"
        if not path.exists():
            async with Memory.open(store=path, embedder=WordEmbedder()) as memory:
                await memory.add_messages(SCOPE, self.corpus.messages(size))
        async with Memory.open(store=path, embedder=embedder) as memory:
            yield memory

    async def race(self, title, ours, other_name, other):
        times = {ours: [], other: []}
        for query in random.Random(1).choices(self.corpus.queries, k=self.rounds + 3):
            for work, taken in times.items():
                taken.append(await milliseconds(work(query)))
        a, b = median(times[ours][3:]), median(times[other][3:])
        print(
            f"{title:32} Dormio {a:7.1f} ms (first {times[ours][0]:5.0f})   {other_name} {b:7.1f} ms   "
            f"ours/theirs {a / b:5.2f}   theirs/ours {b / a:5.1f}   load {os.getloadavg()[0]:.1f}",
            flush=True,
        )

    async def floor(self, size):
        embedder = RealQueries()
        matrix = np.random.default_rng(0).standard_normal((size, 384), dtype=np.float32)

        # Which of NumPy's two ways is faster depends on how many cores are free; the floor gets the better one.
        product = min(np.matmul, np.vecdot, key=lambda way: timeit(lambda: way(matrix, matrix[0]), number=20))

        async def scan(query):
            [vector] = await embedder.embed([query], query=True)
            np.argpartition(product(matrix, vector), -10)

        async with self.filled(size, embedder) as memory:
            await self.race(f"recall at {size:,}", lambda query: memory.recall(SCOPE, query), "floor", scan)

    async def mem0(self, size):
        with tempfile.TemporaryDirectory() as folder:
            async with (
                self.filled(size, WordEmbedder()) as memory,
                peers.mem0_search(self.corpus.messages(size), folder) as search,
            ):
                await self.race(f"recall at {size:,}", lambda query: memory.recall(SCOPE, query), "mem0ai", search)

    async def turn(self, size):
        async with self.filled(size, WordEmbedder()):
            pass
        agent = Agent(ScriptedModel(peers.REPLY), store=self.folder / f"{size}.db", embedder=WordEmbedder())
        async with agent, peers.symfonic_in_memory(self.corpus.messages(size)) as theirs:
            await self.race(f"a turn at {size:,}", partial(whole_turn, agent), "symfonic-core", theirs)

    async def graph(self, size):
        async with self.filled(size, WordEmbedder()):
            pass
        path = self.folder / f"{size}.db"
        async with Agent(ScriptedModel(peers.REPLY), store=path, embedder=WordEmbedder()) as agent:
            await self.race(f"a turn at {size:,}", partial(whole_turn, agent), "one node", peers.one_node_graph())

    async def cold(self, size):
        """The first recall after each opening, beside the later ones. Only the first opening has modules to load."""
        firsts, later = [], []
        for opening in range(5):
            async with self.filled(size, WordEmbedder()) as memory:
                queries = random.Random(opening).choices(self.corpus.queries, k=self.rounds)
                first, *rest = [await milliseconds(memory.recall(SCOPE, query)) for query in queries]
            firsts, later = [*firsts, first], later + rest
        cold, warm = median(firsts), median(later)
        print(
            f"{f'a first recall at {size:,}':32} {cold:.0f} ms (the very first {firsts[0]:.0f}), then {warm:.1f} ms   "
            f"cold/warm {cold / warm:.0f} ({firsts[0] / warm:.0f})   load {os.getloadavg()[0]:.1f}"
        )

    async def deletion(self, size):
        """The recall that follows a deletion, beside the one after it."""
        async with self.filled(size, WordEmbedder()) as memory:
            times = []
            for query in random.Random(1).choices(self.corpus.queries, k=self.rounds):
                record = await memory.remember(SCOPE, query, layer="working")
                await memory.recall(SCOPE, query)
                await memory.commit(SCOPE, Changes(delete=[record]))
                times.append([await milliseconds(memory.recall(SCOPE, query)) for _ in range(2)])
        first, second = np.median(times, axis=0)
        print(
            f"{f'after a deletion at {size:,}':32} {first:.1f} ms, then {second:.1f} ms   load {os.getloadavg()[0]:.1f}"
        )

    async def crowd(self, size):
        with tempfile.TemporaryDirectory() as folder:
            alone = Memory.open(store=f"{folder}/alone.db", embedder=WordEmbedder())
            async with alone, self.filled(size, WordEmbedder()) as crowded:
                for memory in (alone, crowded):
                    await memory.add_messages("user:small", self.corpus.messages(500, seed=1))
                await self.race(
                    f"500 records among {size:,}",
                    lambda query: crowded.recall("user:small", query),
                    "alone",
                    lambda query: alone.recall("user:small", query),
                )

    async def load(self, size):
        embedder, ours, theirs = OnnxEmbedder(), 0, 0
        await embedder.embed(["warm"])
        messages = self.corpus.messages(size)
        with tempfile.TemporaryDirectory() as folder:
            async with Memory.open(store=f"{folder}/import.db") as memory:
                for part in (messages[first : first + 1000] for first in range(0, size, 1000)):
                    start = time.perf_counter()
                    await memory.add_messages(SCOPE, part)
                    await memory.flush()
                    middle = time.perf_counter()
                    await embedder.embed([message["content"] for message in part])
                    ours, theirs = ours + middle - start, theirs + time.perf_counter() - middle
        print(
            f"{f'import of {size:,}':32} Dormio {size / ours:.0f}/s   embedder {size / theirs:.0f}/s   "
            f"share {theirs / ours:.0%}   load {os.getloadavg()[0]:.1f}"
        )


SIZES = {
    "floor": [1000, 10_000, 100_000],
    "mem0": [1000, 10_000],
    "turn": [1000, 10_000],
    "graph": [10_000],
    "cold": [500, 10_000],
    "deletion": [10_000],
    "crowd": [100_000],
    "load": [3000],
}


def command_line(description, sizes):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("histories", type=Path)
    parser.add_argument("work", nargs="*", default=list(sizes), help=", ".join(sizes))
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled SQLite files between runs")
    return parser


async def main():
    arguments = command_line(__doc__, SIZES).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        await Bench(Corpus(arguments.histories), arguments.keep or Path(folder), arguments.rounds).run(arguments, SIZES)


if __name__ == "__main__":
    asyncio.run(main())
