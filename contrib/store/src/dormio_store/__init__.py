"""An online store: a profit calculator, and a guard on prices below the minimum margin."""

import tomllib
from decimal import ROUND_CEILING, ROUND_HALF_UP, Decimal
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BaseModel, Field

from dormio import Contribution, Domain, Host, Preference, Scope, ToolCall, hookimpl, tool

__all__: list[str] = []

PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text("utf-8"))
CENT = Decimal("0.01")

Amount = Annotated[float, Field(ge=0, le=1e12)]
Price = Annotated[float, Field(gt=0, le=1e12)]
Sku = Annotated[str, Field(min_length=1, max_length=100)]


class Settings(BaseModel):
    min_margin: Decimal = Field(default=Decimal("0.2"), ge=0, lt=1)
    costs: dict[str, Annotated[Decimal, Field(ge=0)]] = {}
    price_tools: tuple[str, ...] = ()
    """Other tools that set a price, with the arguments `price`, and `sku` or `cost`."""


class CostChange(BaseModel):
    sku: str
    cost: float
    previous: float | None


def exact(number: object) -> Decimal:
    """The number as it was written: in binary fractions, a price exactly at the margin can fall below it."""
    return Decimal(str(number))


def rounded(number: Decimal) -> float:
    return float(number.quantize(CENT, ROUND_HALF_UP))


@tool(read_only=True, triggers=["profit", "margin", "markup"])
def calculate_profit(
    price: Price,
    cost: Amount,
    quantity: Annotated[int, Field(ge=1, le=10**9)] = 1,
    shipping: Amount = 0,
    fee_percent: Annotated[float, Field(ge=0, le=100)] = 0,
) -> dict[str, float]:
    """Calculate the revenue, profit and margin of a sale. Price, cost and shipping are for one unit."""
    unit = exact(price) * (1 - exact(fee_percent) / 100) - exact(cost) - exact(shipping)
    return {
        "revenue": rounded(exact(price) * quantity),
        "profit": rounded(unit * quantity),
        "margin_percent": rounded(unit / exact(price) * 100),
    }


class Catalog:
    """Costs and prices, by scope. A scope uses its ancestors' where it has none of its own."""

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def guard(self, action: str, call: ToolCall) -> bool:
        settings = self._host.settings_for(call.scope)
        if action != "set_price" and action not in settings.price_tools:
            return True
        recorded = await self._cost(call.scope, call.args["sku"]) if "sku" in call.args else None
        if (cost := call.args.get("cost") if recorded is None else recorded) is None:
            return False
        price = exact(call.args["price"])
        return price.is_finite() and price > 0 and price - exact(cost) >= price * settings.min_margin

    async def get_product(self, scope: Scope, sku: Sku) -> dict[str, Any]:
        """Show a product's cost, its price and the lowest price allowed."""
        product = {"sku": sku, "price": await self._read(scope, f"price:{sku}"), "cost": None}
        if (cost := await self._cost(scope, sku)) is None:
            return product
        lowest = (cost / (1 - self._host.settings_for(scope).min_margin)).quantize(CENT, ROUND_CEILING)
        return product | {"cost": float(cost), "lowest_price": float(lowest)}

    async def set_price(self, scope: Scope, sku: Sku, price: Price) -> dict[str, Any]:
        """Set a product's price. It is denied below the minimum margin, or while the product has no cost."""
        await self._host.state.put(scope, f"price:{sku}", price)
        return await self.get_product(scope, sku)

    async def set_cost(self, call: ToolCall, sku: Sku, cost: Amount) -> dict[str, Any]:
        """Record what one unit of a product costs. A person must approve it, since it moves the lowest price."""
        previous = (await self.get_product(call.scope, sku))["cost"]
        call.interrupt("approve_cost", CostChange(sku=sku, cost=cost, previous=previous))
        await self._host.state.put(call.scope, f"cost:{sku}", cost)
        return await self.get_product(call.scope, sku)

    async def policy(self, scope: Scope, query: str) -> str:
        return f"The minimum margin is {float(self._host.settings_for(scope).min_margin * 100):g}%."

    async def _cost(self, scope: Scope, sku: str) -> Decimal | None:
        recorded = await self._read(scope, f"cost:{sku}")
        return self._host.settings_for(scope).costs.get(sku) if recorded is None else exact(recorded)

    async def _read(self, scope: Scope, key: str) -> Any:
        for each in reversed(scope.lineage):
            if entry := await self._host.state.get(each, key):
                return entry.value
        return None


@hookimpl
def dormio_domains(host: Host[Settings]) -> list[Domain]:
    catalog = Catalog(host)
    return [
        Domain(
            name="store",
            description=PROMPTS["description"],
            tools=[
                calculate_profit,
                tool(catalog.get_product, read_only=True, triggers=["product", "sku"]),
                tool(catalog.set_price, triggers=["price", "discount"]),
                tool(catalog.set_cost, triggers=["cost", "supplier"]),
            ],
            guard=catalog.guard,
            contributions=[Contribution(catalog.policy, "cached")],
            preferences=[Preference(**each) for each in PROMPTS["preferences"]],
            identifier_keys=["sku"],
        )
    ]
