"""Three workers, one killed midway: python -m tests.bench.sleep_workers [SCOPES]

It starts a throwaway Postgres. Each scope holds facts that sleep must merge, link, fade and summarise, and must end
up exactly as a control scope that slept once, with no more writes than that took.
"""

import asyncio
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

from tests.postgres_server import QUICK, Postgres

from dormio import Changes, Memory, Query, Record
from dormio_scheduler import failed_jobs

FACTS = ["Likes green tea", "The user likes green tea", "Owns a canoe", "Plays chess", "Is allergic to nuts"]


async def outcome(memory, scope):
    records = await memory.find(scope, Query(history=True, hidden=True))
    [head] = await memory.host("scheduler").store.heads([scope])
    return [(r.text, r.importance, r.archived) for r in records], len(await memory.edges(scope)), head.revision


async def main(url, count):
    scopes, at = [f"user:{n}" for n in range(count)], datetime.now(UTC) - timedelta(days=40)
    async with Memory.open(url, embedder="off") as memory:
        for scope in ["user:control", *scopes]:
            await memory.commit(scope, Changes(add=[Record(text=text, at=at) for text in FACTS]))
        await memory.sleep("user:control")
        await memory.flush()
        command = [sys.executable, "-m", "dormio", "worker", "--once", "--store", url]
        start = time.perf_counter()
        workers = [subprocess.Popen(command, env=os.environ | {"DORMIO_EMBEDDER": "off"}) for _ in range(3)]
        try:
            while (slept := len(await memory.host("scheduler").state.scan(None, prefix="slept")) - 1) < count // 2:
                assert all(worker.poll() is None for worker in workers), "a worker ended early"
                await asyncio.sleep(0.5)
            assert slept < count, "the workers finished before one could be killed"
            workers[0].kill()
            print(f"killed one worker after {slept} scopes")
            for worker in workers:
                await asyncio.to_thread(worker.wait)
        finally:
            for worker in workers:
                worker.kill()
        seconds, control = time.perf_counter() - start, await outcome(memory, "user:control")
        right = sum([await outcome(memory, scope) == control for scope in scopes])
        failed, load = len(await failed_jobs(memory)), os.getloadavg()[0]
        print(f"{right} of {count} scopes changed exactly once, {failed} failed jobs, {seconds:.0f} s, load {load:.0f}")


if __name__ == "__main__":
    with Postgres(**QUICK) as server:
        asyncio.run(main(server.url, int(sys.argv[1]) if sys.argv[1:] else 500))
