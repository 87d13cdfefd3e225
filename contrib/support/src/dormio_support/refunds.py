"""Refunds. The tool itself asks for approval, so no configuration can leave it out."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from dormio import Event, Query, ToolCall, tool


class RefundRequest(BaseModel):
    """What the approver is shown."""

    order_id: str
    amount: float
    reason: str
    already_refunded: float


@dataclass(frozen=True)
class RefundApproved(Event):
    """Observe this to tell the billing system: the plugin itself moves no money."""

    type = "refund_approved"
    refund_id: str
    order_id: str
    amount: float


@tool(triggers=["refund", "money back", "charged twice"])
async def refund(
    call: ToolCall,
    order_id: Annotated[str, Field(min_length=1, max_length=100)],
    amount: Annotated[float, Field(gt=0)],
    reason: Annotated[str, Field(max_length=500)] = "",
) -> dict[str, Any]:
    """Ask for a refund on an order. A person must approve it before it is recorded."""
    same_order = Query(kinds=("refund",), metadata={"order_id": order_id})
    earlier = sum(each.metadata["amount"] for each in await call.memory.find(call.scope, same_order, inherited=False))
    call.interrupt(
        "approve_refund", RefundRequest(order_id=order_id, amount=amount, reason=reason, already_refunded=earlier)
    )

    id = f"R-{secrets.token_hex(4).upper()}"
    approved = {"refund_id": id, "order_id": order_id, "amount": amount, "reason": reason, "status": "approved"}
    text = f"Refund {id} of {amount:.2f} on order {order_id} was approved."
    await call.memory.remember(call.scope, text, kind="refund", label="REFUND", source="tool", metadata=approved)
    if call.turn:
        call.turn.emit(RefundApproved(id, order_id, amount))
    return approved
