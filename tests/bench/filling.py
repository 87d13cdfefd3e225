"""Messages for the benchmarks, and a quick way into a store. Any release can run this, as replicas.py needs."""

import json
import random
from datetime import UTC, datetime, timedelta

import numpy as np

import dormio_sqlite
from dormio import Batch, to_records
from dormio.testing import WordEmbedder
from dormio.text import passages_of, sentences

MODEL = WordEmbedder().name


class Corpus:
    def __init__(self, path):
        history = json.loads(min(path.glob("*.json")).read_text(encoding="utf-8"))
        self.speakers = sorted({message["name"] for message in history["messages"]})
        self.queries = [question["question"] for question in history["questions"]]
        histories = [json.loads(file.read_text(encoding="utf-8")) for file in sorted(path.glob("*.json"))]
        texts = [message["content"] for history in histories for message in history["messages"]]
        self.sentences = [text[start:end] for text in texts for start, end in sentences(text)]

    def messages(self, count, seed=0):
        """Conversations of 20 messages, spread over two years."""
        chance, start = random.Random(seed), datetime(2022, 1, 1, tzinfo=UTC)
        return [
            {
                "id": str(index),
                "role": "user",
                "name": self.speakers[index % len(self.speakers)],
                "content": " ".join(chance.choices(self.sentences, k=3)),
                "conversation": str(index // 20),
                "timestamp": (start + timedelta(days=730 * (index // 20 * 20) / count, seconds=index % 20)).isoformat(),
            }
            for index in range(count)
        ]

    async def items(self, count, seed=0):
        return await indexed(to_records(self.messages(count, seed), None, datetime.now(UTC)), WordEmbedder())


def open_store(location):
    if str(location).startswith("postgresql://"):
        import dormio_postgres

        return dormio_postgres.Postgres(dormio_postgres.Settings()).open(location)
    return dormio_sqlite.SQLite(dormio_sqlite.Settings()).open(location)


async def indexed(records, embedder):
    """Each record with its passages and unit vectors."""
    passages = [passages_of(record) for record in records]
    rows = await embedder.embed([passage.text for group in passages for passage in group])
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return list(zip(records, passages, np.split(rows, np.cumsum([*map(len, passages)])[:-1]), strict=True))


async def write(store, scope, items, model=MODEL):
    for start in range(0, len(items), 500):
        records, passages, vectors = zip(*items[start : start + 500], strict=True)
        stored = await store.apply(scope, Batch(put=list(zip(records, passages, strict=True))))
        await store.attach(scope, model, list(zip(stored, vectors, strict=True)))
