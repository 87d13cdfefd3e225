import asyncio
import gc
import json
import random
import threading

import pytest

from dormio import Changes, Memory, Query, Record
from dormio.testing import WordEmbedder
from dormio_hybrid import cache, index, loading, postings, searcher, table

ANA = "user:ana"


async def texts(memory, query, scope=ANA):
    return [hit.record.text for hit in await memory.recall(scope, query)]


def held(text):
    gc.collect()
    objects = gc.get_objects()
    records = {each.text for each in objects if type(each) is Record}
    records |= {json.loads(body)["text"] for each in objects if type(each) is index.ScopeIndex for body in each._bodies}
    return sum(text in each for each in records)


def indexed(term):
    gc.collect()
    indexes = (each for each in gc.get_objects() if type(each) is index.ScopeIndex)
    return any(each.rows.postings.counts(postings.codes([term])).any() for each in indexes)


def count_loads(monkeypatch):
    loads, newest = [], loading.Loader.newest
    monkeypatch.setattr(loading.Loader, "newest", lambda self, scope: loads.append(scope) or newest(self, scope))
    return loads


async def soon(condition):
    """A thread lets go of its last piece of work a moment after it has handed the result over."""
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_another_writers_additions_edits_and_deletions_are_noticed(memory, parts):
    first = await memory.remember(ANA, "The key is under the mat")
    assert await texts(memory, "key") == ["The key is under the mat"]
    async with Memory.open(**parts) as other:
        await other.update(ANA, first.id, text="The key is in the shed")
        assert await texts(memory, "key") == ["The key is in the shed"]
        await other.remember(ANA, "A spare is with Bo")
        await other.forget(ANA, first.id)
        assert await texts(memory, "key") == ["A spare is with Bo"]
        await other.erase(ANA)
        assert await texts(memory, "key") == []


async def test_vectors_that_arrive_late_are_picked_up(memory, store):
    class Down(WordEmbedder):
        async def embed(self, texts, *, query=False):
            raise ConnectionError

    await memory.remember(ANA, "Keeps bees")
    await memory.recall(ANA, "bees")
    async with Memory.open(store=store, embedder=Down()) as offline:
        await offline.remember(ANA, "Plays chess")
    assert await texts(memory, "bees") == ["Keeps bees"]
    await memory.embed_missing(ANA)
    assert await texts(memory, "bees") == ["Keeps bees", "Plays chess"]


async def test_erased_text_leaves_the_cache_at_once(memory):
    await memory.remember("org:a/user:ana", "The quince is grafted")
    await memory.recall("org:a/user:ana", "quince")
    await memory.flush()
    assert held("quince is grafted")
    await memory.erase("org:a")
    await memory.flush()
    await soon(lambda: not held("quince is grafted"))


async def test_forgotten_text_leaves_the_cache_at_once(memory):
    await memory.add_messages(ANA, [{"role": "user", "content": f"Filler number {n}"} for n in range(20)])
    id = (await memory.remember(ANA, "The loquat is grafted")).id
    await memory.recall(ANA, "grafted")
    await memory.flush()
    assert held("loquat is grafted")
    assert indexed("loquat")
    await memory.forget(ANA, id)
    await memory.flush()
    await soon(lambda: not held("loquat is grafted") and not indexed("loquat"))
    assert indexed("filler")


async def test_deletions_and_edits_are_followed_without_loading_again_and_rank_as_if_it_had(memory, parts, monkeypatch):
    chance = random.Random(0)
    words = ["kayak", "river", "paddle", "storm", "picnic", "ferry", "otter", "bridge", "tent", "map"]

    def line(number):
        return f"{' '.join(chance.sample(words, 3))} n{number}{chance.choice('?..')}"

    talk = [{"role": "user", "name": chance.choice(["Ana", "Bo"]), "content": line(n)} for n in range(60)]
    records = (await memory.add_messages(ANA, talk)).added
    await memory.recall(ANA, "kayak")
    loads = count_loads(monkeypatch)
    async with Memory.open(**parts) as other:
        await other.commit(ANA, Changes(delete=[records[10], records[11], records[30], records[-1]]))
        await other.update(ANA, records[20].id, text=f"{records[20].text} Aha.")
        await other.add_messages(ANA, [{"role": "user", "name": "Ana", "content": "The otter took my paddle."}])

        async def signals(each, query):
            hits = await each.recall(ANA, query, limit=100)
            wording = ("keywords", "nearby", "conversation")
            return {(hit.record.id, why.signal): why.score for hit in hits for why in hit.why if why.signal in wording}

        followed = [await signals(memory, word) for word in words]
        assert loads == []
        for word, scores in zip(words, followed, strict=True):
            assert scores == pytest.approx(await signals(other, word), abs=0.002)


