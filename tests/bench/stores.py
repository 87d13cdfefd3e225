"""Measure the stores at scale: python -m tests.bench.stores HISTORIES [WORK ...]

HISTORIES is the folder that speed.py takes. Without --url, a throwaway Postgres is started, with fsync on. With it, the
filled databases are left on that server and used again by the next run. Compared sides take turns query by query.
"""

import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
from tests.bench import peers, replicas
from tests.bench.filling import MODEL, Corpus, indexed, open_store, write
from tests.bench.speed import SCOPE, Bench, command_line, milliseconds, whole_turn
from tests.postgres_server import Postgres, ask, with_database

import dormio_postgres
from dormio import Agent, Changes, Memory, Query, Record, Scope, to_records
from dormio.contracts.times import utcnow
from dormio.testing import ScriptedModel, WordEmbedder
from dormio.text import query_terms
from dormio_onnx import OnnxEmbedder


async def await_index(store, url, model):
    """Have the scope indexed if it is large enough for that, and count its vectors."""
    await store.nearest([Scope(SCOPE)], np.ones(384), model, Query(), 1)
    while True:
        [(size, graph)] = await ask(url, "SELECT size, graph FROM dormio.vector_sets")
        if graph or size <= dormio_postgres.Settings().exact_up_to:
            return size
        await asyncio.sleep(1)


class StoreBench(Bench):
    def __init__(self, arguments, folder, url):
        super().__init__(Corpus(arguments.histories), folder, arguments.rounds)
        self.histories, self.against, self.visits = arguments.histories, arguments.against, arguments.visits
        self.url = url

    async def database(self, name):
        if not await ask(self.url, "SELECT FROM pg_database WHERE datname = $1", name):
            await ask(self.url, f"CREATE DATABASE {name}")
        return with_database(self.url, name)

    async def tenants(self, size):
        """Each side fills a database of its own, in its own format, and runs in an environment of its own."""
        sides = {"bench_tenants": sys.executable} | ({"bench_tenants_other": self.against} if self.against else {})
        rates = []
        for name, python in sides.items():
            print(python, flush=True)
            arguments = [self.histories, await self.database(name), str(size), str(self.visits)]
            command = [python, "-E", "-m", "tests.bench.replicas", *arguments]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            print(printed, end="", flush=True)
            rates.append(float(re.search(r"turns, ([\d.]+)/s", printed)[1]))
        if self.against:
            print(f"{rates[0] / rates[1]:.1f} times as many turns a second")

    async def small(self, size):
        await replicas.fill(crowded_url := await self.database("bench_tenants"), size, self.corpus)
        scope = replicas.scope_of(size)
        items = await self.corpus.items(replicas.TENANT_RECORDS, seed=1)
        with Postgres() as empty:
            async with open_store(crowded_url) as crowded, open_store(empty.url) as alone:
                for store in (crowded, alone):
                    await store.erase(scope)
                    await write(store, scope, items)
                pair = [lambda query, store=store: self.search(store, scope, query) for store in (crowded, alone)]
                await self.race(f"search among {size:,} tenants", pair[0], "alone", pair[1])
            for title, config in (("recall", {}), ("recall, uncached", {"plugins": {"hybrid": {"cache_mb": 0}}})):
                crowded, alone = (
                    Memory.open(u, embedder=WordEmbedder(), config=config) for u in (crowded_url, empty.url)
                )
                async with crowded, alone:
                    pair = [lambda query, memory=memory: memory.recall(scope, query) for memory in (crowded, alone)]
                    await self.race(title, pair[0], "alone", pair[1])

    async def search(self, store, scope, query):
        [vector] = await WordEmbedder().embed([query])
        assert await store.nearest([scope], vector, MODEL, Query(), 30)
        await store.matching([scope], dict.fromkeys(query_terms(query), 1), Query(), 30)

    async def turn(self, size):
        """The peer keeps facts and episodes in different tables and reads them very differently, so both are timed."""
        for as_facts in (True, False):
            await self.race_turns(size, as_facts)

    async def race_turns(self, size, as_facts):
        url, messages = await self.database(f"bench_turn_{time.time_ns()}"), self.corpus.messages(size)
        agent = Agent(ScriptedModel(peers.REPLY), store=url, embedder=WordEmbedder())
        async with agent, peers.symfonic_on_postgres(url, messages, as_facts) as theirs:
            if as_facts:
                facts = [Record(id=message["id"], text=message["content"]) for message in messages]
                for start in range(0, size, 500):
                    await agent.memory.commit(SCOPE, Changes(add=facts[start : start + 500]))
            else:
                await agent.memory.add_messages(SCOPE, messages)
            await agent.memory.flush()
            await ask(url, "VACUUM ANALYZE")
            title = f"a turn at {size:,} {'facts' if as_facts else 'messages'}"
            await self.race(title, partial(whole_turn, agent), "symfonic-core", theirs)

    async def calls(self, size):
        """What each kind of call costs in one scope, on each store."""
        scope, locations = Scope(SCOPE), (self.folder / f"calls-{size}.db", await self.database(f"bench_calls_{size}"))
        async with open_store(locations[0]) as sqlite, open_store(locations[1]) as postgres:
            for store in (sqlite, postgres):
                if not await store.scopes():
                    await write(store, scope, await self.corpus.items(size))
            await await_index(postgres, locations[1], MODEL)
            times = {}
            for query in random.Random(1).choices(self.corpus.queries, k=self.rounds):
                [item] = await self.corpus.items(1, seed=time.time_ns())
                [vector] = await WordEmbedder().embed([query])
                for side, store in enumerate((sqlite, postgres)):
                    for name, call in store_calls(store, scope, query, vector, item).items():
                        times.setdefault(name, ([], []))[side].append(await milliseconds(call()))
            print(f"one call at {size:,} records, ms   SQLite  Postgres   load {os.getloadavg()[0]:.1f}")
            for name, sides in times.items():
                print(f"  {name:28} {median(sides[0]):7.2f} {median(sides[1]):9.2f}", flush=True)
            erasing = [await milliseconds(store.erase(Scope("user:another"))) for store in (sqlite, postgres)]
            megabytes = locations[0].stat().st_size / 2**20
            print(f"  {'erase another scope':28} {erasing[0]:7.0f} {erasing[1]:9.0f}   the file: {megabytes:.0f} MB")

    async def hnsw(self, size):
        """How much of the exact top 10 the index keeps, on the default embedder's vectors of real text."""
        embedder, scope = OnnxEmbedder(), Scope(SCOPE)
        histories = [json.loads(file.read_text(encoding="utf-8")) for file in sorted(self.histories.glob("*.json"))]
        messages = [message["content"] for history in histories for message in history["messages"]]
        shuffled = [message["content"] for message in self.corpus.messages(size)]
        texts = list(dict.fromkeys(self.corpus.sentences + messages + shuffled))[:size]
        questions = [question["question"] for history in histories for question in history["questions"]][::5]
        url = await self.database("bench_hnsw")
        async with open_store(url) as store:
            [head] = await store.heads([scope])
            if missing := texts[head.revision :]:
                records = to_records([{"role": "user", "content": text} for text in missing], None, utcnow())
                await write(store, scope, await indexed(records, embedder), embedder.name)
            vectors = await await_index(store, url, embedder.name)
        async with open_store(url) as store:
            stored = await store.vectors(scope, [r.id for r in await store.find([scope], Query())], embedder.name)
            places = [(id, passage) for id, rows in stored.items() for passage in range(len(rows))]
            matrix, kept, times = np.concatenate(list(stored.values())), [], []
            for vector in await embedder.embed(questions, query=True):
                start = time.perf_counter()
                found = await store.nearest([scope], vector, embedder.name, Query(), 10)
                times.append(1000 * (time.perf_counter() - start))
                exact = {places[row] for row in np.argsort(matrix @ vector)[-10:]}
                kept.append(len(exact & {(match.id, match.passage) for match in found}) / 10)
        assert vectors > dormio_postgres.Settings().exact_up_to, "the scope is too small to be given an index"
        print(f"HNSW at {vectors:,}: {mean(kept):.1%} of the exact top 10, {len(kept)} queries, {median(times):.1f} ms")

    async def parity(self, size):
        """Evidence among the first 10 hits, on each store, with the default embedder."""
        embedder = Remembering(OnnxEmbedder())
        url = await self.database(f"bench_parity_{time.time_ns()}")
        sides = [Memory.open(store, embedder=embedder) for store in (self.folder / f"{time.time_ns()}.db", url)]
        shares, alike = [], []
        async with sides[0], sides[1]:
            for file in sorted(self.histories.glob("*.json"))[:size]:
                history, scope = json.loads(file.read_text(encoding="utf-8")), Scope.of(history=file.stem)
                for memory in sides:
                    await memory.add_messages(scope, history["messages"])
                    await memory.flush()
                for asked in history["questions"]:
                    found = [[hit.record.message_id for hit in await m.recall(scope, asked["question"])] for m in sides]
                    shares.append([mean(id in ids for id in asked["evidence"]) for ids in found])
                    alike.append(found[0] == found[1])
        sqlite, postgres = np.mean(shares, axis=0)
        print(f"{len(alike)} questions: SQLite {sqlite:.4f}, Postgres {postgres:.4f}, the same hits for {sum(alike)}")


