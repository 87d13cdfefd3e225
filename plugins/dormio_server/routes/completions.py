"""OpenAI's chat completions, so that any of its clients gets memory by changing its base URL."""

import json
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header
from pydantic import BaseModel, Field
from sse_starlette import EventSourceResponse

from dormio import (
    Event,
    InputError,
    Record,
    Reply,
    Tool,
    ToolCall,
    ToolResult,
    events,
    stable_id,
    to_records,
    vocabulary,
)
from dormio_server.call import Admitted, Call
from dormio_server.client_turn import ClientTurn, ClientTurns
from dormio_server.failures import refusal_for
from dormio_server.streams import TURN, Events, reply_of, respond

router = APIRouter(tags=["OpenAI"])

MODEL = "dormio"

Finish = Literal["stop", "tool_calls", "length", "content_filter"]


class Function(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None


class ClientTool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class StreamOptions(BaseModel):
    include_usage: bool = False


class CompletionRequest(BaseModel):
    """Other fields, such as `model` and `temperature`, are accepted and ignored: the server's settings decide."""

    messages: list[dict[str, Any]] = Field(min_length=1, max_length=10_000)
    tools: list[ClientTool] | None = Field(default=None, max_length=128)
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class Choice(BaseModel):
    index: int = 0
    message: dict[str, Any]
    finish_reason: Finish


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str = MODEL
    choices: list[Choice]
    usage: dict[str, int]


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[dict[str, str | int]]


@router.get("/models")
async def list_models(call: Admitted) -> Models:
    return Models(data=[{"id": MODEL, "object": "model", "created": 0, "owned_by": "dormio"}])


@router.post(
    "/chat/completions", response_model=Completion, responses={200: {"content": {"text/event-stream": {}}}}, **TURN
)
async def complete_chat(
    call: Admitted, body: CompletionRequest, x_dormio_conversation: Annotated[str | None, Header()] = None
) -> Completion | EventSourceResponse:
    """One turn on the client's own history. The client's tools are called back in OpenAI's way."""
    turn = await _begin(call, body, x_dormio_conversation)
    if body.stream:
        usage = bool(body.stream_options and body.stream_options.include_usage)
        return await respond(call, turn, lambda event: _chunks(event, usage))
    reply = await reply_of(call, turn)
    calls, notice = _waiting(reply)
    message = {"role": "assistant", "content": (reply.text + notice).strip()} | ({"tool_calls": calls} if calls else {})
    choice = Choice(message=message | _refusal(reply), finish_reason=_finish(reply, calls))
    return Completion(id=f"chatcmpl-{reply.run}", created=int(time.time()), choices=[choice], usage=_usage(reply))


async def _begin(call: Call, body: CompletionRequest, conversation: str | None) -> Events:
    now = call.host.now()
    records = to_records(body.messages, None, now)
    asked = [index for index, record in enumerate(records) if record.source == "user"]
    if not asked or records[-1].source == "assistant":
        raise InputError("messages must end with the user's text, or with the results of tool calls")
    rules = [m | {"role": "user"} for m in body.messages if m.get("role") in ("system", "developer")]
    system = "\n\n".join(record.text for record in to_records(rules, None, now))
    conversation = conversation or f"openai-{stable_id(system, records[asked[0]].text)}"
    tools = [_client_tool(call, tool.function) for tool in body.tools or ()]
    notes = {ClientTurns.name: ClientTurn(system, records[: asked[-1]], tools)}
    if records[-1].source != "user":
        return await _answer(call, conversation, records[asked[-1] :], notes)
    return call.agent.stream(
        records[-1].text,
        scope=call.scope,
        conversation=conversation,
        role=call.role,
        notes=notes,
        idempotency_key=call.idempotency_key,
    )


async def _answer(call: Call, conversation: str, records: list[Record], notes: dict[str, ClientTurn]) -> Events:
    """Give each waiting call its result. The last one lets the turn go on."""
    results = {vocabulary.TOOL_CALL_ID.of(record): record.text for record in records if record.source == "tool"}
    waiting = [pause for pause in await call.agent.pauses(call.scope, conversation) if pause.kind == "client"]
    if not waiting or any(pause.call_id not in results for pause in waiting):
        raise InputError("the tool messages must answer exactly the calls of the last reply, which can be done once")
    *earlier, last = (
        call.agent.stream_resume(
            pause.token, "provide_result", scope=call.scope, result=results[pause.call_id], notes=notes
        )
        for pause in waiting
    )
    for turn in earlier:
        await reply_of(call, turn)
    return last


def _client_tool(call: Call, function: Function) -> Tool:
    if function.name in call.memory.registry.tools:
        raise InputError(f'the server has a tool named "{function.name}" already')

    async def run(_: ToolCall) -> ToolResult:
        return ToolResult("Error: only the client can run this tool.", "error")

    # The client checks its own tool's arguments, so the server never evaluates a schema that a request sent.
    parameters = function.parameters or {"type": "object", "properties": {}}
    return Tool(function.name, function.description or "", parameters, run, always=True, client=True, arguments=_Any)


class _Any(BaseModel, extra="allow"):
    pass


def _waiting(reply: Reply) -> tuple[list[dict[str, Any]], str]:
    """The calls for the client to run, and a notice of those that wait for something this protocol cannot give."""
    calls = [
        {"id": pause.call_id, "type": "function", "function": {"name": pause.tool, "arguments": json.dumps(pause.args)}}
        for pause in reply.pauses
        if pause.kind == "client"
    ]
    others = ", ".join(pause.tool for pause in reply.pauses if pause.kind != "client")
    return calls, others and f"\n\n[Not done yet: {others} needs approval in conversation {reply.conversation}.]"


def _finish(reply: Reply, calls: list[dict[str, Any]]) -> Finish:
    if reply.stopped == "length" or reply.stopped == "content_filter":
        return reply.stopped
    return "tool_calls" if calls else "stop"


def _refusal(reply: Reply) -> dict[str, str]:
    return {"refusal": reply.text} if reply.stopped == "model_refusal" else {}


def _usage(reply: Reply) -> dict[str, int]:
    read, written = reply.input_tokens, reply.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _chunks(event: Event, usage: bool) -> Iterator[dict[str, str]]:
    def chunk(delta: dict[str, Any] | None, finish: str | None = None, **more: Any) -> dict[str, str]:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": f"chatcmpl-{event.run}", "object": "chat.completion.chunk", "created": int(time.time())}
        return {"data": json.dumps(head | {"model": MODEL, "choices": choices} | more)}

    if isinstance(event, events.Text):
        yield chunk({"content": event.text})
    elif isinstance(event, events.Error):
        yield {"data": refusal_for(event.error).body}
    elif isinstance(event, events.Done):
        calls, notice = _waiting(event.reply)
        indexed = {"tool_calls": [{"index": index, **call} for index, call in enumerate(calls)]} if calls else {}
        yield chunk({"role": "assistant", "content": notice} | indexed | _refusal(event.reply))
        yield chunk({}, _finish(event.reply, calls))
        if usage:
            yield chunk(None, usage=_usage(event.reply))
        yield {"data": "[DONE]"}
