"""What is known of a person, over HTTP. Editing, forgetting and the briefing itself are the server's own routes."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from dormio_server import Admitted, Body

from .overview import Overview, overview
from .reasons import explained

router = APIRouter(prefix="/person", tags=["memory"])


class Question(Body):
    id: str
    message: str = ""
    max_tokens: int = Field(default=1000, ge=1, le=1_000_000)


class Answer(BaseModel):
    reason: str


@router.get("")
async def get_person(call: Admitted) -> Overview:
    """The facts and statements that a briefing draws on, by topic, and which of them every answer gets."""
    return await overview(call.memory, call.scope)


@router.post("/why")
async def explain_briefing(call: Admitted, body: Question) -> Answer:
    """Why the briefing for this message shows the record, or leaves it out."""
    record = await call.memory.get(call.scope, body.id)
    found = await call.memory.briefing(call.scope, body.message, max_tokens=body.max_tokens)
    return Answer(reason=await explained(call.memory, call.scope, record, found))
