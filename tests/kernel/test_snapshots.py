"""What a turn reads from memory in place of the store."""

import asyncio
import gc
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from dormio import Agent, Changes, Memory, Query, Record, Scope
from dormio.errors import ConflictError
from dormio.hosting import mirror, snapshots
from dormio.hosting.snapshots import Snapshot, within
from dormio.testing import ScriptedModel, WordEmbedder, plugin

ANA = Scope("org:acme/user:ana")
NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
READS = ("heads", "find", "positions", "matching", "nearest", "vectors", "edges", "unembedded")


def count_calls(memory, monkeypatch):
    """The calls that reach the store itself, by method."""
    store, counts = memory._runtime.store.__class__, Counter()

    def counted(owner, name):
        method = getattr(owner, name)

        async def call(*args, **options):
            counts[name] += 1
            return await method(*args, **options)

        monkeypatch.setattr(owner, name, call)

    for name in (*READS, "apply", "attach"):
        counted(store, name)
    for name in ("get", "scan", "put", "delete"):
        counted(type(memory._runtime.store.state), name)
    return counts


async def test_a_turn_in_a_known_conversation_makes_six_reads_and_five_writes(parts, monkeypatch):
    monkeypatch.setattr("dormio_deep_sleep.usage.FLUSH_SECONDS", 600)
    monkeypatch.setattr("dormio.hosting.embedding.RECHECK_SECONDS", 600)
    async with Agent(ScriptedModel("Petrel."), **parts) as agent:
        await agent.memory.remember("org:acme", "The harbour closes at six")
        await agent.memory.add_messages(ANA, [{"role": "assistant", "content": "The boat is called Petrel."}])
        for _ in range(2):
            await agent.run("What is the boat called?", scope=ANA)
            await agent.memory.flush()
        counts = count_calls(agent.memory, monkeypatch)
        reply = await agent.run("What is the boat called?", scope=ANA)
        await agent.memory.flush()
        assert reply.recalled
        assert counts == {
            "heads": 2,  # to fence the turn, and once it has its place in the conversation
            "get": 2,  # a pause, and a turn that failed
            "edges": 1,
            "unembedded": 1,
            "put": 1,  # the conversation's lock
            "apply": 2,  # the question before the model is asked, and the reply
            "attach": 1,
            "delete": 1,
        }


async def test_the_retrievers_of_one_search_embed_a_query_once(store):
    asked = []

    class Embedder(WordEmbedder):
        async def embed(self, texts, *, query=False):
            asked.extend(texts if query else ())
            return await super().embed(texts)

    async with Memory.open(store, embedder=Embedder()) as memory:
        await memory.remember(ANA, "Lives in Porto")
        assert "Porto" in await memory.briefing(ANA, "Where do I live?")
    assert asked == ["Where do I live?"]


async def test_a_turn_sees_at_once_what_another_replica_wrote_forgot_and_erased(parts):
    model = ScriptedModel("Noted.")
    async with Agent(model, **parts) as agent, Agent(ScriptedModel("Fine."), **parts) as other:

        async def prompt():
            await agent.run("Go on.", scope=ANA)
            return model.prompt

        await prompt()
        await other.run("The quokka escaped.", scope=ANA)
        await other.memory.remember("org:acme", "Asia/Tokyo", key="timezone")
        assert "quokka" in await prompt()
        assert "JST" in model.prompt
        [said] = [record for record in await other.memory.find(ANA, Query(kinds=("message",))) if "quo" in record.text]
        await other.memory.forget(ANA, said.id)
        assert "quokka" not in await prompt()
        await other.memory.erase("org:acme")
        assert "Noted." not in await prompt()
        assert "JST" not in model.prompt


async def test_a_preparer_reads_its_own_writes(parts):
    seen = []

    class Counting:
        name = "counting"

        async def prepare(self, turn):
            seen.append(len(await turn.memory.find(ANA, Query(kinds=("note",)))))
            note = await turn.memory.remember(ANA, "A note", layer="working")
            seen.append(len(await turn.memory.find(ANA, Query(kinds=("note",)))))
            await turn.memory.forget(ANA, note.id)
            seen.append(len(await turn.memory.find(ANA, Query(kinds=("note",)))))

    async with Agent(ScriptedModel(), **parts, plugins=[plugin("counting", preparers=[Counting()])]) as agent:
        for _ in range(2):
            await agent.run("Hello", scope=ANA)
    assert seen == [0, 1, 0] * 2


async def test_what_a_filter_does_to_a_record_in_place_is_not_there_in_the_next_turn(parts):
    seen = []

    class Stamping:
        name = "stamping"

        async def incoming(self, scope, changes):
            return changes

        async def outgoing(self, scope, records):
            for record in records:
                record.metadata.get("stamps", []).append("out")
            return records

        async def prepare(self, turn):
            seen.extend(record.metadata for record in await turn.memory.find(ANA, Query(kinds=("card",))))

    stamping = plugin("stamping", filters=[Stamping()], preparers=[Stamping()])
    async with Agent(ScriptedModel(), **parts, plugins=[stamping]) as agent:
        await agent.memory.commit(ANA, Changes(add=[Record(text="A card", kind="card", metadata={"stamps": []})]))
        for _ in range(2):
            await agent.run("Hello", scope=ANA)
    assert seen == [{"stamps": ["out"]}] * 2


