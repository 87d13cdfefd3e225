"""Catches a reply that claims what did not happen, with no model call."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, Field

from dormio import Command, Draft, Finding, Host, Policy, Turn, hookimpl
from dormio_grounding.command import check_file
from dormio_grounding.detector import audit, check

__all__ = ["audit", "check"]


class Settings(BaseModel):
    mode: Literal["off", "observe", "revise", "refuse"] = "observe"
    threshold: float = Field(default=0.8, ge=0, le=1)
    refusal: str = Field(default=Policy.refusal, min_length=1)


class Grounding:
    name = "grounding"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    def policy(self, turn: Turn) -> Policy:
        settings = self._host.settings_for(turn.scope)
        return Policy(settings.mode, settings.threshold, settings.refusal)

    async def check(self, draft: Draft) -> list[Finding]:
        return check(draft.text, draft.messages, draft.tools, draft.identifier_keys)


@hookimpl
def dormio_detectors(host: Host[Settings]) -> list[Grounding]:
    return [Grounding(host)]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("check", check_file)]
