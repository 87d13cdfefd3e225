from datetime import datetime

import pytest
from pydantic import ValidationError

from dormio import Agent, Proposal, Query, events, vet
from dormio.testing import ScriptedModel, plugin

ANA = "user:ana"


class Proposer:
    name = "proposer"

    def __init__(self, *turns):
        self._turns = iter(turns)

    async def extract(self, exchange):
        return await vet(exchange, next(self._turns))


async def test_incomplete_proposals_are_refused_and_cost_no_other(parts):
    rex = Proposal(kind="entity", text="Rex")
    incomplete = [
        Proposal(kind="retraction"),
        Proposal(kind="edge", text="owns"),
        Proposal(kind="edge", ends=("Rex", "Oslo")),
    ]
    proposer = Proposer([rex], [*incomplete, rex, Proposal(text="Rex barks")])
    async with Agent(ScriptedModel("Noted.", "Noted."), plugins=[plugin(extractors=[proposer])], **parts) as agent:
        await agent.run("Rex sleeps.", scope=ANA)
        streamed = [event async for event in agent.stream("Rex barks.", scope=ANA)]
        stored = await agent.memory.find(ANA, Query(kinds=("entity", "fact")))
    assert [record.text for record in stored] == ["Rex", "Rex barks"]
    assert sum(len(event.refused) for event in streamed if isinstance(event, events.Remembered)) == 3


def test_a_proposals_time_needs_a_zone():
    with pytest.raises(ValidationError, match="time zone"):
        Proposal(kind="event", text="Ran", at=datetime.fromisoformat("2024-03-01"))
