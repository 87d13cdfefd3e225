"""Memory for an agent that runs elsewhere: the briefing before its reply, the check on it, and learning after it."""

from typing import TYPE_CHECKING, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, create_model

from dormio import Briefing, Committed, Finding, Hit, InputError, Query, Record
from dormio_server.call import Admitted
from dormio_server.paging import Body, Page, Paged
from dormio_server.routes.memories import page_of

router = APIRouter(prefix="/memory", tags=["memory"])

MAX_TOKENS = 1_000_000
MAX_READ = 100
"""Messages that one request may have the model read. That takes at most 25 calls, as a chat turn may by default."""
_CONDITIONS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in Query.model_fields.items()
    if name not in ("now", "order", "offset", "limit")
}

if TYPE_CHECKING:
    Conditions = Body
else:
    Conditions = create_model("Conditions", __base__=Body, **_CONDITIONS)


class NewMessages(Body):
    messages: list[dict[str, Any]] = Field(
        description="OpenAI-style. One with an `id` or a `timestamp` is stored once, however often it is sent.",
        examples=[[{"role": "user", "content": "I live in Porto."}]],
    )
    conversation: str | None = None
    reason: str = Field(default="add_messages", max_length=256)
    dry_run: bool = False
    with_model: bool = Field(
        default=False, description=f"Have the tenant's chat model read them too: {MAX_READ} messages at most."
    )


class BriefingRequest(Body):
    message: str = ""
    conversation: str | None = None
    max_tokens: int = Field(default=1000, ge=1, le=MAX_TOKENS)


class BriefingParts(BaseModel):
    text: str
    standing: str
    recalled: str
    hits: list[Hit]
    left_out: list[Hit]


class SearchRequest(Conditions):
    query: str
    limit: int = 10


class ContextRequest(Conditions):
    query: str
    max_tokens: int = Field(default=1000, ge=1, le=MAX_TOKENS)


class Context(BaseModel):
    text: str


class FindRequest(Conditions):
    order: Literal["position", "-position", "at", "-at", "version"] = "position"
    inherited: bool = True


class ForgetRequest(Body):
    id: str


class CheckRequest(Body):
    reply: str
    messages: list[dict[str, Any]] = Field(description="Those before the reply, with tool calls and their results.")
    tools: list[dict[str, Any]] = Field(default=[], description="Those that the agent has, as its provider takes them.")
    briefing: str = ""
    hits: list[Hit] = Field(default=[], description="The briefing's, so that the assistant's own word is no evidence.")
    final: bool = Field(default=True, description="False when tool calls come with the reply.")
    may: Literal["observe", "refuse", "revise"] = "observe"
    modes: dict[str, Literal["off", "observe", "revise", "refuse"]] | None = None


class Verdict(BaseModel):
    findings: list[Finding]
    action: Literal["observed", "revised", "refused"]
    refusal: str


@router.post("/messages")
async def add_messages(call: Admitted, body: NewMessages) -> Committed:
    """Store messages and the facts that they state."""
    if body.with_model and len(body.messages) > MAX_READ:
        raise InputError(f"with_model takes at most {MAX_READ} messages in a request; send them in parts")
    work = call.memory.add_messages(call.scope, **dict(body))
    return await (call.unless_left(work) if body.with_model else work)


@router.post("/briefing")
async def get_briefing(call: Admitted, body: BriefingRequest) -> BriefingParts:
    """What to know before answering a message: what always applies, then what most likely bears on it."""
    told = await call.memory.briefing(call.scope, **dict(body))
    return BriefingParts(text=told, **vars(told))


@router.post("/search")
async def search_with_filters(call: Admitted, body: SearchRequest) -> Page[Hit]:
    """The best first, among the records that meet the conditions."""
    return Page(items=await call.memory.recall(call.scope, body.query, limit=body.limit, where=_query(body)), next=None)


@router.post("/context")
async def get_context(call: Admitted, body: ContextRequest) -> Context:
    """What is stored about the query, as text for a prompt; empty when nothing is relevant."""
    text = await call.memory.context(call.scope, body.query, max_tokens=body.max_tokens, where=_query(body))
    return Context(text=text)


@router.post("/relevant")
async def get_relevant(call: Admitted, body: ContextRequest) -> Page[Hit]:
    """The hits that the context would show."""
    hits = await call.memory.relevant(call.scope, body.query, max_tokens=body.max_tokens, where=_query(body))
    return Page(items=hits, next=None)


@router.post("/find")
async def find_memories(call: Admitted, body: FindRequest, window: Paged) -> Page[Record]:
    """The records that meet the conditions."""
    return await page_of(call, _query(body).replace(order=body.order), window, body.inherited)


@router.post("/forget")
async def forget_and_report(call: Admitted, body: ForgetRequest) -> Committed:
    """Forget a record for good, and say what went with it."""
    return await call.memory.forget(call.scope, body.id)


@router.post("/check")
async def check_reply(call: Admitted, body: CheckRequest) -> Verdict:
    """What the detectors flag in a reply, and what to do about it."""
    arguments = dict(body)
    arguments["briefing"] = Briefing(recalled=body.briefing, hits=arguments.pop("hits"))
    found = await call.memory.check(call.scope, **arguments)
    return Verdict(findings=found, action=found.action, refusal=found.refusal)


def _query(body: Conditions) -> Query:
    return Query().replace(**{name: getattr(body, name) for name in _CONDITIONS})
