"""A process that writes numbered messages until it is killed, and notes each one that the store acknowledged."""

import asyncio
from itertools import count

from dormio import Memory, StoreError
from dormio.testing import WordEmbedder

SCOPE = "org:acme/user:ana"


def acknowledged(log):
    return log.read_text().split() if log.exists() else []


async def write(store, log):
    """It goes on from the first unacknowledged message, which the store may hold already."""
    while True:
        try:
            async with Memory.open(store, embedder=WordEmbedder(16)) as memory:
                for number in count(len(acknowledged(log))):
                    name = f"{log.name}n{number}"
                    await memory.add_messages(SCOPE, [{"id": name, "role": "user", "content": f"parcel {name}"}])
                    with log.open("a") as file:
                        file.write(f"{name}\n")
        except StoreError:
            await asyncio.sleep(0.05)


def main(store, log):
    asyncio.run(write(store, log))
