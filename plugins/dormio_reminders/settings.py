from typing import Literal

from pydantic import BaseModel, NonNegativeFloat, field_validator

from dormio import zone_named


class Settings(BaseModel):
    timezone: str | None = None
    """For a user whose own is not known. Without it: UTC, or on the command line the machine's."""
    tools: Literal["auto", "always", "off"] = "auto"
    """`auto` offers the agent its tools when a reminder is in the prompt or the message speaks of reminders."""
    poll_seconds: NonNegativeFloat = 1
    """How often a process with an observer looks for due reminders; 0 is never."""

    @field_validator("timezone")
    @classmethod
    def _exists(cls, name: str | None) -> str | None:
        return name and zone_named(name).key
