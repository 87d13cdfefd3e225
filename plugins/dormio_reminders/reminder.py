"""A reminder, as read from its record. Extractors and importers write such records too, so reading never fails."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

from dormio import Event, InputError, Record, as_time, zone_named
from dormio_reminders.recurrence import following
from dormio_reminders.times import parse_time, time_in_condition

KIND = "reminder"
Status = Literal["pending", "due", "completed", "cancelled"]


class Reminder(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    scope: str
    text: str
    status: Status
    due: datetime | None
    """In the reminder's time zone. For one that repeats, the occurrence that is due, or else the next."""
    condition: str | None
    repeat: str | None
    timezone: str
    snoozed_until: datetime | None
    created_at: datetime
    source: str = "user"
    """Whose words it is in. Only with `user` may it be presented as the user's request."""


@dataclass(frozen=True)
class ReminderDue(Event):
    """A reminder's time has come, or its topic has. One process raises it, once for each occurrence."""

    type = "reminder_due"
    reminder: Reminder


@dataclass(frozen=True)
class Schedule:
    """When a record acts. Its metadata holds `due`, `condition`, `repeat` and `timezone`, and what became of it."""

    record: Record
    zone: ZoneInfo
    start: datetime | None
    condition: str | None
    repeat: str | None

    @classmethod
    def of(cls, record: Record, timezone: str | None) -> Schedule:
        def stated(name: str) -> str | None:
            return value if isinstance(value := record.metadata.get(name), str) and value.strip() else None

        zone, start, repeat, condition = zone_named(timezone or "UTC"), None, None, stated("condition")
        with suppress(InputError):
            zone = zone_named(stated("timezone") or zone.key)
        with suppress(InputError):
            if due := stated("due"):
                start = parse_time(due, record.at, zone)
            elif condition and not record.metadata.get("is_topic"):
                start = time_in_condition(condition, record.at, zone)
                condition = None if start else condition
            if start and (rule := stated("repeat")):
                following(rule, start, zone, start)
                repeat = rule
        return cls(record, zone, start, condition if start else condition or record.text, repeat)

    def stamp(self, name: str) -> datetime | None:
        """One of `snoozed_until`, `completed_through`, `raised_at` and `shown_at`."""
        with suppress(InputError):
            return as_time(value) if isinstance(value := self.record.metadata.get(name), str) else None
        return None

    def after(self, time: datetime | None) -> datetime | None:
        """The first occurrence later than this time, or the very first."""
        if self.start is None or time is None or time < self.start:
            return self.start
        with suppress(InputError):  # the series has run off the calendar
            return following(self.repeat, self.start, self.zone, time) if self.repeat else None
        return None

    def due(self, now: datetime) -> datetime | None:
        """The latest occurrence that has come and is not completed, or else the next."""
        snoozed, due = self.stamp("snoozed_until"), self.after(self.stamp("completed_through"))
        if snoozed and self.start:
            later = self.after(snoozed)
            due = later if later and later <= now else snoozed
        if due is None or not self.repeat:
            return due
        reach = timedelta(minutes=1)
        while now - reach > due and (self.after(now - reach) or now) > now:
            reach *= 2
        while (later := self.after(max(due, now - reach))) and later <= now:
            due = later
        return due

    def alarm(self) -> datetime | None:
        """When the event is next to be raised by the clock."""
        if self.start is None or self.record.until or self.record.archived:
            return None
        snoozed, raised = self.stamp("snoozed_until"), self.stamp("raised_at")
        if snoozed and not raised:
            return snoozed
        return self.after(max(filter(None, (raised, self.stamp("completed_through"))), default=None))

    def view(self, now: datetime) -> Reminder:
        record, due, snoozed = self.record, self.due(now), self.stamp("snoozed_until")
        status: Status = "due" if (due and due <= now) or (due is None and self.stamp("raised_at")) else "pending"
        if record.until and record.until <= now:
            status = "completed" if record.metadata.get("status") == "completed" else "cancelled"
        return Reminder(
            id=record.id,
            scope=record.scope,
            text=record.text,
            status=status,
            due=due and due.astimezone(self.zone),
            condition=self.condition,
            repeat=self.repeat,
            timezone=self.zone.key,
            snoozed_until=snoozed.astimezone(self.zone) if snoozed and snoozed > now else None,
            created_at=record.at,
            source=record.source,
        )

    def stamped(self, **times: datetime | None) -> Record:
        """The record with these stamps set, or cleared by None."""
        kept = {name: value for name, value in self.record.metadata.items() if name not in times}
        return self.record.replace(metadata=kept | {name: time.isoformat() for name, time in times.items() if time})
