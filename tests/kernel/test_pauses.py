import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from dormio import Agent, ConfigError, Domain, Memory, PauseError, Persona, Query, ToolCall, tool
from dormio.events import Done, Text, ToolEnd
from dormio.testing import ScriptedModel, calls, plugin

ANA, BOB = "org:acme/user:ana", "org:acme/user:bob"
REFUND = calls(("refund", {"amount": 20}))


class Question(BaseModel):
    text: str


class Seat(BaseModel):
    row: int


class Shop:
    """Makes agents on one store, as replicas or restarts are, and notes each tool that runs."""

    def __init__(self, parts, checkpointer=None):
        self.parts, self.checkpointer, self.ran, self.open = parts, checkpointer, [], True
        self.now = datetime.now(UTC)

    @asynccontextmanager
    async def agent(self, *script, **config):
        async def refund(amount: int) -> str:
            self.ran.append(amount)
            await asyncio.sleep(0.01)
            return f"refunded {amount}"

        def look_up() -> str:
            self.ran.append("look_up")
            return "found"

        @tool(client=True, ui={"form": "colour"})
        def pick_colour(hint: str = "") -> str:
            return f"server {hint}"

        def book(call: ToolCall) -> str:
            seat = call.interrupt("seat", Question(text="Which row?"), returns=Seat, ui={"form": "seats"})
            call.interrupt("confirm", Question(text=f"Row {seat.row}?"))
            self.ran.append(seat)
            return "booked"

        async def guard(action, call):
            return self.open

        self.model = ScriptedModel(*script)
        purge = tool(lambda: "purged", name="purge", roles=["admin"])
        async with Agent(
            self.model,
            tools=[refund, look_up, pick_colour, book, purge],
            plugins=[plugin(domains=[Domain(name="shop", guard=guard)])],
            config={"interrupt_before_tools": ["refund"], **config},
            checkpointer=self.checkpointer,
            clock=lambda: self.now,
            **self.parts,
        ) as agent:
            yield agent

    @property
    def told(self):
        return [message.text for message in self.model.requests[-1] if isinstance(message, ToolMessage)]


@pytest.fixture(params=["state", "checkpointer"])
def shop(parts, request):
    return Shop(parts, InMemorySaver() if request.param == "checkpointer" else None)


async def pause_of(agent, **options):
    [pause] = (await agent.run("Go on then", scope=ANA, **options)).pauses
    return pause


async def test_a_pause_names_its_call_and_resumes_after_a_restart(shop):
    async with shop.agent(REFUND) as agent:
        reply = await agent.run("Refund me", scope=ANA)
    [pause] = reply.pauses
    assert (reply.status, pause.tool, pause.args, shop.ran) == ("paused", "refund", {"amount": 20}, [])
    assert pause.call_id == REFUND.tool_calls[0]["id"]
    async with shop.agent("All done.") as agent:
        assert await agent.pauses(ANA) == (pause,)
        reply = await agent.resume(pause.token, "approve", scope=ANA)
        assert await agent.pauses(ANA) == ()
    assert (reply.status, reply.text, shop.told) == ("done", "All done.", ["refunded 20"])
    assert "Refund me" in shop.model.prompt


async def test_a_streamed_pause_resumes_as_a_stream(shop):
    async with shop.agent(REFUND, "All done.") as agent:
        *_, done = [event async for event in agent.stream("Refund me", scope=ANA)]
        events = [event async for event in agent.stream_resume(done.reply.pauses[0].token, "approve", scope=ANA)]
    assert [event.result for event in events if isinstance(event, ToolEnd)] == ["refunded 20"]
    assert "".join(event.text for event in events if isinstance(event, Text)) == "All done."
    assert isinstance(events[-1], Done)


async def test_resuming_does_not_run_finished_siblings_again(shop):
    async with shop.agent(calls("look_up", ("refund", {"amount": 20})), "OK") as agent:
        await agent.resume((await pause_of(agent)).token, "approve", scope=ANA)
    assert shop.ran == ["look_up", 20]
    assert shop.told == ["found", "refunded 20"]


