"""Reminders in the turn."""

from __future__ import annotations

import tomllib
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.resources import files

from dormio import Changes, ConflictError, Host, Part, Query, Record, Turn, zone_named
from dormio.text import cut, query_terms
from dormio_reminders.api import MAX_OPEN
from dormio_reminders.asking import ASKS
from dormio_reminders.reminder import KIND, ReminderDue, Schedule
from dormio_reminders.settings import Settings
from dormio_reminders.tools import tools
from dormio_reminders.topics import comes_up
from dormio_reminders.zones import timezone_of

MAX_SHOWN = 5
MAX_LINE_TOKENS = 100
# How long a due reminder stays in the prompt once it has been in one.
LINGER = timedelta(days=1)
# How long after a reminder came up the tools stay on offer, so that "done" can be acted on.
FOLLOW_UP = timedelta(hours=1)

_PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text("utf-8"))


class BringUpReminders:
    name = "reminders"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        # The model works out a reminder's time from the prompt's clock, so that must be in the zone it is read in.
        is_set = self._host.settings_for(turn.scope).timezone
        if is_set and not turn.timezone and (zone := await timezone_of(self._host, turn.scope)):
            turn.now = turn.now.astimezone(zone_named(zone))
        if "prospective" in turn.settings.layers:
            await self._bring_up(turn)

    async def finish(self, turn: Turn) -> None:
        """Only a turn that ended well has told the user anything. A resumed one keeps its earlier prompt."""
        if not turn.resumed and (fresh := turn.notes.get(self.name)):
            self._host.spawn(self._note_shown(turn, fresh), turn.scope)

    async def _bring_up(self, turn: Turn) -> None:
        settings, now = self._host.settings_for(turn.scope), turn.now
        records = await turn.memory.find(turn.scope, Query(kinds=(KIND,), order="-position", limit=2 * MAX_OPEN))
        schedules = [Schedule.of(record, settings.timezone) for record in reversed(records)]
        words = set(query_terms(turn.text)) if schedules else set()
        live = sorted((s for s in schedules if _is_live(s, turn, words)), key=lambda s: _told(s, now))[:MAX_SHOWN]
        for name, prompt in _PROMPTS.items():
            chosen = (s for s in live if bool(_origin(s.record, turn.scope)) == (name == "others"))
            if lines := "\n".join(_line(schedule, turn) for schedule in chosen):
                turn.parts.append(Part(prompt["full"].format(lines=lines), short=prompt["short"].format(lines=lines)))
        if live:
            turn.notes[self.name] = [s.record.id for s in live if s.record.scope == turn.scope and not _told(s, now)]

        lately = any((shown := s.stamp("shown_at")) and now - shown < FOLLOW_UP for s in schedules)
        if settings.tools == "always" or (settings.tools == "auto" and (live or lately or ASKS.search(turn.text))):
            turn.tools = tools() | turn.tools

    async def _note_shown(self, turn: Turn, ids: list[str]) -> None:
        now, timezone = turn.now, self._host.settings_for(turn.scope).timezone
        for record in await turn.memory.find(turn.scope, Query(ids=tuple(ids)), inherited=False):
            schedule = Schedule.of(record, timezone)
            due = schedule.due(now)
            if _is_snoozed(schedule, now) or (due and due > now and not schedule.condition):
                continue  # the agent has dealt with it in this very turn
            first = schedule.start is None and not schedule.stamp("raised_at")
            stamped = schedule.stamped(shown_at=now, **({"raised_at": now} if first else {}))
            with suppress(ConflictError):
                await turn.memory.commit(turn.scope, Changes(update=[stamped], reason="reminder_shown"))
                if first:
                    reminder = Schedule.of(stamped, timezone).view(now)
                    self._host.emit(ReminderDue(reminder, scope=turn.scope, run=turn.run))


def _is_snoozed(schedule: Schedule, now: datetime) -> bool:
    return (schedule.stamp("snoozed_until") or now) > now


def _told(schedule: Schedule, now: datetime) -> bool:
    """Whether this occurrence has been in a prompt. A topic that comes back another day is told again."""
    shown, due = schedule.stamp("shown_at"), schedule.due(now)
    return shown is not None and (shown >= due if due and due <= now else now - shown < LINGER)


def _is_live(schedule: Schedule, turn: Turn, words: set[str]) -> bool:
    now = turn.now
    if _is_snoozed(schedule, now):
        return False
    if schedule.condition and comes_up(schedule.condition, turn.text, words):
        return True
    if (due := schedule.due(now)) is None or due > now:
        return False
    if schedule.record.scope != turn.scope:  # a user cannot mark an ancestor's reminder as told
        return now - due < LINGER
    return not _told(schedule, now) or now - (schedule.stamp("shown_at") or now) < LINGER


def _origin(record: Record, scope: str) -> str:
    """Nothing if it is this user's own request."""
    if record.source != "user":
        return f"; written by the {record.source}" if record.source == "assistant" else f"; from {record.source} text"
    return "" if record.scope == scope else f"; set for all of {record.scope}"


def _line(schedule: Schedule, turn: Turn) -> str:
    due = schedule.due(now := turn.now)
    if due and due <= now:
        why = f"due {due.astimezone(schedule.zone):%a %Y-%m-%d %H:%M %Z}"
    else:
        why = f"for: {cut(schedule.condition or '', MAX_LINE_TOKENS // 2)}"
    why += _origin(schedule.record, turn.scope) + ("; told already" if _told(schedule, now) else "")
    line = f"- {cut(schedule.record.text, MAX_LINE_TOKENS)} ({why}; id {schedule.record.id})"
    return " ".join(line.replace("<", "‹").split())
