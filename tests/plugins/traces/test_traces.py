import pytest

from dormio import Agent, ModelError
from dormio.testing import ScriptedModel, calls
from dormio_traces import Traces

ORG, ANA = "org:acme", "org:acme/user:ana"
ON = {"enable": ["traces"]}


def moor():
    """Moor the boat."""


async def test_a_trace_tells_the_turn_and_lets_go_of_what_is_forgotten_or_erased(parts):
    model = ScriptedModel(calls("moor"), "Your berth code is QX7731B.")
    async with Agent(model, tools=[moor], **parts, config=ON) as agent:
        traces = Traces(agent.memory)
        fact = await agent.memory.remember(ORG, "The boat is called Petrel")
        reply = await agent.run("Moor the boat called Petrel", scope=ANA)
        [trace] = await traces.recent(ANA)
        assert (trace.run, trace.status, trace.input_tokens) == (reply.run, "done", reply.input_tokens)
        assert trace.question == "Moor the boat called Petrel"
        assert [(hit.record, bool(hit.why)) for hit in trace.recalled] == [(fact, True)]
        assert [(tool.name, tool.status) for tool in trace.tools] == [("moor", "ok")]
        assert [finding.kind for finding in trace.findings] == ["identifier"]
        assert 0 < sum(step.seconds for step in trace.steps) < trace.seconds
        assert await traces.recent(ORG) == []

        await agent.memory.forget(ORG, fact.id)
        await agent.memory.forget(ANA, trace.messages[0])
        assert "Petrel" not in repr(await traces.recent(ANA))
        await agent.memory.erase(ORG)
        assert await traces.recent(ANA) == []


async def test_a_failed_turn_leaves_a_trace(parts):
    async with Agent(ScriptedModel(RuntimeError()), **parts, config=ON) as agent:
        with pytest.raises(ModelError):
            await agent.run("Hi", scope=ANA)
        assert [(t.status, t.error) for t in await Traces(agent.memory).recent(ANA)] == [("error", "ModelError")]
