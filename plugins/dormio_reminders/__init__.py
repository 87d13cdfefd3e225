"""Reminders: the prospective layer, made to act at a time or on a topic."""

from dormio import Command, Host, hookimpl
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
