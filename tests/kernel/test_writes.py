import asyncio
from datetime import date

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from dormio import Agent, Changes, DormioError, InputError, Memory, ModelError, PluginError, Query
from dormio.testing import ScriptedModel, WordEmbedder, plugin

ANA = "user:ana"
MESSAGES = Query(kinds=("message",))


def said(content, **fields):
    return {"role": "user", "content": content, **fields}


class Flaky(WordEmbedder):
    down = True

    async def embed(self, texts, *, query=False):
        if self.down:
            raise ConnectionError(texts[0])
        return await super().embed(texts)


async def embedded(memory, record):
    host = memory.host("sqlite")
    return bool(await host.store.vectors(ANA, [record.id], host.embedder))


async def test_the_same_message_on_two_days_is_two_episodes_and_adding_them_again_adds_nothing(memory):
    messages = [said("Morning!", timestamp=f"2024-03-0{day}T09:00:00Z") for day in (1, 2, 2)]
    assert len((await memory.add_messages(ANA, messages)).added) == 3
    again = await memory.add_messages(ANA, messages)
    assert (len(again.added), len(again.known)) == (0, 3)


async def test_a_hit_names_its_message_speaker_and_time(memory):
    await memory.add_messages(ANA, [said([{"type": "text", "text": "Bees!"}], id=7, name="Ana", timestamp=1709283600)])
    [hit] = await memory.recall(ANA, "bees")
    assert (hit.record.message_id, hit.record.speaker, hit.record.at.isoformat()[:16]) == (
        "7",
        "Ana",
        "2024-03-01T09:00",
    )


@pytest.mark.parametrize(
    "bad", [{"content": "x"}, said(5), "x", said("x", timestamp="soon"), said("x", tool_calls=[1])]
)
async def test_a_bad_message_is_named_and_nothing_is_half_stored(memory, bad):
    with pytest.raises(InputError, match="message 1"):
        await memory.add_messages(ANA, [said("fine"), bad])
    assert await memory.find(ANA) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("nul \0 byte", "byte"),
        ("lone \ud800 half", "half \ud800"),
        ("bees 🐝", "bees"),
        ("אני גר בחיפה", "בחיפה"),
        ("我对花生过敏", "花生"),
        ("Café Luna", "cafe"),
        ("quoted words", '"quoted* NEAR( --'),
    ],
)
async def test_any_text_can_be_stored_and_found_by_keyword(store, text, query):
    async with Memory.open(store, embedder="off") as memory:
        await memory.remember(ANA, text, label=text, metadata={text: text})
        [hit] = await memory.recall(ANA, query)
        assert hit.record.text == text.replace("\ud800", "\ufffd")


async def test_an_embedder_that_is_down_loses_no_write_and_says_so_once(store, caplog):
    async with Memory.open(store, embedder=(embedder := Flaky())) as memory:
        record = await memory.remember(ANA, "Keeps bees")
        assert [hit.record.id for hit in await memory.recall(ANA, "bees")] == [record.id]
        with pytest.raises(ModelError):
            await memory.embed_missing(ANA)
    assert caplog.text.count("by keyword") == 1
    assert "bees" not in caplog.text
    embedder.down = False
    async with Memory.open(store, embedder=embedder) as memory:
        assert not await embedded(memory, record)
        await memory.recall(ANA, "bees")
        assert await embedded(memory, record)


async def test_another_embedder_re_embeds(store):
    async with Memory.open(store, embedder=WordEmbedder(16)) as memory:
        record = await memory.remember(ANA, "Keeps bees")
    async with Memory.open(store, embedder=WordEmbedder(64)) as memory:
        assert [hit.record.id for hit in await memory.recall(ANA, "bees")] == [record.id]
        assert await embedded(memory, record)


async def test_a_broken_extractor_is_reported_and_the_messages_are_kept(parts):
    class Broken:
        name = "broken"

        async def extract(self, exchange):
            raise KeyError(exchange.messages[0].text)

    async with Memory.open(**parts, plugins=[plugin(extractors=[Broken()])]) as memory:
        result = await memory.add_messages(ANA, [said("Bees!")])
    assert (len(result.added), result.refused) == (1, ['extractor "broken" failed: KeyError'])


def test_one_agent_works_in_two_event_loops(parts):
    agent = Agent(ScriptedModel("Hello."), **parts)

    async def talk():
        async with agent:
            await asyncio.gather(*(agent.run("Hi", scope=ANA) for _ in range(2)))
            return len(await agent.memory.find(ANA, MESSAGES))

    assert [asyncio.run(talk()), asyncio.run(talk())] == [4, 8]


async def test_a_memory_that_is_not_open_says_so():
    with pytest.raises(DormioError, match="async with"):
        await Memory.open().remember(ANA, "Keeps bees")


async def test_many_messages_are_embedded_once_and_while_they_are_written(store):
    asked, began = [], asyncio.Event()

    class Counting(WordEmbedder):
        async def embed(self, texts, *, query=False):
            asked.extend(texts)
            began.set()
            return await super().embed(texts)

    class Waits:
        name = "waits"

        async def extract(self, exchange):
            await asyncio.wait_for(began.wait(), 60)
            return Changes()

    texts = [f"Parcel {number} has come" for number in range(600)]
    messages = [{"role": "assistant", "content": text, "id": text} for text in texts]
    async with Memory.open(store, embedder=Counting(), plugins=[plugin("waits", extractors=[Waits()])]) as memory:
        assert not (await memory.add_messages(ANA, messages)).refused
        await memory.add_messages(ANA, messages)
        assert await memory.embed_missing(ANA) == 0
        assert sorted(asked) == sorted(texts)


async def test_langchain_messages_are_stored_like_dicts(memory):
    call = {"id": "c1", "name": "stock", "args": {"item": "jam"}}
    said = [HumanMessage("Any jam?", id="m1"), AIMessage("", tool_calls=[call]), ToolMessage("3", tool_call_id="c1")]
    asked, calling, result = (await memory.add_messages("user:ana", said)).added
    assert (asked.source, asked.message_id, calling.metadata["tool_calls"]) == ("user", "m1", [call])
    assert (result.source, result.metadata["tool_call_id"], result.metadata["status"]) == ("tool", "c1", "ok")


async def test_common_slips_are_named(memory):
    with pytest.raises(InputError, match="go in metadata"):
        await memory.remember("user:ana", "Likes jam", tags=["food"])
    with pytest.raises(InputError, match="are a Query"):
        await memory.recall("user:ana", "jam", where={"label": "FOOD"})
    with pytest.raises(PluginError, match="enable"):
        Memory.open(plugins=["budgets"])
    assert (await memory.remember("user:ana", "Likes jam", at=date(2024, 1, 2))).at.day == 2


async def test_the_embedder_is_not_called_for_many_messages_that_are_not_searched(store):
    asked = []

    class Counting(WordEmbedder):
        async def embed(self, texts, *, query=False):
            asked.append(texts)
            return await super().embed(texts)

    async with Memory.open(store, embedder=Counting()) as memory:
        results = [{"role": "tool", "content": f"Result {n}", "tool_call_id": f"call{n}"} for n in range(40)]
        assert len((await memory.add_messages(ANA, results)).added) == 40
    assert asked == []
