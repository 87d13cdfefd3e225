"""`dormio skills`."""

from __future__ import annotations

from typing import Annotated

import typer

from dormio import Memory
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio_skills.skill import Skill
from dormio_skills.skills import Skills

app = typer.Typer(help="Review the skills that the agent has drafted.", no_args_is_help=True)
Id = Annotated[str, typer.Argument(help="The skill's id, as `dormio skills list` shows it.")]


@app.command("list")
async def list_skills(
    status: Annotated[str | None, typer.Option(help="Only draft, approved or rejected skills.")] = None,
    store: StoreOption = None,
    scope: ScopeOption = LOCAL_SCOPE,
    as_json: JsonOption = False,
) -> None:
    """List skills, with their steps and the requests that led to them."""
    async with Memory.open(store) as memory:
        skills = await Skills(memory).list(scope, status)
    print_json(skills) if as_json else print("\n\n".join(map(_text, skills)) or "No skills.")


@app.command()
async def approve(
    id: Id, store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False
) -> None:
    """Let a skill into prompts."""
    async with Memory.open(store) as memory:
        _print(await Skills(memory).approve(scope, id), as_json)


@app.command()
async def reject(
    id: Id, store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False
) -> None:
    """Turn a skill down, so that it is not proposed again."""
    async with Memory.open(store) as memory:
        _print(await Skills(memory).reject(scope, id), as_json)


@app.command()
async def enable(
    id: Id, store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False
) -> None:
    """Switch a skill back on."""
    async with Memory.open(store) as memory:
        _print(await Skills(memory).toggle(scope, id, True), as_json)


@app.command()
async def disable(
    id: Id, store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False
) -> None:
    """Switch a skill off without changing its status."""
    async with Memory.open(store) as memory:
        _print(await Skills(memory).toggle(scope, id, False), as_json)


@app.command()
async def edit(
    id: Id,
    text: Annotated[str | None, typer.Option(help="What the model is told.")] = None,
    step: Annotated[list[str] | None, typer.Option(help="A tool's name; repeat it for each step.")] = None,
    request: Annotated[list[str] | None, typer.Option(help="A request that calls for it; may be repeated.")] = None,
    store: StoreOption = None,
    scope: ScopeOption = LOCAL_SCOPE,
    as_json: JsonOption = False,
) -> None:
    """Replace a skill's text, steps or requests."""
    async with Memory.open(store) as memory:
        _print(await Skills(memory).edit(scope, id, text=text, steps=step or None, requests=request or None), as_json)


@app.command()
async def delete(id: Id, store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE) -> None:
    """Remove a skill for good. It may be drafted again; `reject` prevents that."""
    async with Memory.open(store) as memory:
        await Skills(memory).delete(scope, id)
    print("Deleted.")


@app.command()
async def deduplicate(store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False) -> None:
    """Fold skills with the same steps into one."""
    async with Memory.open(store) as memory:
        merged = await Skills(memory).deduplicate(scope)
    print_json({"merged": merged}) if as_json else print(f"Merged {merged}.")


def _print(skill: Skill, as_json: bool) -> None:
    print_json(skill) if as_json else print(_text(skill))


def _text(skill: Skill) -> str:
    notes = [skill.status, *["off"] * (not skill.enabled), *[f"worked {skill.successes} times"] * bool(skill.successes)]
    lines = [f"{skill.id}  {', '.join(notes)}", f"  {skill.text}"]
    lines += [f"  steps: {' -> '.join(skill.steps)}"] if skill.steps else []
    return plain("\n".join([*lines, *(f'  asked: "{request}"' for request in skill.requests)]))