async def test_each_of_two_paused_calls_gets_its_own_answer(shop):
    async with shop.agent(calls(("refund", {"amount": 1}), ("refund", {"amount": 2})), "OK") as agent:
        first, second = (await agent.run("Both", scope=ANA)).pauses
        assert (await agent.resume(second.token, "approve", scope=ANA)).pauses == (first,)
        assert (await agent.resume(first.token, "reject", scope=ANA, result="too small")).status == "done"
    assert shop.ran == [2]
    assert "rejected" in shop.told[0] and "too small" in shop.told[0]
    assert shop.told[1] == "refunded 2"


async def test_two_paused_calls_can_be_answered_at_the_same_moment(shop):
    async with shop.agent(calls(("refund", {"amount": 1}), ("refund", {"amount": 2})), "OK") as agent:
        pauses = (await agent.run("Both", scope=ANA)).pauses
        replies = await asyncio.gather(*(agent.resume(pause.token, "approve", scope=ANA) for pause in pauses))
    assert sorted(shop.ran) == [1, 2]
    assert sorted(reply.status for reply in replies) == ["done", "paused"]


async def test_resumes_of_one_pause_on_two_replicas_at_once_run_the_tool_once(shop):
    async with shop.agent(REFUND, "OK") as one, shop.agent("OK") as two:
        token = (await pause_of(one)).token
        resumes = (agent.resume(token, "approve", scope=ANA) for agent in (one, two, one, two))
        outcomes = await asyncio.gather(*resumes, return_exceptions=True)
    assert shop.ran == [20]
    assert sum(isinstance(outcome, PauseError) for outcome in outcomes) == 3


async def test_a_token_works_only_unaltered_and_in_its_own_scope(shop):
    async with shop.agent(REFUND, "OK") as agent:
        token = (await pause_of(agent)).token
        for wrong, scope in [(token, BOB), (token, "org:acme"), ("x" + token, ANA), ("", ANA), (None, ANA)]:
            with pytest.raises(PauseError):
                await agent.resume(wrong, "approve", scope=scope)
        assert not shop.ran
        await agent.resume(token, "approve", scope=ANA)
    assert shop.ran == [20]


async def test_a_used_token_does_not_answer_the_next_pause(shop):
    async with shop.agent(REFUND) as agent:
        token = (await pause_of(agent)).token
        assert (await agent.resume(token, "approve", scope=ANA)).status == "paused"
        with pytest.raises(PauseError):
            await agent.resume(token, "approve", scope=ANA)
    assert shop.ran == [20]


async def test_a_token_expires_and_the_conversation_goes_on(shop):
    async with shop.agent(REFUND, "Hello", pause_timeout=60) as agent:
        token = (await pause_of(agent)).token
        shop.now += timedelta(seconds=61)
        with pytest.raises(PauseError, match="expired"):
            await agent.resume(token, "approve", scope=ANA)
        assert (await agent.run("Hi", scope=ANA)).text == "Hello"
    assert not shop.ran


async def test_approval_keeps_the_original_arguments_and_a_refused_answer_leaves_the_pause(shop):
    async with shop.agent(REFUND, "OK") as agent:
        token = (await pause_of(agent)).token
        for answer in ("edit", "provide_result", "maybe"):
            with pytest.raises(PauseError):
                await agent.resume(token, answer, scope=ANA, args={"amount": 999}, result="done")
        await agent.resume(token, "approve", scope=ANA, args={"amount": 999})
    assert shop.ran == [20]


async def test_a_config_that_trusts_edits_takes_valid_ones(shop):
    async with shop.agent(REFUND, "OK", trust_edits=True) as agent:
        token = (await pause_of(agent)).token
        with pytest.raises(PauseError, match="amount"):
            await agent.resume(token, "edit", scope=ANA, args={"amount": "lots"})
        await agent.resume(token, "edit", scope=ANA, args={"amount": 5})
    assert shop.ran == [5]


@pytest.mark.parametrize(
    ("answer", "given", "told"),
    [
        ("provide_result", {"result": {"hex": "00f"}}, '{"hex":"00f"}'),
        ("edit", {"args": {"hint": "sea"}}, "server sea"),
    ],
)
async def test_a_client_tool_always_pauses_with_its_form(shop, answer, given, told):
    async with shop.agent(calls("pick_colour"), "OK") as agent:
        pause = await pause_of(agent)
        assert (pause.kind, pause.ui) == ("client", {"form": "colour"})
        await agent.resume(pause.token, answer, scope=ANA, **given)
    assert shop.told[0].endswith(told)


