"""Fifty conversations at once on two replica processes, each turn with a tenant picked at random.

stores.py runs this in the environment of each release that it compares, so it uses only what all of them have.
"""

import asyncio
import multiprocessing
import os
import random
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tests.bench.filling import Corpus, open_store, write
from tests.postgres_server import ask

from dormio import Agent, DormioError, Scope
from dormio.testing import ScriptedModel, WordEmbedder

TENANT_RECORDS = 500
REPLICAS = 2
CONVERSATIONS = 50
TURNS_PER_TENANT = 4
"""A conversation stays for this many turns and then moves on; the first of them meets a cold cache."""


def scope_of(tenant):
    return Scope.of(org=tenant, user="ana")


def mark(tenant):
    return f"[tenant-{tenant}]"


def marks_in(request):
    """The scripted reply: every tenant's mark that the prompt holds."""
    return " ".join(sorted(set(re.findall(r"tenant-(\d+)", "".join(message.text for message in request))))) or "none"


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


async def fill(url, tenants, corpus):
    """Each record's text ends in its tenant's mark, so that a leak would show in a prompt."""
    async with open_store(url) as store:
        present = set(await store.scopes())
        if not (missing := [number for number in range(tenants) if scope_of(number) not in present]):
            return
        pool, start = await corpus.items(10 * TENANT_RECORDS), time.perf_counter()
        for number in missing:
            own = pool[number % 10 * TENANT_RECORDS :][:TENANT_RECORDS]
            marked = [(record.replace(text=f"{record.text} {mark(number)}"), *index) for record, *index in own]
            await write(store, scope_of(number), marked)
    rate = len(missing) * TENANT_RECORDS / (time.perf_counter() - start)
    [(size,)] = await ask(url, "SELECT pg_database_size(current_database())")
    print(f"loaded {len(missing):,} tenants at {rate:,.0f} records/s; {size / 2**20:,.0f} MB", flush=True)


async def serve(url, tenants, queries, visits, conversation, seed):
    model, chance = ScriptedModel(marks_in), random.Random(seed)
    times, memory, errors, leaks, recalled = [], [], [], 0, 0

    async def converse(agent):
        nonlocal leaks, recalled
        for tenant in chance.choices(range(tenants), k=visits):
            for query in chance.choices(queries, k=TURNS_PER_TENANT):
                start = time.perf_counter()
                try:
                    reply = await agent.run(query, scope=scope_of(tenant), conversation=conversation)
                except DormioError as error:
                    errors.append(str(error))
                    continue
                times.append(1000 * (time.perf_counter() - start))
                memory.append(resident_mb())
                leaks += reply.text not in (str(tenant), "none")
                recalled += reply.text == str(tenant)
                model.requests.clear()
                model.offered.clear()

    async with Agent(model, store=url, embedder=WordEmbedder()) as agent:
        start = time.time()
        await asyncio.gather(*(converse(agent) for _ in range(CONVERSATIONS // REPLICAS)))
        await agent.memory.flush()
    return start, time.time(), times, memory, errors, leaks, recalled


def replica(*arguments):
    return asyncio.run(serve(*arguments))


async def run(url, tenants, queries, visits):
    loop, work = asyncio.get_running_loop(), (url, tenants, queries, visits, f"shared-id-{time.time_ns()}")
    with ProcessPoolExecutor(REPLICAS, multiprocessing.get_context("spawn")) as processes:
        jobs = [loop.run_in_executor(processes, replica, *work, n) for n in range(REPLICAS)]
        starts, ends, times, memory, errors, leaks, recalled = zip(*await asyncio.gather(*jobs), strict=True)
    times, errors = np.concatenate(times), [error for own in errors for error in own]
    p50, p95 = np.percentile(times, [50, 95])
    print(
        f"{tenants:,} tenants: {len(times):,} turns, "
        f"{len(times) / (max(ends) - min(starts)):.1f}/s, p50 {p50:.0f} ms, p95 {p95:.0f} ms, {len(errors)} errors, "
        f"{sum(leaks)} leaks, {sum(recalled):,} prompts with the tenant's own memory, load {os.getloadavg()[0]:.1f}"
    )
    for own in memory:
        print("  resident MB after each fifth of the turns:", *(f"{part[-1]:.0f}" for part in np.array_split(own, 5)))
    for error in sorted(set(errors)):
        print(f"  {error}")


async def main(histories, url, tenants, visits):
    corpus = Corpus(Path(histories))
    await fill(url, int(tenants), corpus)
    await run(url, int(tenants), corpus.queries, int(visits))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
