"""Deep Sleep: the built-in phases, the history of runs, and undo."""

from dormio import Command, Host, hookimpl
from dormio_deep_sleep.history import History
from dormio_deep_sleep.report import Run, Undone
from dormio_deep_sleep.runs import Runs
from dormio_deep_sleep.settings import Settings

__all__ = ["Run", "Runs", "Settings", "Undone"]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[History]:
    return [History(host)]


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[History]:
    return [History(host)]


@hookimpl
def dormio_commands() -> list[Command]:
    from dormio_deep_sleep.command import sleep

    return [Command("sleep", sleep)]
