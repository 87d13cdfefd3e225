import asyncio

import pytest

import dormio_legal
from dormio import Memory
from dormio.testing import assert_admitted, calls

ANA, BOB = "org:acme/user:ana", "org:globex/user:bob"


@pytest.fixture
def plugin():
    return dormio_legal


def test_it_is_admitted_and_changes_nothing_until_enabled():
    assert_admitted(dormio_legal)
    assert "legal" not in Memory.open("memory.db").registry.plugins


SHORT = {"stages": ["intake", "filing"], "stage_tools": {"send_to_court": "filing"}}


async def test_stages_are_kept_in_order_across_restarts(use):
    assert "denied" in await use("complete_stage", stage="conflict_check")
    assert (await use("complete_stage", stage="intake"))["current_stage"] == "conflict_check"
    for stage in ("intake", "filing", "no such stage"):
        assert "denied" in await use("complete_stage", stage=stage)
    assert (await use("complete_stage", stage="conflict_check"))["current_stage"] == "engagement"


async def test_each_scope_and_matter_has_its_own_progress(use):
    await use("complete_stage", stage="intake", matter="Smith v Jones")
    assert (await use("matter_status", matter="smith v  jones"))["current_stage"] == "conflict_check"
    assert (await use("matter_status", matter="Doe"))["current_stage"] == "intake"
    assert (await use("matter_status", {}, BOB, matter="Smith v Jones"))["current_stage"] == "intake"


async def test_another_tool_runs_only_in_its_stage_and_asking_moves_nothing(agent_with, use):
    allowed = []
    for stage in ("intake", "filing", "intake"):
        async with agent_with(**SHORT) as agent:
            await agent.validate_action("complete_stage", {"stage": stage}, scope=ANA)
            allowed.append(await agent.validate_action("send_to_court", {}, scope=ANA))
        await use("complete_stage", SHORT, stage=stage)
    assert allowed == [False, True, False]


async def test_two_conversations_cannot_complete_one_stage_twice(agent_with, use):
    def line(messages):
        return "OK" if messages[-1].type == "tool" else calls(("complete_stage", {"stage": "intake"}))

    async with agent_with(line) as agent:
        await asyncio.gather(*(agent.run("Finish intake", scope=ANA, conversation=name) for name in "abc"))
        await agent.run("Where are we?", scope=ANA)
        assert "Matter 'main': conflict_check" in agent.memory.settings.model.prompt
    assert len((await use("matter_status"))["completed"]) == 1
