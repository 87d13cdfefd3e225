import asyncio
from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage

from dormio import Agent, ModelError
from dormio.testing import ScriptedModel
from dormio_budgets import BudgetError, Budgets, Limits

ORG, ANA, BEN = "org:acme", "org:acme/user:ana", "org:acme/user:ben"


def costing(read, written, cached=0, **fields):
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    return ScriptedModel(
        AIMessage("OK.", usage_metadata=usage | {"input_token_details": {"cache_read": cached}}), **fields
    )


@pytest.fixture
def parts(parts):
    """With the clock stopped, so that no midnight falls within a test."""
    return parts | {"clock": lambda: datetime(2024, 3, 15, 12, tzinfo=UTC)}


def config(**table):
    return {"enable": ["budgets"], "plugins": {"budgets": table}}


async def test_a_call_counts_for_its_scope_and_each_ancestor_at_the_configured_price(parts):
    prices = {"scripted": {"input": 10, "output": 100, "cache_read": 1}}
    async with Agent(costing(3000, 100, 2000), **parts, config=config(prices=prices)) as agent:
        await agent.run("Hi", scope=ANA)
        await agent.memory.host("budgets").ask(BEN, "In the background", purpose="summary")
        ana, org = [await Budgets(agent.memory).usage(scope) for scope in (ANA, ORG)]
    assert (ana.today.tokens, ana.today.cached_tokens, ana.today.cost) == (3100, 2000, pytest.approx(0.022))
    assert (org.month.calls, org.month.tokens) == (2, 6200)


@pytest.mark.parametrize(("name", "priced"), [("gpt-4o-mini", True), ("home-made", False)])
async def test_a_price_comes_from_the_library_or_is_unknown_and_never_zero(parts, name, priced):
    async with Agent(costing(1000, 100, model_name=name), **parts, config=config()) as agent:
        await agent.run("Hi", scope=ANA)
        cost = (await Budgets(agent.memory).usage(ANA)).today.cost
    assert cost > 0 if priced else cost is None


async def test_a_cost_limit_refuses_a_model_with_no_price(parts):
    async with Agent(costing(1, 1), **parts, config=config(daily_cost=5)) as agent:
        with pytest.raises(BudgetError, match="has no price"):
            await agent.run("Hi", scope=ANA)


async def test_a_limit_holds_through_erasure_until_the_day_ends(parts):
    now = [datetime(2024, 1, 30, 12, tzinfo=UTC)]
    limits = config(daily_tokens=5000, monthly_tokens=10_000)
    async with Agent(costing(4900, 100), **parts | {"clock": lambda: now[0]}, config=limits) as agent:
        await agent.run("Hi", scope=ANA)
        await agent.memory.erase(ORG)
        with pytest.raises(BudgetError) as caught:
            await agent.run("Hi", scope=BEN)
        assert (caught.value.scope, caught.value.limit, caught.value.resets_at.day) == (ORG, "daily_tokens", 31)
        await agent.run("Hi", scope="org:other")
        now[0] = caught.value.resets_at
        await agent.run("Hi", scope=BEN)
        with pytest.raises(BudgetError, match=r"monthly_tokens.*until 2024-02-01"):
            await agent.run("Hi", scope=BEN)
        await Budgets(agent.memory).reset(ORG)
        assert (await agent.run("Hi", scope=BEN)).text == "OK."


async def test_a_users_own_limit_binds_no_one_else_and_holds_nothing_of_the_organisations(parts):
    async with Agent(costing(10, 10), **parts, config=config(daily_tokens=3000)) as agent:
        await Budgets(agent.memory).set_limits(ANA, Limits(daily_tokens=0))
        for _ in range(4):
            with pytest.raises(BudgetError, match=ANA):
                await agent.run("Hi", scope=ANA)
        await agent.memory.flush()
        assert (await agent.run("Hi", scope=BEN)).text == "OK."


async def test_concurrent_calls_on_two_replicas_reserve_before_they_call(parts):
    model, limits = costing(1000, 1000), config(daily_tokens=4500)
    async with Agent(model, **parts, config=limits) as one, Agent(model, **parts, config=limits) as other:
        hosts = [agent.memory.host("budgets") for agent in (one, other)]
        asks = (hosts[n % 2].ask(f"{ORG}/user:{n}", "the " * 1000, purpose="test") for n in range(12))
        results = await asyncio.gather(*asks, return_exceptions=True)
        assert (await Budgets(one.memory).usage(ORG)).today.tokens == 4000
    assert sum(isinstance(result, BudgetError) for result in results) == 10


async def test_a_cancelled_stream_is_counted_and_a_refused_call_is_not(parts):
    class Stalling(ScriptedModel):
        async def _astream(self, *args, **options):
            async for chunk in super()._astream(*args, **options):
                yield chunk
                await asyncio.Event().wait()

    async with Agent(Stalling(RuntimeError(), "Once upon a time there was"), **parts, config=config()) as agent:
        with pytest.raises(ModelError):
            await agent.run("Hi", scope=ANA)
        async for _ in (stream := agent.stream_text("A story", scope=ANA)):
            await stream.aclose()
        await agent.memory.flush()
        today = (await Budgets(agent.memory).usage(ANA)).today
    assert (today.calls, today.estimated_calls) == (1, 1)
    assert today.input_tokens > today.output_tokens > 0
