"""Skills: procedures that sleep drafts, a person approves, and prompts then carry."""

from dormio import Command, Host, hookimpl
from dormio_skills.gate import Gate
from dormio_skills.promotion import ProceduralPromotion
from dormio_skills.prompt import SkillPrompt
from dormio_skills.skill import Settings, Skill
from dormio_skills.skills import Skills

__all__ = ["Skill", "Skills"]


@hookimpl
def dormio_phases(host: Host[Settings]) -> list[ProceduralPromotion]:
    return [ProceduralPromotion(host)]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[SkillPrompt]:
    return [SkillPrompt(host)]


@hookimpl
def dormio_filters(host: Host[Settings]) -> list[Gate]:
    return [Gate(host)]


@hookimpl
def dormio_forgetters(host: Host[Settings]) -> list[Gate]:
    return [Gate(host)]


@hookimpl
def dormio_commands() -> list[Command]:
    from dormio_skills.command import app

    return [Command("skills", app)]
