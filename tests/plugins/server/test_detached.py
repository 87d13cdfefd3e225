"""Turns that outlast their request."""

import asyncio

import pytest
from tests.service import ANA, BEN, bearer, sent_events, serving

from dormio import Hit, Query, Reason, tool
from dormio.testing import ScriptedModel, calls, plugin

ASKED = {"message": "I live in Oslo. Book a flight.", "conversation": "trip", "detach": True}


async def test_another_replica_sees_a_turn_running_refuses_a_second_and_stops_it(parts):
    began = asyncio.Event()

    class Hangs(ScriptedModel):
        async def _astream(self, *arguments, **options):
            began.set()
            yield await asyncio.Future()

    async with serving(parts, model=Hangs()) as one, serving(parts) as other:
        turn = asyncio.create_task(one.post("/stream/typed", json=ASKED))
        await began.wait()
        assert (await other.get("/chats/trip/activity")).json() == {"running": True}
        assert (await other.post("/stream/typed", json=ASKED)).status_code == 409
        stop = {"conversation": "trip"}
        assert (await other.post("/stop", json=stop, headers=bearer(BEN))).json() == {"running": False}
        assert (await other.post("/stop", json=stop)).json() == {"running": True}
        assert sent_events(await turn)[-1]["type"] == "error"
        assert (await other.get("/chats/trip/activity")).json() == {"running": False}
        assert [each["ending"] for each in (await other.get("/chats/trip/outcomes")).json()["items"]] == ["cancelled"]
        assert (await other.get("/chats/trip/outcomes", headers=bearer(BEN))).json()["items"] == []


async def test_a_tool_of_a_detached_turn_may_flush(parts):
    @tool(always=True)
    async def settle() -> str:
        """Wait for the background work."""
        await client.agent.memory.flush()
        return "Settled"

    async with serving(parts, calls("settle"), "Done.", tools=[settle]) as client:
        assert sent_events(await client.post("/stream/typed", json=ASKED))[-1]["type"] == "done"


async def test_outcomes_are_paged_and_go_with_what_is_forgotten(parts):
    async with serving(parts, "Noted.") as client:
        memory = client.agent.memory
        for message in ("I live in Oslo.", "Do I live in Oslo?"):
            await client.post("/stream/typed", json=ASKED | {"message": message})
        last = (await client.get("/chats/trip/outcomes", params={"limit": 1})).json()
        first = (await client.get("/chats/trip/outcomes", params={"cursor": last["next"]})).json()
        assert "Lives in Oslo" in [hit["record"]["text"] for hit in last["items"][0]["recalled"]]
        assert [[record["text"] for record in each["learned"]] for each in first["items"]] == [["Lives in Oslo"]]

        [fact] = await memory.find(ANA, Query(kinds=("fact",)))
        await memory.forget(ANA, fact.id)
        assert "Oslo" not in (await client.get("/chats/trip/outcomes")).text


async def test_an_outcome_keeps_no_path_through_what_is_forgotten(parts):
    class Linking:
        name = "linking"

        async def retrieve(self, search, hits):
            why = Reason(signal="link", path=(illness.id, "is_treated_at", place.id))
            return [Hit(record=place, score=1, why=(why,))]

    async with serving(parts, "Noted.", plugins=[plugin("linking", retrievers=[Linking()])]) as client:
        memory = client.agent.memory
        illness, place = [await memory.remember(ANA, text) for text in ("Has gout", "Visits Bergen")]
        await client.post("/stream/typed", json=ASKED)
        assert "is_treated_at" in (await client.get("/chats/trip/outcomes")).text
        await memory.forget(ANA, illness.id)
        assert "is_treated_at" not in (await client.get("/chats/trip/outcomes")).text


async def test_a_turn_whose_question_is_forgotten_leaves_the_outcome_before_it_alone(parts):
    @tool(always=True)
    async def retract() -> str:
        """Forget the last question."""
        asked = await client.agent.memory.find(ANA, Query(kinds=("message",), sources=("user",)))
        await client.agent.memory.forget(ANA, asked[-1].id)
        await client.agent.stop(ANA, "trip")
        return "Forgotten"

    async with serving(parts, "Noted.", calls("retract"), "Done.", tools=[retract]) as client:
        await client.post("/stream/typed", json=ASKED)
        first = (await client.get("/chats/trip/outcomes")).json()["items"]
        await client.post("/stream/typed", json=ASKED | {"message": "What is the weather like?"})
        assert (await client.get("/chats/trip/outcomes")).json()["items"] == first != []


async def test_an_outcome_does_not_outlast_an_erasure_that_comes_as_it_is_written(parts, monkeypatch):
    async with serving(parts, "Noted.") as client:
        memory = client.agent.memory
        put = (state := memory.host("server").state).put

        async def erase_first(scope, key, *arguments, **options):
            if key.startswith("outcome/"):
                await memory._runtime.store.erase(scope)
            return await put(scope, key, *arguments, **options)

        monkeypatch.setattr(state, "put", erase_first)
        await client.post("/stream/typed", json=ASKED)
        assert await memory.find(ANA) == await state.scan(ANA, prefix="outcome/") == []


@pytest.mark.parametrize("model", [{}, {"model": None}])
async def test_an_unknown_time_zone_is_refused_and_nothing_is_stored(parts, model):
    async with serving(parts, **model) as client:
        response = await client.post("/chat", json={"message": "Hi", "timezone": "Mars/Olympus"})
        assert (response.status_code, await client.agent.memory.find(ANA)) == (422, [])
        assert "Europe/Oslo" in response.text
