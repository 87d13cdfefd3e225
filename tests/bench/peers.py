"""The other systems that speed.py times, loaded with the same messages and the same embedder."""

import os
from contextlib import asynccontextmanager

from dormio.testing import WordEmbedder

os.environ["MEM0_TELEMETRY"] = "False"
REPLY = "Noted."


def embed_now(texts):
    """The trivial embedder never waits, so its coroutine can be finished without an event loop."""
    try:
        WordEmbedder().embed(texts).send(None)
    except StopIteration as finished:
        return finished.value.tolist()


@asynccontextmanager
async def mem0_search(messages, folder):
    """mem0ai on its default vector store, Qdrant on disk. It is loaded in bulk, which `add` cannot do."""
    from langchain_core.embeddings import Embeddings
    from mem0 import Memory

    class Trivial(Embeddings):
        def embed_documents(self, texts):
            return embed_now(texts)

        def embed_query(self, text):
            return embed_now([text])[0]

    memory = Memory.from_config(
        {
            "embedder": {"provider": "langchain", "config": {"model": Trivial()}},
            "llm": {"provider": "openai", "config": {"api_key": "never-called"}},
            "vector_store": {"provider": "qdrant", "config": {"path": f"{folder}/q", "embedding_model_dims": 384}},
            "history_db_path": f"{folder}/history.db",
        }
    )
    texts = [message["content"] for message in messages]
    memory.add(texts[0], user_id="bench", infer=False)
    [[first], _] = memory.vector_store.list(filters={"user_id": "bench"})
    payloads = [first.payload | {"data": text, "text_lemmatized": text} for text in texts[1:]]
    memory.vector_store.insert(embed_now(texts[1:]), payloads, list(range(1, len(texts))))

    async def search(query):
        assert memory.search(query, filters={"user_id": "bench"}, top_k=10)["results"]

    yield search


@asynccontextmanager
async def symfonic_turn(messages):
    """symfonic-core with its in-memory back ends and its own scripted model."""
    from symfonic.agent import FrameworkConfig, FrameworkTenantScope, SymfonicAgent
    from symfonic.core.testing import MockModelProvider
    from symfonic.memory.backends.in_memory import InMemoryGraphBackend, InMemoryVectorBackend

    class Trivial:
        async def embed(self, text):
            return embed_now([text])[0]

        async def embed_batch(self, texts):
            return embed_now(texts)

    scope, vectors = FrameworkTenantScope(tenant_id="bench"), InMemoryVectorBackend()
    texts = [message["content"] for message in messages]
    details = [{"layer": "episodic", "importance": 5.0, "created_at": message["timestamp"]} for message in messages]
    await vectors.add(scope, [message["id"] for message in messages], embed_now(texts), details, texts)
    agent = SymfonicAgent(
        MockModelProvider(REPLY),
        config=FrameworkConfig(enable_hms_prompt=True),
        graph_backend=InMemoryGraphBackend(),
        vector_backend=vectors,
        embedding_provider=Trivial(),
    )

    async def turn(text):
        await agent.run(text, scope=scope)
        await agent.flush_background_tasks()

    yield turn
