"""Skills: procedures that sleep drafts, a person approves, and prompts then carry."""

from pathlib import Path

from dormio import Command, Host, hookimpl
from dormio_console import Screen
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


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_skills.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("skills", "Skills", folder, icon="wand-sparkles", group="Memory", order=20)]
