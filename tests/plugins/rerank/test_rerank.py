from importlib.util import find_spec

import pytest

from dormio import ConfigError, Memory

ANA = "user:ana"
installed = find_spec("sentence_transformers") is not None


class Prefers:
    def __init__(self, word):
        self.word = word

    def predict(self, pairs):
        return [text.count(self.word) for _, text in pairs]


async def recalled(parts, query="kayak", **settings):
    async with Memory.open(**parts, config={"enable": ["rerank"], "plugins": {"rerank": settings}}) as memory:
        for text in ("Kayak, kayak, kayak", "The kayak is kept in the shed behind the house"):
            await memory.remember(ANA, text)
        return await memory.recall(ANA, query)


async def test_the_model_reorders_the_hits_and_says_so(parts):
    hits = await recalled(parts, model=Prefers("shed"), weight=1)
    assert "shed" in hits[0].record.text
    assert hits[0].score > hits[1].score
    assert (hits[0].why[-1].signal, hits[0].why[-1].score) == ("rerank", 1)


async def test_a_model_that_fails_leaves_the_order_as_it_was(parts, caplog):
    hits = await recalled(parts, model=Prefers(None))
    assert hits[0].record.text == "Kayak, kayak, kayak"
    assert "The reranker failed (TypeError)" in caplog.text


@pytest.mark.skipif(installed, reason="sentence-transformers is installed")
async def test_a_missing_package_is_named(parts):
    with pytest.raises(ConfigError, match=r"dormio\[rerank\]"):
        await recalled(parts)


@pytest.mark.skipif(not installed, reason='needs pip install "dormio[rerank]"')
async def test_the_real_cross_encoder_prefers_the_text_that_answers(parts):
    hits = await recalled(parts, "Where is the kayak?", weight=1)
    assert "shed" in hits[0].record.text
    assert hits[0].why[-1].signal == "rerank"
