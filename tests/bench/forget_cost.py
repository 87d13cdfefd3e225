"""What a forget and an erase cost as a SQLite store grows twentyfold: python -m tests.bench.forget_cost [RECORDS]"""

import asyncio
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from dormio import Changes, Memory, Record

ANA = "user:ana"
GROWTH = 20
REPEATS = 15
WORDS = [f"{first}{last}" for first in ("bar", "cor", "dul", "fen", "gam") for last in range(400)]


def chatter(chance, count):
    """Turns of a question and a reply; one in ten has a tool's result too."""
    for number in range(count):
        source = "tool" if number % 20 == 19 else ("user", "assistant")[number % 2]
        yield Record(
            text=" ".join(chance.choices(WORDS, k=20)),
            layer="episodic",
            kind="message",
            source=source,
            conversation=f"c{number // 20}",
            searchable=source != "tool",
        )


async def timed(work):
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def grow(memory, scopes, count):
    chance = random.Random(count)
    for number in range(count // 500):
        await memory.commit(scopes[number % len(scopes)], Changes(add=list(chatter(chance, 500))))


async def once(memory, number):
    town = f"Zor{chr(97 + number)}vath"
    said = [f"I live in {town}.", "Noted.", "Where is home?", f"You're in {town}."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    await memory.add_messages("user:guest", messages)
    added = (await memory.add_messages(ANA, messages, conversation=town)).added
    fact = next(record for record in added if record.kind == "fact")
    return await timed(memory.forget(ANA, fact.id)), await timed(memory.erase("user:guest"))


async def main(records):
    for name, scopes in {"other tenants": [f"user:{n}" for n in range(50)], "the same scope": [ANA]}.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, "small.db"), Path(folder, "large.db")]
            async with Memory.open(paths[0], embedder="off") as small, Memory.open(paths[1], embedder="off") as large:
                await grow(small, scopes, records)
                await grow(large, scopes, GROWTH * records)
                runs = [(*await once(small, n), *await once(large, n)) for n in range(REPEATS)]
            times = [median(column) * 1000 for column in zip(*runs, strict=True)]
            print(f"{records:,} and {GROWTH * records:,} records of {name} ({paths[1].stat().st_size / 1e6:.0f} MB)")
            for index, what in enumerate(("forget", "erase a small scope")):
                few, many = times[index], times[index + 2]
                print(f"  {what}: {few:.0f} ms and {many:.0f} ms, ratio {many / few:.2f}")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 5000))
