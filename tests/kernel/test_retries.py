"""Requests that are cancelled, fail, or come twice."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from dormio import Agent, ConflictError, DormioError, InputError, ModelError, Query, events
from dormio.hosting import leases
from dormio.testing import ScriptedModel, calls

ANA, BOB = "user:ana", "user:bob"
DOWN = RuntimeError("the provider is down")


def refunds(*amounts):
    return lambda request: calls(*(("refund", {"amount": amount}) for amount in amounts))


class Till:
    """Makes replicas on one store. A refund waits until `go` is set."""

    def __init__(self, parts):
        self.parts, self.paid, self.started, self.go = parts, [], asyncio.Event(), asyncio.Event()
        self.go.set()

    @asynccontextmanager
    async def agent(self, *script, model=None, **config):
        async def refund(amount: int) -> str:
            self.started.set()
            await self.go.wait()
            self.paid.append(amount)
            return f"refunded {amount}"

        self.model = model or ScriptedModel(*script)
        async with Agent(self.model, tools=[refund], config=config, **self.parts) as agent:
            yield agent

    async def begin(self, work):
        """Start a turn, and return its task once the refund is under way."""
        self.go.clear()
        task = asyncio.create_task(work)
        await self.started.wait()
        return task


@pytest.fixture
def till(parts):
    return Till(parts)


async def said(agent, source=None):
    query = Query(kinds=("message",), sources=source and (source,))
    return [record.text for record in await agent.memory.find(ANA, query)]


async def test_a_request_with_one_key_runs_once_on_any_replica_and_gives_one_reply(till):
    async with till.agent(refunds(20), "Refunded.") as one, till.agent(refunds(20), "Refunded.") as two:
        await one.memory.remember(ANA, "Refunds go to her Visa card")
        sent = (agent.run("Refund me", scope=ANA, idempotency_key="k") for agent in (one, two, one, two))
        first, *others = await asyncio.gather(*sent)
        text, done = [event async for event in two.stream("Refund me", scope=ANA, idempotency_key="k")]
        assert await said(one) == ["Refund me", "", "refunded 20", "Refunded."]
    assert (till.paid, text.text) == ([20], "Refunded.")
    assert first.recalled and all(reply == first for reply in (*others, done.reply))


async def test_a_key_belongs_to_one_request_of_one_scope(till):
    async with till.agent("First.", "Second.") as agent:
        await agent.run("Hi", scope=ANA, idempotency_key="k")
        for text, options in [("Bye", {}), ("Hi", {"conversation": "other"}), ("Hi", {"role": "admin"})]:
            with pytest.raises(InputError, match="another request"):
                await agent.run(text, scope=ANA, idempotency_key="k", **options)
        assert (await agent.run("Hi", scope=BOB, idempotency_key="k")).text == "Second."
        for key in (" ", "k" * 257, 7):
            with pytest.raises(InputError, match="idempotency key"):
                await agent.run("Hi", scope=ANA, idempotency_key=key)


async def test_a_message_that_was_answered_is_a_new_turn_when_said_again(till):
    async with till.agent(refunds(5), "Done.", refunds(5), "Done.") as agent:
        for _ in range(2):
            await agent.run("Refund me", scope=ANA)
    assert till.paid == [5, 5]


@pytest.mark.parametrize("key", ["k", None])
async def test_sending_again_after_a_failure_stores_the_message_once_and_repeats_no_action(till, key):
    async with till.agent(DOWN, refunds(20), DOWN) as agent:
        for _ in range(2):
            with pytest.raises(ModelError):
                await agent.run("Refund me", scope=ANA, idempotency_key=key)
    async with till.agent(refunds(20, 7), "Refunded.") as agent:
        assert (await agent.run("Refund me", scope=ANA, idempotency_key=key)).text == "Refunded."
        assert await said(agent, "user") == ["Refund me"]
    assert till.paid == [20, 7]
    assert [message.type for message in till.model.requests[0]] == ["system", "human", "ai", "tool"]


async def test_a_failed_message_is_a_new_turn_once_the_conversation_has_moved_on(till):
    async with till.agent(DOWN, "OK.") as agent:
        with pytest.raises(ModelError):
            await agent.run("Yes", scope=ANA)
        for text in ("Hello?", "Yes"):
            await agent.run(text, scope=ANA)
        assert await said(agent, "user") == ["Yes", "Hello?", "Yes"]


async def test_sending_again_after_a_budget_refusal_stores_the_message_once(till):
    async with till.agent(enable=["budgets"], plugins={"budgets": {"daily_tokens": 1}}) as agent:
        for _ in range(3):
            with pytest.raises(DormioError, match="daily_tokens"):
                await agent.run("Hello", scope=ANA)
        assert await said(agent) == ["Hello"]


async def test_a_pause_and_its_answer_can_both_be_sent_again(till):
    async with till.agent(refunds(20), DOWN, "Refunded.", interrupt_before_tools=["refund"]) as agent:
        paused = await agent.run("Refund me", scope=ANA, idempotency_key="ask")
        assert await agent.run("Refund me", scope=ANA, idempotency_key="ask") == paused
        answer = {"token": paused.pauses[0].token, "answer": "approve", "scope": ANA, "idempotency_key": "answer"}
        with pytest.raises(ModelError):
            await agent.resume(**answer)
        assert await agent.resume(**answer) == await agent.resume(**answer)
        late = await agent.run("Refund me", scope=ANA, idempotency_key="ask")
    assert (till.paid, late.status, late.text) == ([20], "done", "Refunded.")


async def test_a_replayed_reply_holds_nothing_forgotten(till):
    async with till.agent(refunds(20), "It went to Zanzibar Mutual. Anything else?") as agent:
        fact = await agent.memory.remember(ANA, "Zanzibar Mutual")
        await agent.run("Refund me", scope=ANA, idempotency_key="k")
        await agent.memory.forget(ANA, fact.id)
        again = await agent.run("Refund me", scope=ANA, idempotency_key="k")
    assert till.paid == [20]
    assert "Anything else?" in again.text and "Zanzibar" not in repr(again)


async def test_a_cancelled_turn_finishes_the_tool_that_has_started_and_starts_no_other(till):
    async with till.agent(refunds(20, 7), "One went through.") as agent:
        turn = await till.begin(agent.run("Refund both", scope=ANA, idempotency_key="k"))
        turn.cancel()
        await asyncio.wait([turn])
        till.go.set()
        await agent.memory.flush()
        assert len(till.model.requests) == 1
        assert (await agent.run("Refund both", scope=ANA, idempotency_key="k")).text == "One went through."
    *_, first, second = till.model.requests[-1]
    assert (till.paid, first.text) == ([20], "refunded 20") and "did not run" in second.text


async def test_closing_the_stream_stops_a_model_that_has_said_nothing_yet(till):
    asked, stopped = asyncio.Event(), asyncio.Event()

    class Silent(ScriptedModel):
        async def _astream(self, *arguments, **options):
            try:
                yield await (asked.set() or asyncio.Future())
            finally:
                stopped.set()

    async with till.agent(model=Silent()) as agent:
        stream = agent.stream("Hello", scope=ANA)
        assert isinstance(await anext(stream), events.Recalled)
        await asked.wait()
        await stream.aclose()
        await stopped.wait()


async def test_a_turn_cancelled_at_any_moment_frees_its_conversation_and_its_retry_pays_once(till, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 3600)
    script = lambda request: "Done." if request[-1].text == "refunded 1" else refunds(1)(request)  # noqa: E731
    moments = [*range(12), *range(12, 400, 13)]
    async with till.agent(script) as agent:
        for ticks in moments:
            request = {"text": f"Refund {ticks}", "scope": ANA, "idempotency_key": f"k{ticks}"}
            turn = asyncio.create_task(agent.run(**request))
            for tick in range(ticks):
                await asyncio.sleep(0 if tick % 10 else 0.001)
            turn.cancel()
            await asyncio.wait([turn])
            assert (await asyncio.wait_for(agent.run(**request), 60)).text == "Done."
        assert await said(agent, "user") == [f"Refund {ticks}" for ticks in moments]
    assert till.paid == [1] * len(moments)


@pytest.mark.parametrize("overtaken", [True, False])
async def test_a_turn_whose_lease_ran_out_stops_if_another_has_had_the_conversation(till, monkeypatch, overtaken):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.3)
    monkeypatch.setattr(leases.Lease, "keep", lambda lease: asyncio.sleep(0))  # as when the store stalls
    async with till.agent(refunds(20, 7), "First done.") as one, till.agent("Second done.") as two:
        turn = await till.begin(one.run("First", scope=ANA))
        await (two.run("Second", scope=ANA) if overtaken else asyncio.sleep(0.4))
        till.go.set()
        [outcome] = await asyncio.gather(turn, return_exceptions=True)
        assert "refunded 20" in await said(one)
        assert ("First done." in await said(one)) != overtaken
    assert (isinstance(outcome, ConflictError), till.paid) == (overtaken, [20] if overtaken else [20, 7])
