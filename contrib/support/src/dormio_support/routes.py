"""Tickets over HTTP, for the console's screen and for your own front end."""

from typing import Literal

from fastapi import APIRouter

from dormio_server import Admitted, Body, Page, Paged
from dormio_support import tickets
from dormio_support.tickets import Text, Ticket

router = APIRouter(prefix="/tickets", tags=["support"])


class Closing(Body):
    resolution: Text


@router.get("")
async def list_tickets(call: Admitted, window: Paged, status: Literal["open", "closed"] = "open") -> Page[Ticket]:
    """The caller's own tickets, newest first."""
    return window.of(await tickets.listed(call.memory, call.scope, status=status))


@router.post("/{ticket_id}/close")
async def close_ticket(call: Admitted, ticket_id: str, body: Closing) -> Ticket:
    return Ticket(**await tickets.close(call.memory, call.scope, ticket_id, body.resolution))
