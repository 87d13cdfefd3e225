import pytest

from dormio import Memory, PluginError
from dormio_rerank import Settings
from dormio_rerank.bert import CrossEncoder

ANA = "user:ana"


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


def test_a_model_that_cannot_predict_is_refused():
    with pytest.raises(PluginError, match="`predict`"):
        Memory.open(config={"enable": ["rerank"], "plugins": {"rerank": {"model": 3}}})


@pytest.fixture(scope="module")
def real():
    try:
        return CrossEncoder(Settings().model)
    except Exception as error:
        pytest.skip(f"the cross-encoder cannot be downloaded: {type(error).__name__}")


def test_the_real_cross_encoder_gives_the_scores_on_its_model_card(real):
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    scores = real.predict([("How many people live in Berlin?", text) for text in texts])
    assert scores == pytest.approx([8.607, -4.320], abs=0.02)


async def test_the_default_model_prefers_the_text_that_answers(parts, real):
    hits = await recalled(parts, "Where is the kayak?", weight=1)
    assert "shed" in hits[0].record.text
    assert hits[0].why[-1].signal == "rerank"


async def test_a_model_that_cannot_be_loaded_is_not_tried_on_every_recall(parts, monkeypatch):
    tries = []

    def unreachable(name):
        tries.append(name)
        raise TimeoutError

    monkeypatch.setattr("dormio_rerank.bert.CrossEncoder", unreachable)
    config = {"enable": ["rerank"], "plugins": {"rerank": {"model": "absent"}}}
    async with Memory.open(**parts, config=config) as memory:
        await memory.remember(ANA, "The kayak is red")
        await memory.remember(ANA, "Sold a kayak paddle to Bo")
        for _ in range(3):
            assert len(await memory.recall(ANA, "kayak")) == 2
    assert tries == ["absent"]