async def test_a_large_scopes_shortcuts_change_no_hit_and_miss_no_write(memory, monkeypatch):
    await memory.commit(ANA, Changes(add=[Record(text=f"Parcel {n} went to bay {n % 7}") for n in range(100)]))
    alone = await memory.recall(ANA, "parcel for bay 3")
    monkeypatch.setattr(table, "_LARGE", 0)
    monkeypatch.setattr(searcher, "_QUICK_BYTES", 0)
    assert await asyncio.gather(*(memory.recall(ANA, "parcel for bay 3") for _ in range(5))) == [alone] * 5
    added = await memory.remember(ANA, "The parcel for bay 3 is lost")
    assert (await texts(memory, "lost parcel"))[0] == added.text
    await memory.commit(ANA, Changes(delete=[added]))
    assert added.text not in await texts(memory, "lost parcel")


async def test_a_record_that_is_deleted_and_stored_again_under_its_id_is_found_as_it_now_is(memory):
    await memory.commit(ANA, Changes(add=[Record(text=f"Filler number {n}") for n in range(20)]))
    old = await memory.remember(ANA, "The key is under the mat", id="key")
    await memory.recall(ANA, "key")
    await memory.commit(ANA, Changes(delete=[old]))
    await memory.remember(ANA, "The key is in the shed", id="key")
    assert [text for text in await texts(memory, "key") if "key" in text] == ["The key is in the shed"]


async def test_a_conversation_goes_on_past_a_message_that_was_moved_out_of_it_and_deleted(memory):
    def message(text):
        return Record(text=text, kind="message", layer="episodic", conversation="first", speaker=text[0])

    fillers = [Record(text=f"Filler number {n}") for n in range(20)]
    added = (await memory.commit(ANA, Changes(add=[*fillers, message("Hello."), message("Which language?")]))).added
    await memory.recall(ANA, "language")
    await memory.commit(ANA, Changes(update=[added[-1].replace(conversation="second")]))
    await memory.recall(ANA, "language")
    await memory.commit(ANA, Changes(delete=[await memory.get(ANA, added[-1].id)], add=[message("Yes, Welsh.")]))
    [reply] = [hit for hit in await memory.recall(ANA, "hello") if "Welsh" in hit.record.text]
    assert "nearby" in [reason.signal for reason in reply.why]


async def test_a_cancelled_recall_cannot_bring_back_what_is_forgotten_meanwhile(memory, monkeypatch):
    begun, go_on, done = threading.Event(), threading.Event(), threading.Event()
    add = index.ScopeIndex.add

    def late_once(self, pages):
        if begun.is_set():
            return add(self, pages)
        begun.set()
        go_on.wait(60)
        add(self, pages)
        return done.set()

    await memory.commit(ANA, Changes(add=[Record(text=f"Filler number {n}") for n in range(20)]))
    await memory.recall(ANA, "filler")
    secret = await memory.remember(ANA, "The damson is grafted")
    monkeypatch.setattr(cache, "_FEW_BYTES", 0)
    monkeypatch.setattr(index.ScopeIndex, "add", late_once)
    recall = asyncio.create_task(memory.recall(ANA, "damson"))
    await soon(begun.is_set)
    recall.cancel()
    await asyncio.wait([recall])
    await memory.forget(ANA, secret.id)
    await memory.flush()
    go_on.set()
    await soon(done.is_set)
    assert secret.text not in await texts(memory, "damson")


async def test_a_reply_no_longer_answers_a_question_that_is_deleted(memory):
    await memory.commit(ANA, Changes(add=[Record(text=f"Filler number {n}") for n in range(20)]))
    talk = [("Bo", "Which language are you studying?"), ("Ana", "Welsh.")]
    said = await memory.add_messages(ANA, [{"role": "user", "name": name, "content": text} for name, text in talk])
    assert "Welsh" in await memory.context(ANA, "language")
    await memory.commit(ANA, Changes(delete=said.added[:1]))
    assert await memory.context(ANA, "language") == ""
    assert (await texts(memory, "Welsh"))[0] == "Welsh."


async def test_the_cache_keeps_to_its_limit_and_still_answers(parts):
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"cache_mb": 0.02}}}) as memory:
        for user in range(20):
            await memory.remember(f"user:{user}", f"The medlar number {user}")
            assert await texts(memory, "medlar", f"user:{user}") == [f"The medlar number {user}"]
        await memory.flush()
        await soon(lambda: 0 < held("The medlar number") < 10)


async def test_searches_and_writes_at_the_same_time_all_succeed(memory):
    async def write_then_find(number):
        await memory.remember(ANA, f"Parcel code x{number}")
        return (await texts(memory, f"x{number}"))[0]

    assert await asyncio.gather(*map(write_then_find, range(20))) == [f"Parcel code x{n}" for n in range(20)]


