"""One set of tests, for a local and a remote memory, async and blocking."""

import asyncio
import inspect
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from langchain_core.messages import HumanMessage
from tests.service import ANA, BEN, ORG, SECRET, serving

import dormio.blocking
import dormio_client.blocking
from dormio import (
    Briefing,
    Committed,
    Finding,
    Findings,
    InputError,
    Memory,
    NotFoundError,
    Query,
    Record,
    ScopeError,
)
from dormio_client import RemoteMemory
from dormio_server import mint

FACTS = Query(kinds=("fact",))
MESSAGES = Query(kinds=("message",))


class InThread:
    """Lets the tests await a blocking memory, while their own loop serves its requests."""

    def __init__(self, memory):
        self._memory = memory

    def __getattr__(self, name):
        return lambda *args, **options: asyncio.to_thread(getattr(self._memory, name), *args, **options)

    async def export(self, scope):
        for row in await asyncio.to_thread(lambda: list(self._memory.export(scope))):
            yield row


@pytest.fixture(params=["local", "remote", "blocking", "blocking remote"])
async def memory(request, parts):
    if request.param == "local":
        async with Memory.open(**parts) as memory:
            yield memory
    elif request.param == "blocking":
        with dormio.blocking.Memory.open(**parts) as memory:
            yield InThread(memory)
    else:
        async with serving(parts) as server, RemoteMemory(server.url, mint(SECRET, ORG)) as memory:
            with dormio_client.blocking.RemoteMemory(server.url, mint(SECRET, ORG)) as blocking:
                yield memory if request.param == "remote" else InThread(blocking)


def texts(records):
    return [record.text for record in records]


async def test_records_are_remembered_read_edited_and_forgotten(memory):
    tokyo = datetime(2024, 3, 1, 9, tzinfo=timezone(timedelta(hours=9)))
    oslo = await memory.remember(ANA, "Lives in Oslo", key="home", at=tokyo, metadata={"seen": date(2024, 1, 2)})
    assert (type(oslo), oslo.scope, oslo.local_at.hour, oslo.metadata["seen"]) == (Record, ANA, 9, "2024-01-02")
    rome = await memory.remember(ANA, "Lives in Rome \ud800\u2028", key="home", source="assistant", confidence=0.4)
    assert (rome.text, rome.source, rome.confidence) == ("Lives in Rome \ufffd\u2028", "assistant", 0.4)
    assert await memory.get(ANA, rome.id) == rome
    assert [record.id for record in await memory.history(ANA, "home")] == [oslo.id, rome.id]
    assert [hit.record.id for hit in await memory.recall(ANA, "lives", as_of="2024-06-01")] == [oslo.id]

    note = await memory.remember(ANA, "Call the bank", layer="working", id="..")
    edited = await memory.update(ANA, note.id, pinned=True, expires_at=(never := datetime(2999, 1, 1, tzinfo=UTC)))
    assert (edited.pinned, edited.expires_at, edited.text) == (True, never, "Call the bank")
    assert (await memory.forget(ANA, note.id)).forgotten == [note.id]

    rows = [row async for row in memory.export(ANA)]
    assert [row.get("text") for row in rows] == [None, oslo.text, rome.text]
    assert (await memory.erase(ANA))["records"] == 2
    assert await memory.find(ANA) == []


async def test_messages_are_learned_from_and_come_back_in_a_briefing(memory):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5_000_000}}
    said = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "I live in Porto."}, image], "metadata": {"app": "web"}},
        {"role": "assistant", "content": "Lovely."},
        HumanMessage("Thanks."),
    ]
    assert (await memory.add_messages(ANA, iter(said), dry_run=True)).added and await memory.find(ANA) == []
    done = await memory.add_messages(ANA, said, conversation="c1")
    assert type(done) is Committed
    assert [(r.source, r.conversation) for r in done.added if r.kind == "message"] == [
        (role, "c1") for role in ("user", "assistant", "user")
    ]
    await memory.remember(ANA, "Answer in metric units", always=True)

    told = await memory.briefing(ANA, "What is there to do in Porto?", conversation="c2")
    assert type(told) is Briefing and "Porto" in told and any("Porto" in hit.record.text for hit in told.hits)
    assert told == "\n".join(filter(None, (told.standing, told.recalled)))
    assert [r.text for r in await memory.find(ANA, Query(where={"always": True}))] == ["Answer in metric units"]
    assert "Porto" in await memory.context(ANA, "Porto", where=Query(where={"app": "web"}))
    assert await memory.relevant(ANA, "Porto", where=Query(where={"app": "ios"})) == []
    assert await memory.briefing(BEN, "Porto") == ""

    preview = await memory.forget_about(ANA, "Porto", dry_run=True)
    assert preview.sure and not preview.forgotten
    assert (await memory.forget_about(ANA, "Porto")).forgotten
    assert "Porto" not in await memory.context(ANA, "Porto")


