import os
from pathlib import Path

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from tests.plugins.providers.fake_server import serving

from dormio import Agent, ConfigError, Memory
from dormio.testing import WordEmbedder

ANA, BOB = "user:ana", "user:bob"


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI", "GEMINI", "GOOGLE", "OLLAMA"))]:
        monkeypatch.delenv(name)
    with serving() as fake:
        yield fake


def meanings(hits):
    return {hit.record.text for hit in hits if "meaning" in {reason.signal for reason in hit.why}}


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("ollama", "OLLAMA_HOST"),
        ("openai", "OPENAI_BASE_URL"),
        ("openai", "OPENAI_API_BASE"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
async def test_a_provider_string_embeds_at_the_address_that_chat_would_use(server, provider, variable):
    Path(".env").write_text(f"{variable}={server.url}\n")
    async with Memory.open(embedder=f"{provider}:tiny") as memory:
        await memory.remember(ANA, "Has a boat")
        assert meanings(await memory.recall(ANA, "Has a boat")) == {"Has a boat"}
    assert "tiny" in str(server.bodies[0]) and "Has a boat" in str(server.bodies[0])


async def test_with_no_address_of_its_own_the_embedder_takes_that_of_the_same_providers_chat_model(server):
    config = {"model_options": {"base_url": server.url, "api_key": "the-key"}}
    async with Agent("openai:m", embedder="openai:tiny", config=config) as agent:
        await agent.memory.remember(ANA, "Has a boat")
    assert server.headers[0]["authorization"] == "Bearer the-key"


def at(server, **settings):
    return {"plugins": {"embeddings": {"options": {"base_url": server.url}, **settings}}}


async def test_long_texts_go_in_requests_that_the_provider_takes(server):
    said = "今天我们讨论了新的产品计划和下个季度的预算安排。" * 70
    async with Memory.open(embedder="openai:tiny", config=at(server)) as memory:
        each = ("".join(f"{n}之{part}：{said[:24]}" for part in range(70)) for n in range(200))  # no passage twice
        await memory.add_messages(ANA, [{"role": "assistant", "content": text} for text in each])
        assert await memory.embed_missing(ANA) == 0
        assert await memory.host("embeddings").embed([said * 10], query=True) is not None
    assert sum(len(text) for body in server.bodies for text in body["input"]) > 200 * len(said)


async def test_a_text_that_several_records_hold_is_sent_once(server):
    async with Memory.open(embedder="openai:tiny", config=at(server)) as memory:
        await memory.add_messages(ANA, [{"role": "assistant", "content": "The ferry is late", "id": n} for n in "abc"])
        assert await memory.embed_missing(ANA) == 0
    assert sum("ferry" in text for body in server.bodies for text in body["input"]) == 1


async def test_prefixes_are_sent_and_a_new_one_embeds_again(server):
    for prefixes in ({}, {"query_prefix": "search_query: ", "text_prefix": "search_document: "}):
        async with Memory.open(embedder="ollama:nomic", config=at(server, **prefixes)) as memory:
            await memory.remember(ANA, "Has a boat")
            await memory.recall(ANA, "sails")
    sent = [text for body in server.bodies for text in body["input"] if text.endswith(("Has a boat", "sails"))]
    assert sent == ["Has a boat", "sails", "search_document: Has a boat", "search_query: sails"]


async def test_a_text_that_the_embedder_refuses_holds_up_no_other_record_or_tenant(store, caplog):
    class Picky(WordEmbedder):
        async def embed(self, texts, *, query=False):
            if any("quokka" in text for text in texts):
                raise ValueError(f"400: {texts}")
            return await super().embed(texts, query=query)

    notes = [f"Note {n}" for n in range(9)]
    async with Memory.open(store, embedder=Picky()) as memory:
        await memory.add_messages(ANA, [{"role": "user", "content": text} for text in ("A quokka", *notes, "quokka")])
        for _ in range(6):
            assert [hit.record.text for hit in await memory.recall(ANA, "quokka") if "quokka" in hit.record.text]
        await memory.remember(BOB, "Keeps bees")
        assert meanings(await memory.recall(BOB, "bees")) == {"Keeps bees"}
        assert await memory.embed_missing(ANA) == 0
        host = memory.host("embeddings")
        assert [r.text for r in await host.store.unembedded(ANA, host.embedder, 0, 99)] == ["A quokka", "quokka"]
    assert "refused 2 records" in caplog.text and "quokka" not in caplog.text


async def test_changing_the_langchain_object_never_mixes_two_models_vectors():
    for size in (16, 32):
        async with Memory.open(embedder=DeterministicFakeEmbedding(size=size)) as memory:
            await memory.remember(ANA, f"Size {size}")
            hits = await memory.recall(ANA, "Size 16")
    assert [hit.record.text for hit in hits] == ["Size 16", "Size 32"]
    assert "meaning" in {reason.signal for reason in hits[0].why}


@pytest.mark.parametrize(("setting", "message"), [("openai:x", "set OPENAI_API_KEY"), ("ollama", "ollama:MODEL")])
async def test_what_is_missing_is_named(monkeypatch, setting, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(ConfigError, match=message):
        async with Memory.open(embedder=setting):
            pass