@pytest.mark.parametrize("after", ["a conflict", "taking a lock"])
async def test_another_replicas_write_is_read_within_a_snapshot(store, after):
    cards = Query(kinds=("card",))
    async with Memory.open(store, embedder="off") as ours, Memory.open(store, embedder="off") as other:
        await ours.commit(ANA, Changes(add=[Record(text="One", kind="card")]))
        with within(Snapshot(ANA)):
            [card] = await ours.find(ANA, cards)
            with within(None):
                await other.commit(ANA, Changes(update=[card.replace(text="Two")]))
            if after == "a conflict":
                with pytest.raises(ConflictError):
                    await ours.commit(ANA, Changes(update=[card.replace(text="Three")]))
            else:
                async with ours.host("person").state.lock(ANA, "cards"):
                    pass
            assert [card.text for card in await ours.find(ANA, cards)] == ["Two"]


@pytest.mark.parametrize("how", ["forget", "erase"])
async def test_no_text_stays_in_the_process_once_it_is_removed(parts, how):
    async with Memory.open(**parts, config={"disable": ["hybrid", "person"]}) as memory:
        await memory.remember(ANA, "Likes tea")
        with within(snapshot := Snapshot(ANA)):
            id = (await memory.remember(ANA, f"Keeps a wombat, to {how}")).id
            assert len(await memory.find(ANA, Query(kinds=("fact",)))) == 2
        await (memory.forget(ANA, id) if how == "forget" else memory.erase("org:acme"))
        await memory.flush()
        gc.collect()
        assert snapshot.checked
        assert not [each for each in gc.get_objects() if type(each) is Record and each.id == id]


def any_record(chance):
    return Record(
        text=f"Text {chance.random()}",
        kind=chance.choice(["message", "message", "note", "fact"]),
        key=chance.choice([None, None, "a", "b"]),
        conversation=chance.choice([None, "one", "one", "two"]),
        at=NOON + timedelta(hours=chance.randint(-5, 5)),
        expires_at=chance.choice([None, None, NOON + timedelta(hours=1)]),
    )


def any_query(chance, revision):
    selections = [{"kinds": ("message",)}, {"keys": ("a", "b")}, {"conversation": "one", "kinds": ("message", "note")}]
    return Query(
        **chance.choice([*selections, {"since": max(0, revision - chance.randint(0, 8))}]),
        history=chance.random() < 0.3,
        hidden=chance.random() < 0.3,
        now=NOON + timedelta(hours=chance.randint(-2, 2)),
        order=chance.choice(["position", "-position", "-position", "-position", "at", "-at", "version"]),
        offset=chance.choice([0, 0, 0, 1]),
        limit=chance.choice([None, 0, 1, 2, 3, 50]),
    )


async def any_write(chance, memory):
    scope, roll = chance.choice([ANA, ANA, ANA.root]), chance.random()
    stored = await memory.find(scope, Query(history=True, hidden=True), inherited=False)
    if roll < 0.01:
        await memory.erase(scope)
    elif roll < 0.7 or not stored:
        await memory.commit(scope, Changes(add=[any_record(chance) for _ in range(chance.choice([1, 1, 2, 7]))]))
    elif roll < 0.75:
        await memory.commit(scope, Changes(delete=[chance.choice(stored)]))
    else:
        fields = {"conversation": chance.choice(["one", "two"]), "archived": chance.random() < 0.2}
        await memory.commit(scope, Changes(update=[chance.choice(stored[-8:]).replace(**fields)]))


@pytest.mark.parametrize("max_bytes", [40_000, snapshots.MAX_BYTES])
async def test_a_snapshot_answers_as_the_store_does_whoever_writes(store, monkeypatch, max_bytes):
    monkeypatch.setattr(mirror, "MOST_IN_VIEW", 6)
    monkeypatch.setattr(snapshots, "MAX_BYTES", max_bytes)
    for module in (mirror, snapshots):
        monkeypatch.setattr(module, "MOST_RECENT", 5)
    chance = random.Random(0)
    async with Memory.open(store, embedder="off") as ours, Memory.open(store, embedder="off") as other:
        reader, counts, spared = ours._runtime.store, count_calls(ours, monkeypatch), 0

        async def read_meanwhile():
            with within(Snapshot(ANA)):
                await reader.find(ANA.lineage, any_query(chance, 0))

        for _ in range(120):
            await asyncio.gather(any_write(chance, chance.choice([ours, ours, other])), read_meanwhile())
            heads = await reader.heads(ANA.lineage)
            scopes = chance.choice([[ANA], ANA.lineage])
            for query in [any_query(chance, heads[-1].revision) for _ in range(5)]:
                expected, before = await reader.find(scopes, query), counts["find"]
                with within(Snapshot(ANA)):
                    assert await reader.find(scopes, query) == expected
                    assert await reader.heads(ANA.lineage) == heads
                spared += counts["find"] == before
    assert spared > 50