async def test_a_list_is_whole_however_long(memory):
    await memory.add_messages(ANA, [{"role": "assistant", "content": f"{n}", "metadata": {"n": n}} for n in range(520)])
    numbers = [str(n) for n in range(520)]
    assert texts(await memory.find(ANA, MESSAGES)) == numbers
    assert texts(await memory.find(ANA, MESSAGES.replace(offset=5, limit=510))) == numbers[5:515]
    assert texts(await memory.find(ANA, Query(where={"n": {"lt": 3}}, order="-position", limit=2))) == ["2", "1"]
    assert await memory.find(ANA, MESSAGES.replace(limit=0)) == []


async def test_a_false_claim_is_found(memory):
    tools = [{"type": "function", "function": {"name": "refund_order", "description": "Refund an order."}}]
    asked = [{"role": "user", "content": "Please refund my order."}]
    found = await memory.check(ANA, "I have refunded your order.", asked, tools=tools, briefing=Briefing())
    assert (type(found), type(found[0]), found.action) == (Findings, Finding, "observed")
    assert found[0].text == "I have refunded your order."[slice(*found[0].span)]
    assert await memory.check(ANA, "Which order do you mean?", asked, tools=tools) == []


async def test_the_errors_are_the_same(memory):
    shared, bens = await memory.remember(ORG, "The office shuts at six"), await memory.remember(BEN, "Keeps bees")
    mistakes = [
        (InputError, lambda: memory.remember("ana", "No kind in the scope")),
        (InputError, lambda: memory.remember(ANA, " ")),
        (InputError, lambda: memory.remember(ANA, "Text", colour="red")),
        (InputError, lambda: memory.remember(ANA, "Text", always="yes")),
        (InputError, lambda: memory.remember(ANA, "Text", at=datetime(2024, 1, 1))),  # noqa: DTZ001
        (InputError, lambda: memory.remember(ANA, "Text", metadata={"thing": object()})),
        (InputError, lambda: memory.add_messages(ANA, "I live in Porto.")),
        (InputError, lambda: memory.add_messages(ANA, [{"role": "wizard", "content": "Hello"}])),
        (InputError, lambda: memory.recall(ANA, "bees", limit=0)),
        (InputError, lambda: memory.recall(ANA, "bees", where={"topic": "sport"})),
        (InputError, lambda: memory.briefing(ANA, "bees", max_tokens=0)),
        (InputError, lambda: memory.update(BEN, bens.id, scope_of="user:x")),
        (NotFoundError, lambda: memory.get(ANA, bens.id)),
        (NotFoundError, lambda: memory.forget(ANA, bens.id)),
        (NotFoundError, lambda: memory.update(ANA, "../tenants/me?x=", pinned=True)),
        (ScopeError, lambda: memory.update(ANA, shared.id, pinned=True)),
        (ScopeError, lambda: memory.forget(ANA, shared.id)),
    ]
    for error, mistake in mistakes:
        with pytest.raises(error):
            await mistake()
    assert texts(await memory.find(ANA, FACTS)) == [shared.text]
    assert await memory.find(ANA, inherited=False) == []


REMOTE = [name for name in vars(RemoteMemory) if not name.startswith("_")]


@pytest.mark.parametrize("name", REMOTE)
def test_a_remote_method_takes_what_the_local_one_does_and_is_typed_when_blocking(name):
    def parameters(owner):
        return [(p.name, p.kind, p.default) for p in inspect.signature(getattr(owner, name)).parameters.values()]

    assert parameters(RemoteMemory) == parameters(Memory)
    assert f"{name} = derived(Async.{name})" in inspect.getsource(dormio_client.blocking)