async def test_named_interrupts_carry_payloads_and_take_only_fitting_answers(shop):
    async with shop.agent(calls("book")) as agent:
        pause = await pause_of(agent)
    assert (pause.name, pause.payload, pause.ui) == ("seat", {"text": "Which row?"}, {"form": "seats"})
    async with shop.agent("OK") as agent:
        for answer, result in [("approve", None), ("provide_result", {"row": "front"})]:
            with pytest.raises(PauseError):
                await agent.resume(pause.token, answer, scope=ANA, result=result)
        [pause] = (await agent.resume(pause.token, "provide_result", scope=ANA, result={"row": 7})).pauses
        assert (pause.name, pause.payload, shop.ran) == ("confirm", {"text": "Row 7?"}, [])
        await agent.resume(pause.token, "approve", scope=ANA)
    assert shop.ran == [Seat(row=7)]


async def test_guards_are_asked_before_a_pause_and_again_after_it(shop):
    async with shop.agent(REFUND, "No.", REFUND, "No.") as agent:
        token = (await pause_of(agent)).token
        shop.open = False
        await agent.resume(token, "approve", scope=ANA)
        assert "denied" in shop.told[-1]
        assert (await agent.run("Again", scope=ANA)).status == "done"
    assert not shop.ran


@pytest.mark.parametrize("role", ["admin", None])
async def test_the_role_and_the_agent_are_those_of_the_paused_turn(shop, role):
    async with shop.agent(REFUND, "OK") as agent:
        pause = await pause_of(agent, role=role, persona=Persona("clerk", "Be curt.", ["refund", "purge"]))
        await agent.resume(pause.token, "approve", scope=ANA)
    assert {"purge", "look_up"} & set(shop.model.offered[-1]) == ({"purge"} if role else set())
    assert "Be curt." in shop.model.prompt


async def test_a_new_message_rejects_the_pending_calls(shop):
    async with shop.agent(REFUND, "Fine.") as agent:
        token = (await pause_of(agent)).token
        assert (await agent.run("Never mind", scope=ANA)).text == "Fine."
        with pytest.raises(PauseError):
            await agent.resume(token, "approve", scope=ANA)
    assert not shop.ran
    assert len(shop.told) == 1 and "did not run" in shop.told[0]


async def test_tenants_differ_in_what_pauses_and_share_no_pause(shop):
    async with shop.agent(REFUND, REFUND, "OK", tenants={BOB: {"interrupt_before_tools": []}}) as agent:
        pause = await pause_of(agent)
        assert (await agent.run("Refund me", scope=BOB)).status == "done"
        assert await agent.pauses(ANA) == (pause,)


@pytest.mark.parametrize("ending", ["answer", "new message", "erase", "forget"])
async def test_the_paused_turn_lives_in_the_checkpointer_only_until_it_ends(parts, ending):
    shop = Shop(parts, saver := InMemorySaver())
    async with shop.agent(REFUND, REFUND, "OK") as agent:
        token = (await pause_of(agent)).token
        await agent.run("Mine too", scope=BOB)
        assert "Go on then" in str(list(saver.list(None)))
        if ending == "answer":
            await agent.resume(token, "approve", scope=ANA)
        elif ending == "new message":
            await agent.run("Never mind", scope=ANA)
        elif ending == "erase":
            await agent.memory.erase(ANA)
        else:
            [said] = await agent.memory.find(ANA, Query(sources=("user",), kinds=("message",)))
            await agent.memory.forget(ANA, said.id)
            await agent.memory.flush()
        [left] = saver.list(None)
        assert "Mine too" in str(left)
        with pytest.raises(PauseError):
            await agent.resume(token, "approve", scope=ANA)


async def test_an_erase_by_a_process_with_no_checkpointer_is_finished_at_the_next_start(parts):
    shop = Shop(parts, saver := InMemorySaver())
    async with shop.agent(REFUND) as agent:
        await pause_of(agent)
    async with Memory.open(**parts) as memory:
        await memory.erase("org:acme")
    async with shop.agent():
        assert not list(saver.list(None))


