"""Recall with and without sleep: python -m tests.bench.sleep_recall HISTORIES

HISTORIES is a folder in the format that recall.py reads. Each question goes to two copies of one store in turn, of
which one has slept, so the ratio of their processor times holds on a busy machine.
"""

import asyncio
import json
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

from tests.bench.recall import stands_in

from dormio import Memory

SCOPE = "user:bench"


async def score(memory, question, messages):
    """The shares of the evidence in the top 10 and in the context, and the processor time of both calls."""
    start = time.process_time()
    found = {hit.record.message_id for hit in await memory.recall(SCOPE, question["question"])}
    block = await memory.context(SCOPE, question["question"])
    seconds, evidence = time.process_time() - start, question["evidence"]
    return mean(id in found for id in evidence), mean(stands_in(block, messages[id]) for id in evidence), seconds


async def compare(history, folder):
    """For each question, its kind and its scores without and with sleep."""
    messages = {message["id"]: message for message in history["messages"]}
    async with Memory.open(f"{folder}/awake.db") as memory:
        await memory.add_messages(SCOPE, history["messages"])
        await memory.embed_missing(SCOPE)
    shutil.copy(f"{folder}/awake.db", f"{folder}/slept.db")
    async with Memory.open(f"{folder}/awake.db") as awake, Memory.open(f"{folder}/slept.db") as slept:
        await slept.sleep(SCOPE)
        for memory in (awake, slept):
            await memory.recall(SCOPE, "a query that loads the index")
        return [
            (question["kind"], [await score(memory, question, messages) for memory in (awake, slept)])
            for question in history["questions"]
        ]


async def main(histories):
    groups = defaultdict(list)
    for path in sorted(histories.glob("*.json")):
        with tempfile.TemporaryDirectory() as folder:
            for kind, sides in await compare(json.loads(path.read_bytes()), folder):
                for group in ("all", kind, f"{kind} in {path.stem}"):
                    groups[group].append(sides)
    for group, pairs in sorted(groups.items()):
        awake, slept = ([mean(column) for column in zip(*side, strict=True)] for side in zip(*pairs, strict=True))
        print(
            f"{group:28}{len(pairs):4}  top 10: {awake[0]:.3f} -> {slept[0]:.3f}  "
            f"1,000 tokens: {awake[1]:.3f} -> {slept[1]:.3f}  time: x{slept[2] / awake[2]:.2f}"
        )
    print(f"load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
