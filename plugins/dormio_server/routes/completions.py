"""OpenAI's chat completions, so that any of its clients gets memory by changing its base URL."""

import json
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header
from pydantic import BaseModel
from sse_starlette import EventSourceResponse

from dormio import Event, Reply, events, stable_id
from dormio_server.bodies import LIMIT_KEY
from dormio_server.call import Admitted, Call
from dormio_server.client_turn import ClientTurn, ClientTurns
from dormio_server.completion_request import CompletionRequest
from dormio_server.failures import Refusal, refusal_for
from dormio_server.shared_keys import narrowed
from dormio_server.side_prompts import answer_plainly, is_side_prompt, is_wrapped
from dormio_server.streams import TURN, Events, reply_of, respond

router = APIRouter(tags=["OpenAI"])

MODEL = "dormio"
MAX_BODY = 32_000_000
"""A client sends all of a conversation's images again with each message."""
NO_RESPONSES = (
    "Dormio does not serve the Responses API; use /v1/chat/completions. In the OpenAI Agents SDK, call "
    'set_default_openai_api("chat_completions"). Or call OpenAI itself, through dormio_adapters.with_memory.'
)

Finish = Literal["stop", "tool_calls", "length", "content_filter"]
Named = Annotated[str | None, Header()]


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
    return Models(data=[await get_model(call, MODEL)])


@router.get("/models/{name:path}")
async def get_model(call: Admitted, name: str) -> dict[str, str | int]:
    """Any name is served, by the server's own model."""
    return {"id": name, "object": "model", "created": 0, "owned_by": "dormio"}


@router.post("/responses", include_in_schema=False)
async def refuse_responses(call: Admitted) -> None:
    raise Refusal(404, "unsupported", NO_RESPONSES)


@router.post(
    "/chat/completions",
    response_model=Completion,
    responses={200: {"content": {"text/event-stream": {}}}},
    openapi_extra=TURN["openapi_extra"] | {LIMIT_KEY: MAX_BODY},
)
async def complete_chat(
    call: Admitted,
    body: CompletionRequest,
    x_dormio_conversation: Named = None,
    x_dormio_remember: Annotated[bool, Header(description="false stores nothing of this request.")] = True,
    x_openwebui_user_id: Annotated[str | None, Header(description="In place of `user`.")] = None,
) -> Completion | EventSourceResponse:
    """One turn on the client's own history. The client's tools are called back in OpenAI's way."""
    client = body.turn(call.host.now(), call.memory.registry.tools)
    if is_side_prompt(client, call.host.settings_for(call.scope).side_prompts):
        turn = answer_plainly(call, client)
    else:
        own = await narrowed(call, body.user or body.safety_identifier or x_openwebui_user_id)
        turn = _turn(own, client, x_dormio_conversation, body.remember and x_dormio_remember and not is_wrapped(client))
    is_json = "response_format" in client.options
    if body.stream:
        usage = bool(body.stream_options and body.stream_options.include_usage)
        return await respond(call, turn, _Chunks(usage, is_json).of)
    reply = await reply_of(call, turn)
    message, finish = _message(reply, reply.text, is_json)
    content = message["content"].strip() or (None if message.keys() & {"tool_calls", "refusal"} else "")
    choice = Choice(message={"role": "assistant"} | message | {"content": content}, finish_reason=finish)
    return Completion(id=f"chatcmpl-{reply.run}", created=int(time.time()), choices=[choice], usage=_usage(reply))


def _turn(call: Call, client: ClientTurn, conversation: str | None, remember: bool) -> Events:
    opening = next(record for record in (*client.history, client.question) if record.source == "user")
    key = call.idempotency_key
    return call.agent.stream(
        client.question.text,
        scope=call.scope,
        conversation=conversation or f"openai-{stable_id(opening.text)}",
        role=call.role,
        notes={ClientTurns.name: client},
        idempotency_key=stable_id(key, len(client.steps)) if key and client.steps else key,
        remember=remember,
    )


def _message(reply: Reply, text: str, is_json: bool) -> tuple[dict[str, Any], Finish]:
    """The end of the answer. Where JSON was asked for, Dormio's own words go in `refusal`, which no client parses."""
    calls = [
        {"id": pause.call_id, "type": "function", "function": {"name": pause.tool, "arguments": json.dumps(pause.args)}}
        for pause in reply.pauses
        if pause.kind == "client"
    ]
    waiting = ", ".join(pause.tool for pause in reply.pauses if pause.kind != "client")
    notice = waiting and f"\n\n[Not done yet: {waiting} needs approval in conversation {reply.conversation}.]"
    message: dict[str, Any] = {"content": text + notice} | ({"tool_calls": calls} if calls else {})
    if is_json and (notice or reply.stopped in ("refused", "step_limit")):
        message |= {"content": "", "refusal": (reply.text + notice).strip()}
    elif reply.stopped == "model_refusal":
        message["refusal"] = reply.text
    if reply.stopped == "length" or reply.stopped == "content_filter":
        return message, reply.stopped
    return message, "tool_calls" if calls else "stop"


def _usage(reply: Reply) -> dict[str, int]:
    read, written = reply.input_tokens, reply.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


class _Chunks:
    """JSON comes whole at the end, since text beside one of the server's own calls would spoil it."""

    def __init__(self, with_usage: bool, is_json: bool) -> None:
        self._with_usage, self._is_json = with_usage, is_json
        self._opening = {"role": "assistant"}

    def of(self, event: Event) -> Iterator[dict[str, str]]:
        if isinstance(event, events.Text) and not self._is_json:
            yield self._chunk(event, {"content": event.text})
        elif isinstance(event, events.Error):
            yield {"data": refusal_for(event.error).body}
        elif isinstance(event, events.Done):
            message, finish = _message(event.reply, event.reply.text if self._is_json else "", self._is_json)
            for index, call in enumerate(message.get("tool_calls", ())):
                call["index"] = index
            yield self._chunk(event, message)
            yield self._chunk(event, {}, finish)
            if self._with_usage:
                yield self._chunk(event, None, usage=_usage(event.reply))
            yield {"data": "[DONE]"}

    def _chunk(self, event: Event, delta: Any, finish: str | None = None, **more: Any) -> dict[str, str]:
        choices = [] if delta is None else [{"index": 0, "delta": self._opening | delta, "finish_reason": finish}]
        self._opening = {}
        head = {"id": f"chatcmpl-{event.run}", "object": "chat.completion.chunk", "created": int(time.time())}
        return {"data": json.dumps(head | {"model": MODEL, "choices": choices} | more)}
