from pydantic import BaseModel, Field, NonNegativeFloat

from dormio_budgets.ledger import Limits


class Price(BaseModel):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless it says otherwise."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class Settings(Limits):
    """The limits of each root tenant, and prices by model name."""

    prices: dict[str, Price] = Field(default_factory=dict)
    """By model name, dollars for a million tokens: `input`, `output`, `cache_read`, `cache_write`."""