def test_what_is_no_checkpointer_is_refused(parts):
    with pytest.raises(ConfigError, match="checkpoint saver"):
        Agent(ScriptedModel(), checkpointer="sqlite", **parts)


async def test_with_no_approver_a_call_that_must_wait_never_runs(parts):
    shop = Shop(parts)
    with pytest.raises(ConfigError, match='"approval"'):
        async with shop.agent(disable=["approval"]):
            pass
    async with shop.agent(
        calls("pick_colour", "book"), "No.", disable=["approval"], interrupt_before_tools=[]
    ) as agent:
        assert (await agent.run("Go", scope=ANA)).status == "done"
    assert shop.ran == [] and all("no one can be asked" in told for told in shop.told) and len(shop.told) == 2


async def test_an_approver_of_ones_own_replaces_the_built_in_one(parts):
    class Desk:
        name, held = "desk", None

        async def hold(self, turn, pauses, saved):
            self.held = pauses[0].call_id, saved
            return [replace(pause, token="TICKET-1") for pause in pauses]

        async def waiting(self, scope, conversation):
            return ()

        async def conversation(self, scope, token):
            return "default"

        async def claim(self, scope, token, answer, args, result):
            return self.held

        async def withdraw(self, scope, conversation):
            return None

    model, pay = ScriptedModel(calls("pay"), "Paid."), tool(lambda: "paid", name="pay")
    options = {"plugins": [plugin(approvers=[Desk()])], "config": {"interrupt_before_tools": ["pay"]}}
    async with Agent(model, tools=[pay], **options, **parts) as agent:
        assert (await pause_of(agent)).token == "TICKET-1"
        assert (await agent.resume("TICKET-1", "approve", scope=ANA)).text == "Paid."
    assert model.requests[-1][-1].text == "paid"


async def test_a_replica_without_the_checkpointer_still_withdraws_the_pause(parts):
    shop = Shop(parts, InMemorySaver())
    async with shop.agent(REFUND, "OK") as agent:
        token = (await pause_of(agent)).token
        async with Shop(parts).agent("Fine.") as other:
            await other.run("No, don't", scope=ANA)
        with pytest.raises(PauseError):
            await agent.resume(token, "approve", scope=ANA)
    assert shop.ran == []


async def test_the_model_hears_of_an_edit_that_an_interrupt_followed_and_forgetting_reaches_it(parts):
    def send(to: str, call: ToolCall) -> str:
        call.interrupt("confirm", Question(text="Sure?"))
        return "sent"

    model = ScriptedModel(calls(("send", {"to": "home"})), "OK")
    config = {"interrupt_before_tools": ["send"], "trust_edits": True}
    async with Agent(model, tools=[send], config=config, **parts) as agent:
        fact = await agent.memory.remember(ANA, "Zanzibar")
        reply = await agent.resume((await pause_of(agent)).token, "edit", args={"to": "Zanzibar"}, scope=ANA)
        await agent.resume(reply.pauses[0].token, "approve", scope=ANA)
        assert "Zanzibar" in model.requests[-1][-1].text
        await agent.memory.forget(ANA, fact.id)
        assert "Zanzibar" not in str([row async for row in agent.memory.export(ANA)])


async def test_a_call_whose_arguments_were_forgotten_in_its_turn_does_not_wait(parts):
    async def drop(call: ToolCall) -> str:
        await call.memory.forget(ANA, fact.id)
        return "done"

    model = ScriptedModel(calls("drop", ("send", {"to": "Zanzibar"})), "OK")
    tools = [drop, tool(lambda to: "sent", name="send")]
    async with Agent(model, tools=tools, config={"interrupt_before_tools": ["send"]}, **parts) as agent:
        fact = await agent.memory.remember(ANA, "Zanzibar")
        assert (await agent.run("Go", scope=ANA)).status == "done"
        assert await agent.pauses(ANA) == ()
    assert "did not run" in model.requests[-1][-1].text


async def test_validating_an_action_heeds_the_tools_roles(shop):
    async with shop.agent() as agent:
        assert [await agent.validate_action("purge", scope=ANA, role=role) for role in (None, "admin")] == [False, True]
