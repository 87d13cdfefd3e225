"""The agent's tools."""

from functools import cache
from typing import Any

from dormio import Exchange, Proposal, Tool, ToolCall, tool, vet
from dormio_reminders.api import MAX_TEXT, Reminders
from dormio_reminders.reminder import Reminder


def _brief(reminder: Reminder) -> dict[str, Any]:
    return reminder.model_dump(mode="json", exclude={"scope", "created_at"}, exclude_none=True)


async def _whose_words(call: ToolCall, text: str) -> str:
    """The model writes the call, but it may be passing on the user's request or a page's."""
    if (turn := call.turn) is None:
        return "assistant"
    exchange = Exchange(call.scope, turn.messages, [hit.record for hit in turn.hits], turn)
    vetted = await vet(exchange, [Proposal(kind="reminder", text=text[:MAX_TEXT])])
    return vetted.add[0].source if vetted.add else "assistant"


async def set_reminder(
    call: ToolCall,
    text: str,
    due: str | None = None,
    condition: str | None = None,
    repeat: str | None = None,
    timezone: str | None = None,
) -> Any:
    """Set a reminder for a time or a topic.

    due: the user's local time, as "2030-03-01T09:00", "in 2 hours" or "tomorrow at 9am". condition: a topic to wait
    for. repeat: daily, weekdays, weekly, monthly, yearly or "every 2 weeks". timezone: only if the user names one.
    """
    asked = tuple(message.id for message in call.turn.messages[:1]) if call.turn else ()
    reminder = await Reminders(call.memory).create(
        call.scope,
        text,
        due=due or None,
        condition=condition or None,
        repeat=repeat,
        timezone=timezone,
        source=await _whose_words(call, text),
        derived_from=asked,
        metadata={"by_tool": True},
    )
    return _brief(reminder)


async def list_reminders(call: ToolCall) -> Any:
    """List the open reminders."""
    return [_brief(reminder) for reminder in await Reminders(call.memory).list(call.scope)]


async def complete_reminder(call: ToolCall, id: str) -> Any:
    """Mark a reminder done, once the user says that it is."""
    return _brief(await Reminders(call.memory).complete(call.scope, id))


async def snooze_reminder(call: ToolCall, id: str, until: str = "in 1 hour") -> Any:
    """Put a reminder off."""
    return _brief(await Reminders(call.memory).snooze(call.scope, id, until))


async def cancel_reminder(call: ToolCall, id: str) -> Any:
    """Cancel a reminder and all its repeats."""
    return _brief(await Reminders(call.memory).cancel(call.scope, id))


@cache
def tools() -> dict[str, Tool]:
    triggers = ("remind", "reminder", "snooze")
    writing = (tool(f, triggers=triggers) for f in (set_reminder, complete_reminder, snooze_reminder, cancel_reminder))
    return {each.name: each for each in (tool(list_reminders, triggers=triggers, read_only=True), *writing)}
