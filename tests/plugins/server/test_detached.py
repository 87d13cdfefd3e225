"""Turns that outlast their request."""

import asyncio

import pytest
from tests.service import ANA, BEN, bearer, sent_events, serving

from dormio import Query, tool
from dormio.testing import ScriptedModel, calls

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


@pytest.mark.parametrize("model", [{}, {"model": None}])
async def test_an_unknown_time_zone_is_refused_and_nothing_is_stored(parts, model):
    async with serving(parts, **model) as client:
        response = await client.post("/chat", json={"message": "Hi", "timezone": "Mars/Olympus"})
        assert (response.status_code, await client.agent.memory.find(ANA)) == (422, [])
        assert "Europe/Oslo" in response.text
