import pytest

import dormio_store
from dormio import Memory
from dormio.testing import assert_admitted, calls

ANA, BOB = "org:acme/user:ana", "org:globex/user:bob"


@pytest.fixture
def plugin():
    return dormio_store


def test_it_is_admitted_and_changes_nothing_until_enabled():
    assert_admitted(dormio_store)
    assert "store" not in Memory.open("memory.db").registry.plugins


MUGS = {"costs": {"MUG": 0.56}}


async def test_profit_counts_fees_and_shipping(use):
    sale = await use("calculate_profit", price=19.99, cost=8, quantity=3, shipping=2.5, fee_percent=3)
    assert sale == {"revenue": 59.97, "profit": 26.67, "margin_percent": 44.47}


async def test_a_price_exactly_at_the_margin_is_set_and_one_cent_less_is_denied(use):
    assert (await use("set_price", MUGS, sku="MUG", price=0.7))["price"] == 0.7
    assert "denied" in await use("set_price", MUGS, sku="MUG", price=0.69)
    assert await use("get_product", MUGS, sku="MUG") == {"sku": "MUG", "price": 0.7, "cost": 0.56, "lowest_price": 0.7}
    assert (await use("get_product", MUGS, BOB, sku="MUG"))["price"] is None


async def test_a_product_has_no_price_until_a_person_approves_its_cost(agent_with):
    async with agent_with(calls(("set_cost", {"sku": "HAT", "cost": 8})), "OK") as agent:
        [pause] = (await agent.run("Hats cost 8", scope=ANA)).pauses
        assert not await agent.validate_action("set_price", {"sku": "HAT", "price": 10}, scope=ANA)
        await agent.resume(pause.token, "approve", scope=ANA)
        assert await agent.validate_action("set_price", {"sku": "HAT", "price": 10}, scope=ANA)


@pytest.mark.parametrize(
    ("args", "allowed"),
    [
        ({"price": 20, "cost": 10}, True),
        ({"price": 19, "cost": 10}, False),
        ({"sku": "MUG", "price": 1, "cost": 0}, False),
        ({"price": "inf", "cost": 10}, False),
        ({"cost": 10}, False),
    ],
)
async def test_the_guard_covers_the_stores_own_pricing_tools(agent_with, args, allowed):
    async with agent_with(**MUGS, min_margin=0.5, price_tools=["publish"]) as agent:
        assert await agent.validate_action("publish", args, scope=ANA) is allowed