@pytest.fixture
def small_limits(monkeypatch):
    """Room for about 80 records."""
    monkeypatch.setattr(cache, "LEAST_ROOM", 0)
    monkeypatch.setattr(cache, "SHARE", 0.2 / 128)


async def test_a_scope_too_large_to_hold_is_searched_through_the_store(memory, small_limits):
    talk = [("Bo", "Which language are you studying?"), ("Ana", "Welsh."), ("Ana", "I live in Oslo.")]
    old = [{"role": "user", "name": name, "content": text, "timestamp": "2020-01-01"} for name, text in talk]
    await memory.add_messages(ANA, old)
    await memory.remember(ANA, "Lives in Rome", key="home_city", subject="Ana", at="2021-01-01")
    await memory.commit(ANA, Changes(add=[Record(text=f"Filler number {n}") for n in range(200)]))
    await memory.add_messages(ANA, [{"role": "user", "name": "Ana", "content": "Back again."}])
    assert "Welsh." in (await texts(memory, "What language is Ana studying?"))[:2]
    assert [hit.outdated for hit in await memory.recall(ANA, "Oslo") if "Oslo" in hit.record.text] == [True]
    await soon(lambda: held("Filler number") < 100)


def fillers(count, word="Filler"):
    return Changes(add=[Record(text=f"{word} number {n}") for n in range(count)])


@pytest.mark.parametrize("page", [30, 2000])
async def test_a_scope_that_outgrows_the_cache_is_not_loaded_again_and_evicts_nobody(parts, monkeypatch, page):
    monkeypatch.setattr(cache, "LEAST_ROOM", 0)
    monkeypatch.setattr(loading, "PAGE", page)
    loads, small = count_loads(monkeypatch), "user:bo"
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"cache_mb": 0.3}}}) as memory:
        await memory.remember(small, "Keeps bees")
        await memory.remember(ANA, "The key is under the mat")
        for word in ("Oak", "Elm", "Ash", "Fir", "Yew", "Box", "Bay", "Lime", "Pine", "Teak"):
            await memory.commit(ANA, fillers(20, word))
            assert (await texts(memory, "key"))[0] == "The key is under the mat"
            assert (await texts(memory, f"{word} 7"))[0] == f"{word} number 7"
            assert await texts(memory, "bees", small) == ["Keeps bees"]
        assert loads == [ANA, small]
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"cache_mb": 0.3}}}) as cold:
        assert (await texts(cold, "key"))[0] == "The key is under the mat"


async def test_a_search_that_looks_at_every_record_leaves_the_scope_in_the_cache(parts, monkeypatch):
    loads, last = count_loads(monkeypatch), Query(metadata={"n": 1})
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"cache_mb": 0.3}}}) as memory:
        await memory.commit(ANA, fillers(80) + Changes(add=[Record(text="Keeps bees", metadata={"n": 1})]))
        for _ in range(3):
            assert [hit.record.text for hit in await memory.recall(ANA, "filler bees", where=last)] == ["Keeps bees"]
    assert loads == [ANA]


async def test_a_scope_and_its_ancestor_that_do_not_fit_together_do_not_evict_each_other(parts, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_ROOM", 0)
    loads, user = count_loads(monkeypatch), "org:a/user:ana"
    async with Memory.open(**parts, config={"plugins": {"hybrid": {"cache_mb": 0.3}}}) as memory:
        await memory.commit("org:a", fillers(80, "Oak"))
        await memory.commit(user, fillers(80, "Elm"))
        for word in ("Oak", "Elm", "Oak"):
            assert (await texts(memory, f"{word} 7", user))[0] == f"{word} number 7"
    assert loads == ["org:a", user]


async def test_a_large_scope_is_still_searched_when_its_newest_records_are_deleted(memory, small_limits):
    await memory.remember(ANA, "The key is under the mat")
    added = (await memory.commit(ANA, fillers(200))).added
    await memory.recall(ANA, "key")
    await memory.commit(ANA, Changes(delete=added[50:]))
    assert (await texts(memory, "key"))[0] == "The key is under the mat"


async def test_a_fact_that_is_given_another_origin_no_longer_outdates_the_first(memory):
    message = Record(id="said", text="The kayak is red", kind="message", layer="episodic")
    times = {"at": "2020-01-01T00:00:00Z", "until": "2021-01-01T00:00:00Z"}
    fact = Record(id="fact", text="Owns a canoe", derived_from=("said",), **times)
    await memory.commit(ANA, Changes(add=[message, fact]))
    assert [hit.outdated for hit in await memory.recall(ANA, "kayak")] == [True]
    await memory.commit(ANA, Changes(update=[(await memory.get(ANA, "fact")).replace(derived_from=())]))
    assert [hit.outdated for hit in await memory.recall(ANA, "kayak")] == [False]
