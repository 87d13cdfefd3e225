"""`dormio init`: a new project or plugin that runs and passes its own tests."""

from dormio import Command, hookimpl
from dormio_starter.command import create, init

__all__: list[str] = []


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("init", init), Command("create", create)]
