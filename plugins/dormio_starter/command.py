"""`dormio init`."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from dormio import DormioError, InputError
from dormio.cli import plain
from dormio_starter import source as sources
from dormio_starter.files import write
from dormio_starter.plans import COMPONENTS, KINDS, plan_plugin, plan_project

_WINDOWS = os.name == "nt"
_ACTIVATE = r".venv\Scripts\activate" if _WINDOWS else ". .venv/bin/activate"
_INSTALL = ["python -m venv .venv", _ACTIVATE, 'pip install -e ".[test]"']


def init(
    name: Annotated[str, typer.Argument(help="The folder to write; its last part names the project.")],
    components: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(COMPONENTS)}, with commas.")] = None,
    plugin: Annotated[str | None, typer.Option(metavar="KIND", help=f"Write a plugin: {', '.join(KINDS)}.")] = None,
    model: Annotated[str | None, typer.Option(help="The project's chat model, as provider:name.")] = None,
    source: Annotated[
        str | None, typer.Option(help="Dormio's checkout, wheel or git URL; by default where it was installed from.")
    ] = None,
    no_install: Annotated[bool, typer.Option("--no-install", help="Only write the files.")] = False,
) -> None:
    """Start a project or a plugin, and set up its environment."""
    if plugin is not None and (components or model):
        raise InputError("--components and --model are for a project; leave them out with --plugin")
    if not name.strip():
        raise InputError("the name is empty; give one such as my-agent")
    folder = Path(os.path.abspath(os.path.expanduser(name)))
    origin = sources.installed() if source is None else sources.given(source)
    if plugin is None:
        plan = plan_project(folder.name, components or [], model, origin)
    else:
        plan = plan_plugin(folder.name, plugin, origin)
    if not no_install and os.path.lexists(folder / ".venv"):
        raise InputError(f"{folder / '.venv'} exists already; add --no-install to leave it as it is")

    write(folder, plan.files)
    _say(f"Wrote {folder}", sorted(plan.files))
    print(plain(f"It depends on Dormio from {origin.url}"), flush=True)
    if origin.trimmed:
        print("The URL's credentials and query were left out; give pip its own, such as in ~/.netrc.", flush=True)
    if not no_install:
        _install(folder)
    place = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    enter = f'cd "{place}"' if _WINDOWS else f"cd {shlex.quote(str(place))}"
    _say("Next:", [enter, *(_INSTALL if no_install else [_ACTIVATE]), "pytest", *plan.commands])


@wraps(init, assigned=("__annotations__",))
def create(**options: Any) -> None:
    """The same as init."""
    init(**options)


def _install(folder: Path) -> None:
    print("Setting up .venv, which may take a few minutes.", flush=True)
    python = folder / ".venv" / ("Scripts/python.exe" if _WINDOWS else "bin/python")
    for command in (
        [sys.executable, "-I", "-m", "venv", ".venv"],
        [str(python), "-I", "-m", "pip", "install", "--quiet", "--editable", ".[test]"],
    ):
        if subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL).returncode:
            raise DormioError(
                f"the files are written, but {command[3]} failed; put right what it says, "
                f"and in {folder} run: {' && '.join(_INSTALL)}"
            )


def _say(heading: str, lines: Sequence[str]) -> None:
    print(plain("\n  ".join([heading, *lines])), flush=True)
