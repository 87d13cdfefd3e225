"""The other systems that speed.py and stores.py time, loaded with the same messages and the same embedder."""

import os
import uuid
from contextlib import asynccontextmanager

from dormio.testing import ScriptedModel, WordEmbedder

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


def one_node_graph():
    """The least that LangGraph can do with a message: it asks the model, and keeps nothing."""
    from langgraph.graph import START, MessagesState, StateGraph

    model = ScriptedModel(REPLY)

    async def answer(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
    return lambda text: graph.ainvoke({"messages": [("user", text)]})


class SymfonicEmbedder:
    async def embed(self, text):
        return embed_now([text])[0]

    async def embed_batch(self, texts):
        return embed_now(texts)


def symfonic_scope():
    from symfonic.agent import FrameworkTenantScope

    return FrameworkTenantScope(tenant_id="bench")


async def add_episodes(vectors, messages):
    texts = [message["content"] for message in messages]
    details = [{"layer": "episodic", "importance": 5.0, "created_at": message["timestamp"]} for message in messages]
    await vectors.add(symfonic_scope(), [str(uuid.uuid4()) for _ in texts], embed_now(texts), details, texts)


def symfonic_turn(graph, vectors):
    """A turn of symfonic-core with its own scripted model, and the work behind the reply."""
    from symfonic.agent import FrameworkConfig, SymfonicAgent
    from symfonic.core.testing import MockModelProvider

    scope = symfonic_scope()
    agent = SymfonicAgent(
        MockModelProvider(REPLY),
        config=FrameworkConfig(enable_hms_prompt=True),
        graph_backend=graph,
        vector_backend=vectors,
        embedding_provider=SymfonicEmbedder(),
    )

    async def turn(text):
        await agent.run(text, scope=scope)
        await agent.flush_background_tasks()

    return turn


@asynccontextmanager
async def symfonic_in_memory(messages):
    from symfonic.memory.backends.in_memory import InMemoryGraphBackend, InMemoryVectorBackend

    await add_episodes(vectors := InMemoryVectorBackend(), messages)
    yield symfonic_turn(InMemoryGraphBackend(), vectors)


@asynccontextmanager
async def symfonic_on_postgres(url, messages, as_facts):
    from symfonic.memory.backends.pool import PostgresPoolManager
    from symfonic.memory.backends.postgres_graph import PostgresGraphBackend
    from symfonic.memory.backends.postgres_vector import PostgresVectorBackend
    from symfonic.memory.models.node import MemoryNode

    async with PostgresPoolManager(url) as pool:
        graph, vectors = PostgresGraphBackend(pool), PostgresVectorBackend(pool, embedding_dim=384)
        await graph.ensure_schema()
        await vectors.ensure_schema()
        if as_facts:
            texts = [message["content"] for message in messages]
            for text, vector in zip(texts, embed_now(texts), strict=True):
                node = MemoryNode(layer="semantic", tenant_id="bench", label=text, embedding=vector)
                await graph.add_node(symfonic_scope(), node)
        else:
            await add_episodes(vectors, messages)
        yield symfonic_turn(graph, vectors)
