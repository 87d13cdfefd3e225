"""Reminders: the prospective layer, made to act at a time or on a topic."""

from pathlib import Path

from dormio import Command, Host, hookimpl
from dormio_console import Screen
from dormio_reminders.alarms import Alarms, Poll
from dormio_reminders.api import Reminders
from dormio_reminders.commands import group
from dormio_reminders.forgetting import ForgetInResults
from dormio_reminders.prompting import BringUpReminders
from dormio_reminders.reminder import Reminder, ReminderDue
from dormio_reminders.settings import Settings

__all__ = ["Reminder", "ReminderDue", "Reminders"]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[BringUpReminders]:
    return [BringUpReminders(host)]


@hookimpl
def dormio_services(host: Host[Settings]) -> list[Poll]:
    return [Poll(host)]


@hookimpl
def dormio_filters(host: Host[Settings]) -> list[Alarms]:
    return [Alarms(host)]


@hookimpl
def dormio_forgetters() -> list[ForgetInResults]:
    return [ForgetInResults()]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("reminders", group())]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_reminders.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("reminders", "Reminders", folder, icon="bell", group="Memory", order=30)]


@hookimpl
def dormio_reminder_keepers(host: Host[Settings]) -> list[Reminders]:
    return [Reminders(host.memory)]
