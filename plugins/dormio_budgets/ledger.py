"""One scope's account, as a value."""

from __future__ import annotations

from datetime import date, datetime, timedelta

from pydantic import BaseModel, ConfigDict, Field

DAYS_KEPT = 62


class Limits(BaseModel):
    """None is no limit. Costs are in US dollars, and days and months are UTC's."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    daily_tokens: int | None = Field(default=None, ge=0, le=2**53)
    """Input and output tokens in a UTC day."""
    monthly_tokens: int | None = Field(default=None, ge=0, le=2**53)
    """The same, in a month."""
    daily_cost: float | None = Field(default=None, ge=0)
    """US dollars in a UTC day."""
    monthly_cost: float | None = Field(default=None, ge=0)
    """The same, in a month."""


class Totals(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    """Cached tokens included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    """None when any call's price is unknown."""
    known_cost: float = 0.0
    """The cost of the calls that have a price."""
    estimated_calls: int = 0
    """Calls that were cancelled, or whose provider gave no counts."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Totals) -> Totals:
        pairs = {name: (mine, getattr(other, name)) for name, mine in self}
        return Totals.model_validate({name: None if None in pair else sum(pair) for name, pair in pairs.items()})


class Ledger(BaseModel):
    limits: Limits | None = None
    """Set at run time, in place of the configured ones."""
    days: dict[date, Totals] = {}
    held: dict[str, tuple[datetime, Totals]] = {}
    """Reservations of calls under way, each with the time at which it lapses."""

    def today(self, now: datetime) -> Totals:
        return self.days.get(now.date(), Totals())

    def month(self, now: datetime) -> Totals:
        return sum((totals for day, totals in self.days.items() if day >= now.date().replace(day=1)), Totals())

    def broken(self, limits: Limits, wanted: Totals, now: datetime) -> str | None:
        """The limit that this call would pass, counting the calls under way. A month's comes first: it lasts longer."""
        coming = sum((totals for until, totals in self.held.values() if until > now), wanted)
        for period, used in (("monthly", self.month(now) + coming), ("daily", self.today(now) + coming)):
            for unit, amount in (("tokens", used.tokens), ("cost", used.known_cost)):
                if (limit := getattr(limits, f"{period}_{unit}")) is not None and amount > limit:
                    return f"{period}_{unit}"
        return None

    def settle(self, reservation: str, spent: Totals | None, now: datetime) -> None:
        self.held = {id: hold for id, hold in self.held.items() if id != reservation and hold[0] > now}
        self.days = {day: totals for day, totals in self.days.items() if day > now.date() - timedelta(DAYS_KEPT)}
        if spent:
            self.days[now.date()] = self.today(now) + spent