class Remembering:
    """Embeds each text once, for both stores."""

    def __init__(self, embedder):
        self.name, self.embedder, self.known = embedder.name, embedder, {}

    async def embed(self, texts, *, query=False):
        if new := [text for text in texts if (text, query) not in self.known]:
            rows = await self.embedder.embed(new, query=query)
            self.known.update(((text, query), row) for text, row in zip(new, rows, strict=True))
        return np.array([self.known[text, query] for text in texts])


def store_calls(store, scope, query, vector, item):
    record, *index = item
    scopes, terms = [scope], dict.fromkeys(query_terms(query), 1)
    return {
        "heads": lambda: store.heads(scopes),
        "find by key": lambda: store.find(scopes, Query(keys=("home_city", "job"))),
        "find a conversation's last 20": lambda: store.find(
            scopes, Query(conversation="7", order="-position", limit=20)
        ),
        "matching, 30 best": lambda: store.matching(scopes, terms, Query(), 30),
        "nearest, 30 best": lambda: store.nearest(scopes, vector, MODEL, Query(), 30),
        "apply and attach one record": lambda: write(store, scope, [(record.replace(id=uuid.uuid4().hex), *index)]),
        "put state": lambda: store.state.put(scope, "bench", "key", query),
    }


SIZES = {
    "calls": [10_000, 100_000],
    "turn": [10_000],
    "hnsw": [20_000],
    "parity": [10],
    "small": [1000],
    "tenants": [1000],
}


async def main():
    parser = command_line(__doc__, SIZES)
    parser.add_argument("--url", help="a Postgres server on which databases may be created")
    parser.add_argument("--against", help="the Python of an environment with another release, to run `tenants` in too")
    parser.add_argument("--visits", type=int, default=12, help="to how many tenants each conversation goes")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = arguments.url or stack.enter_context(Postgres(shared_buffers="1GB", max_wal_size="4GB")).url
        await StoreBench(arguments, folder, url).run(arguments, SIZES)


if __name__ == "__main__":
    asyncio.run(main())
