"""The entities that sleep makes of conversations, to be read: python -m tests.bench.sleep_entities FILE ...

Each file is in the shape of the recall benchmark's, and may be gzipped.
"""

import asyncio
import gzip
import json
import sys
import tempfile
from collections import Counter

from dormio import Memory, Query
from dormio.testing import WordEmbedder

SCOPE = "user:bench"


async def main(paths):
    for path in paths:
        with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
            messages = json.load(file)["messages"]
        with tempfile.TemporaryDirectory() as folder:
            async with Memory.open(f"{folder}/memory.db", embedder=WordEmbedder()) as memory:
                await memory.add_messages(SCOPE, messages)
                await memory.sleep(SCOPE, phases=["entity_links"])
                entities, edges = await memory.find(SCOPE, Query(kinds=("entity",))), await memory.edges(SCOPE)
        print(f"{path}: {len(entities)} entities")
        for entity in entities:
            links = Counter(edge.relation for edge in edges if edge.target == entity.id)
            print(f"  {entity.text}: {', '.join(f'{count} {relation}' for relation, count in links.items())}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
