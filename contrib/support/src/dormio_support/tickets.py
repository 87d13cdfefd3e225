"""Tickets are records of the customer's own scope, so they are recalled, exported and erased with it."""

import json
import secrets
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dormio import Changes, Memory, NotFoundError, Query, Record, Scope, ToolCall, tool

Text = Annotated[str, Field(min_length=1, max_length=500)]


class Ticket(BaseModel):
    ticket_id: str
    subject: str
    priority: str
    status: str
    resolution: str | None = None


async def find(memory: Memory, scope: Scope, **metadata: str) -> list[Record]:
    return await memory.find(scope, Query(kinds=("ticket",), metadata=metadata), inherited=False)


async def listed(memory: Memory, scope: Scope, **metadata: str) -> list[Ticket]:
    """Newest first."""
    return [Ticket(**record.metadata) for record in reversed(await find(memory, scope, **metadata))]


async def backlog(memory: Memory, tenant: Scope) -> int:
    return sum([len(await find(memory, scope, status="open")) for scope in await memory.scopes(tenant)])


async def close(memory: Memory, scope: Scope, ticket_id: str, resolution: str) -> dict[str, Any]:
    if not (found := await find(memory, scope, ticket_id=ticket_id, status="open")):
        raise NotFoundError("this customer has no open ticket with that id")
    closed = found[0].metadata | {"status": "closed", "resolution": resolution}
    ticket = found[0].replace(text=f"{found[0].text}\nIt was closed: {resolution}", metadata=closed)
    await memory.commit(scope, Changes(update=[ticket], reason="close_ticket"))
    return closed


def quoted(ticket: Record) -> str:
    return json.dumps(ticket.metadata, ensure_ascii=False)


@tool(triggers=["ticket", "bug", "broken", "problem"])
async def open_ticket(call: ToolCall, subject: Text, priority: Literal["low", "normal", "high"] = "normal") -> Any:
    """Open a support ticket for a problem that cannot be solved now."""
    id = f"T-{secrets.token_hex(4).upper()}"
    ticket = {"ticket_id": id, "subject": subject, "priority": priority, "status": "open"}
    text = f"Ticket {id} was opened: {subject}"
    await call.memory.remember(call.scope, text, kind="ticket", label="TICKET", source="tool", metadata=ticket)
    return ticket


@tool(read_only=True, triggers=["ticket"])
async def list_tickets(call: ToolCall) -> list[dict[str, Any]]:
    """List this customer's tickets, open and closed, newest first."""
    return [ticket.metadata for ticket in reversed(await find(call.memory, call.scope))]


@tool(triggers=["close ticket", "solved", "resolved"])
async def close_ticket(call: ToolCall, ticket_id: str, resolution: Text) -> dict[str, Any]:
    """Close one of this customer's tickets, saying how it was resolved."""
    return await close(call.memory, call.scope, ticket_id, resolution)
