"""Catches a reply that claims what did not happen, by default with no model call."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from dormio import Command, Draft, Finding, Hook, Host, Policy, Turn, hookimpl
from dormio.text import Language
from dormio_grounding.command import check_command

if TYPE_CHECKING:
    from dormio_grounding.detector import audit, check

__all__ = ["audit", "check"]

_CODES = ("en", "es", "pt", "fr", "de", "zh", "ja")
BUILT_IN = tuple(Language.in_folder(files(__name__) / "languages", "grounding", _CODES))


def __getattr__(name: str) -> Any:
    if name in __all__:  # the detector is slow to import, and a memory alone never uses it
        from dormio_grounding import detector

        return getattr(detector, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class Settings(BaseModel):
    mode: Literal["off", "observe", "revise", "refuse"] = "observe"
    """What becomes of a flagged reply."""
    threshold: float = Field(default=0.8, ge=0, le=1)
    """The confidence at which a finding flags the reply."""
    refusal: str = Field(default=Policy.refusal, min_length=1)
    """What the user is told in place of a refused reply."""
    second_opinion: bool = False
    """Ask the chat model about doubtful findings."""


class Grounding:
    name = "grounding"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    def policy(self, turn: Turn) -> Policy:
        settings = self._host.settings_for(turn.scope)
        return Policy(settings.mode, settings.threshold, settings.refusal)

    async def check(self, draft: Draft) -> list[Finding]:
        from dormio_grounding.detector import check_draft
        from dormio_grounding.language import lexicon_for
        from dormio_grounding.second_opinion import reconsider

        findings = check_draft(lexicon_for(self._host), draft)
        if draft.turn and self._host.settings_for(draft.turn.scope).second_opinion:
            return await reconsider(self._host, draft.turn, draft, findings)
        return findings


@hookimpl
def dormio_hooks() -> list[Hook]:
    return [Hook("languages", provides=Language)]


@hookimpl
def dormio_languages() -> tuple[Language, ...]:
    return BUILT_IN


@hookimpl
def dormio_detectors(host: Host[Settings]) -> list[Grounding]:
    return [Grounding(host)]


@hookimpl
def dormio_commands(host: Host[Settings]) -> list[Command]:
    return [Command("check", check_command(host))]
