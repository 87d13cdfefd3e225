"""Reminders over HTTP."""

from fastapi import APIRouter
from pydantic import Field, StrictFloat

from dormio_reminders import Reminder, Reminders
from dormio_server import Admitted, Body, Page, Paged

router = APIRouter(tags=["memory"])


class NewReminder(Body):
    text: str
    due: str | StrictFloat | None = None
    condition: str | None = None
    repeat: str | None = None
    timezone: str | None = None
    id: str | None = Field(default=None, min_length=1, description="With one, the request is safe to send again.")


class Completion(Body):
    due: str | StrictFloat | None = None
    """The occurrence that is meant. With it, the request is safe to send again."""


class Snooze(Body):
    until: str | StrictFloat


@router.get("/reminders")
async def list_reminders(call: Admitted, window: Paged, finished: bool = False) -> Page[Reminder]:
    return window.of(await Reminders(call.memory).list(call.scope, finished=finished))


@router.post("/reminders", status_code=201)
async def create_reminder(call: Admitted, body: NewReminder) -> Reminder:
    return await Reminders(call.memory).create(call.scope, **body.model_dump(exclude_none=True))


@router.post("/reminders/{id}/complete")
async def complete_reminder(call: Admitted, id: str, body: Completion | None = None) -> Reminder:
    return await Reminders(call.memory).complete(call.scope, id, due=body.due if body else None)


@router.post("/reminders/{id}/snooze")
async def snooze_reminder(call: Admitted, id: str, body: Snooze) -> Reminder:
    return await Reminders(call.memory).snooze(call.scope, id, body.until)


@router.post("/reminders/{id}/cancel")
async def cancel_reminder(call: Admitted, id: str) -> Reminder:
    return await Reminders(call.memory).cancel(call.scope, id)
