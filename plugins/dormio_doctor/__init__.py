"""`dormio doctor`: what is wrong with this set-up, and how to put it right."""

from dormio import Command, Hook, hookimpl
from dormio_doctor.checks import Check, Examination
from dormio_doctor.command import doctor
from dormio_doctor.results import Result

__all__ = ["Check", "Examination", "Result"]


@hookimpl
def dormio_hooks() -> list[Hook]:
    return [Hook("checks", provides=Check)]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("doctor", doctor)]
