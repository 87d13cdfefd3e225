"""`dormio reminders`."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from dormio import InputError, Memory, Scope, zone_named
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio_reminders.api import Reminders
from dormio_reminders.reminder import Reminder
from dormio_reminders.zones import timezone_of

Id = Annotated[str, typer.Argument(help="The reminder's id.")]


def group() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, help="Reminders for a time or a topic.")
    app.command("list")(list_)
    for command in (add, complete, snooze, cancel):
        app.command()(command)
    return app


async def add(
    text: str,
    due: Annotated[str | None, typer.Option(help='Such as 2030-03-01T09:00, "in 2 hours" or "Friday 9am".')] = None,
    condition: Annotated[str | None, typer.Option(help='Such as "next time I mention the lease".')] = None,
    repeat: Annotated[str | None, typer.Option(help='Such as daily, "every 2 weeks" or a cron line.')] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Oslo.")] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a reminder."""
    async with Memory.open(store) as memory:
        zone = timezone or await timezone_of(memory.host("reminders"), Scope(scope)) or _machine_zone()
        made = await Reminders(memory).create(scope, text, due=due, condition=condition, repeat=repeat, timezone=zone)
    _print(made, as_json)


async def list_(
    finished: Annotated[bool, typer.Option("--all", help="Also the completed and the cancelled.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List reminders, soonest first."""
    async with Memory.open(store) as memory:
        found = await Reminders(memory).list(scope, finished=finished)
    print_json(found) if as_json else print("\n".join(map(_line, found)) or "No reminders.")


async def complete(
    id: Id, scope: ScopeOption = LOCAL_SCOPE, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Mark a reminder done. One that repeats moves on."""
    async with Memory.open(store) as memory:
        _print(await Reminders(memory).complete(scope, id), as_json)


async def snooze(
    id: Id,
    until: Annotated[str, typer.Argument(help='Such as 30m or "tomorrow at 9am".')] = "1h",
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put a reminder off."""
    async with Memory.open(store) as memory:
        _print(await Reminders(memory).snooze(scope, id, until), as_json)


async def cancel(
    id: Id, scope: ScopeOption = LOCAL_SCOPE, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """End a reminder and all its repeats."""
    async with Memory.open(store) as memory:
        _print(await Reminders(memory).cancel(scope, id), as_json)


def _machine_zone() -> str | None:
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2]
    with suppress(InputError):
        return zone_named(name).key
    return None


def _line(reminder: Reminder) -> str:
    when = (
        f"{reminder.due:%a %Y-%m-%d %H:%M} {reminder.timezone}" if reminder.due else None,
        reminder.repeat,
        reminder.condition,
    )
    text = " ".join(f"{reminder.text} ({', '.join(filter(None, when))})".split())
    return plain(f"{reminder.id}  {reminder.status:<9}  {text}")


def _print(reminder: Reminder, as_json: bool) -> None:
    print_json(reminder) if as_json else print(_line(reminder))
