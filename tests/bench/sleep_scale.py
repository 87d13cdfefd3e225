"""How the cost of sleep grows: python -m tests.bench.sleep_scale [RECORDS ...]

Each size gets a store of its own with synthetic records, four messages to each fact, spread over a year. Processor time
is given beside wall time because it holds better on a busy machine. There is no embedder: sleep needs none.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta

from dormio import Changes, Memory, Record

SCOPE = "user:bench"
SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]


def records(count, dice, end, days):
    def word():
        return "".join(random.Random(int(dice.paretovariate(0.25)) % 20_000).choices(SYLLABLES, k=3))

    for n in range(count):
        at = end - timedelta(days=days * (1 - n // 25 * 25 / count)) + timedelta(seconds=n % 25)
        name = f" with {word().title()}x" if n % 7 == 0 else ""
        text = " ".join(word() for _ in range(5 if n % 5 == 4 else 12)) + name
        shared = {"text": text, "at": at, "conversation": f"{at:%F %H:%M}"}
        source = "assistant" if n % 2 else "user"
        yield Record(**shared) if n % 5 == 4 else Record(**shared, layer="episodic", kind="message", source=source)


async def timed(memory, **options):
    """Processor and wall seconds, and the longest that a write to another scope took meanwhile."""
    waits = [0.0]

    async def write():
        while True:
            await asyncio.sleep(0.5)
            start = time.perf_counter()
            await memory.remember("user:other", f"Note {len(waits)}", layer="working")
            waits.append(time.perf_counter() - start)

    writer, cpu, wall = asyncio.create_task(write()), time.process_time(), time.perf_counter()
    report = await memory.sleep(SCOPE, **options)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    writer.cancel()
    assert not any(phase.error for phase in report.phases), [phase.error for phase in report.phases]
    return report, cpu, wall, max(waits)


async def measure(size):
    dice, now = random.Random(size), datetime.now(UTC)
    with tempfile.TemporaryDirectory() as folder:
        async with Memory.open(f"{folder}/m.db", embedder="off") as memory:
            old = list(records(size, dice, now, 365))
            for start in range(0, size, 1000):
                await memory.commit(SCOPE, Changes(add=old[start : start + 1000]))
            del old
            for name in ("first sleep", "second sleep", "nap"):
                if name == "nap":
                    await memory.commit(SCOPE, Changes(add=list(records(50, dice, now, 0))))
                report, cpu, wall, wait = await timed(memory, nap=name == "nap")
                changes = sum(len(items) for phase in report.phases for items in vars(phase.changes).values())
                slowest = max(report.phases, key=lambda phase: phase.seconds).name
                print(
                    f"{size:>7,} {name:13} cpu {cpu:7.3f} s  wall {wall:7.2f} s  {changes:>7,} changes  "
                    f"longest write {wait:.2f} s  slowest {slowest}  load {os.getloadavg()[0]:.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="*", type=int, default=[1000, 10_000, 100_000])
    for size in parser.parse_args().records:
        asyncio.run(measure(size))
