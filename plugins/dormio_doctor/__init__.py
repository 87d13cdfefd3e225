"""`dormio doctor`: what is wrong with this set-up, and how to put it right."""

from dormio import Command, hookimpl
from dormio_doctor.command import doctor

__all__: list[str] = []


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("doctor", doctor)]
