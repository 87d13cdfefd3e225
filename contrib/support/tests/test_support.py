import pytest

import dormio_support
from dormio import Memory, Query
from dormio.testing import assert_admitted, calls
from dormio_domains import Domains

ANA, BOB = "org:acme/user:ana", "org:globex/user:bob"


@pytest.fixture
def plugin():
    return dormio_support


def test_it_is_admitted_and_changes_nothing_until_enabled():
    assert_admitted(dormio_support)
    assert "support" not in Memory.open("memory.db").registry.plugins


REFUND = calls(("refund", {"order_id": "A-1", "amount": 20}))


async def test_onboarding_asks_for_what_the_profile_lacks(agent_with):
    async with agent_with() as agent:
        domains, model = Domains(agent.memory), agent.memory.settings.model
        await domains.update_profile(ANA, "support", company="Acme", plan="pro")
        await agent.run("Hello", scope=ANA)
        assert "What should I call you?" in model.prompt and "Which plan" not in model.prompt
        await agent.run("My name is Ana.", scope=ANA)
        await agent.memory.remember(ANA, "Account 1234", label="ACCOUNT")
        assert await domains.profile(ANA, "support") == dormio_support.Customer(name="Ana", company="Acme", plan="pro")
        assert (await domains.status(ANA))["support"].complete


async def test_a_ticket_is_opened_and_closed_only_by_its_own_customer(use):
    id = (await use("open_ticket", subject="Export is broken"))["ticket_id"]
    assert await use("list_tickets", {}, BOB) == []
    assert "no open ticket" in await use("close_ticket", {}, BOB, ticket_id=id, resolution="Mine now")
    await use("close_ticket", ticket_id=id, resolution="Fixed")
    assert [(ticket["ticket_id"], ticket["status"]) for ticket in await use("list_tickets")] == [(id, "closed")]


async def test_open_tickets_reach_the_prompt_and_a_backlog_raises_an_event(agent_with, use):
    for subject in ("Export is broken", "Import is slow"):
        await use("open_ticket", subject=subject)
    async with agent_with(max_open_tickets=1) as agent:
        await agent.run("Hello", scope=ANA, conversation="later")
        assert "Import is slow" in agent.memory.settings.model.prompt.partition("Open tickets")[2]
        assert [(e.scope, e.value) for e in await Domains(agent.memory).check_monitors()] == [("org:acme", 2)]


@pytest.mark.parametrize(("answer", "count"), [("approve", 1), ("reject", 0)])
async def test_a_refund_waits_for_approval_with_no_configuration(agent_with, answer, count):
    async with agent_with(REFUND) as agent:
        [pause] = (await agent.run("Refund me", scope=ANA)).pauses
        assert (pause.tool, pause.payload["amount"]) == ("refund", 20)
        assert await agent.memory.find(ANA, Query(label="REFUND")) == []
    async with agent_with("OK", REFUND) as agent:
        events = [event async for event in agent.stream_resume(pause.token, answer, scope=ANA)]
        assert sum(isinstance(event, dormio_support.RefundApproved) for event in events) == count
        [again] = (await agent.run("And again", scope=ANA)).pauses
        assert again.payload["already_refunded"] == 20 * count


async def test_a_refund_over_the_limit_is_denied_without_asking_anyone(use):
    assert "denied" in await use("refund", {"max_refund": 10}, order_id="A-1", amount=20)
