"""One model call, through the middleware. Every call that Dormio or a plugin makes goes this way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel

from dormio.background import log
from dormio.errors import DormioError, ModelError
from dormio.events import Event, Request, Usage
from dormio.scope import Scope
from dormio.tools import Tool

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

    from dormio.runtime import Runtime
    from dormio.turn import Turn


def _ignore(_: object) -> None:
    return None


@dataclass(frozen=True)
class ModelCall:
    """Middleware changes one with `dataclasses.replace`.

    The reply is the text of the message that comes back; `on_text` only streams it. To hide something, change both.
    """

    model: BaseChatModel
    messages: Sequence[BaseMessage]
    scope: Scope
    purpose: str
    """`reply` for the turn's own calls, which alone are streamed; otherwise the caller's word."""
    turn: Turn | None = None
    tools: Sequence[Tool] = ()
    schema: type[BaseModel] | None = None
    stable: int = 0
    """How many leading messages will be the same in the next turn, and are worth caching."""
    on_text: Callable[[str], None] = _ignore
    on_reasoning: Callable[[str], None] = _ignore
    on_chunk: Callable[[AIMessageChunk], None] = _ignore

    @property
    def run(self) -> str | None:
        return self.turn.run if self.turn else None

    @property
    def model_name(self) -> str:
        name = getattr(self.model, "model_name", None) or getattr(self.model, "model", None)
        return name if isinstance(name, str) else type(self.model).__name__

    def usage(self, message: AIMessage) -> Usage | None:
        """What the answer to this call cost, if the provider said."""
        if not (counts := message.usage_metadata):
            return None
        details = cast("dict[str, int | None]", counts.get("input_token_details", {}))
        # Anthropic can report cache writes by lifetime alone, with a total of 0.
        written = details.get("cache_creation") or sum(n or 0 for k, n in details.items() if k.startswith("ephemeral_"))
        tokens = counts["input_tokens"], counts["output_tokens"], details.get("cache_read") or 0, written
        return Usage(self.model_name, self.purpose, *tokens, scope=self.scope, run=self.run)


async def call_model(runtime: Runtime, call: ModelCall) -> AIMessage:
    async def send(call: ModelCall) -> AIMessage:
        specs = tuple(tool.spec for tool in sorted(call.tools, key=lambda tool: tool.name))
        runtime.emit(Request(call.purpose, tuple(call.messages), specs, scope=call.scope, run=call.run))
        try:
            message = await (_stream(call, specs) if call.purpose == "reply" else _invoke(call))
        except DormioError:
            raise
        except Exception as error:
            # A provider's own message may quote the prompt or the key, so it stays in the cause.
            status = getattr(error, "status_code", None) or getattr(error, "code", None)
            detail = f" (HTTP {status})" if isinstance(status, int) else ""
            raise ModelError(f"the call to {call.model_name} failed: {type(error).__name__}{detail}") from error
        if usage := call.usage(message):
            emit: Callable[[Event], None] = call.turn.emit if call.turn else runtime.emit
            emit(usage)
        return message

    return await runtime.through("model_call", call, send)


async def _invoke(call: ModelCall) -> AIMessage:
    if call.schema is None:
        return await call.model.ainvoke(list(call.messages))
    answer: Any = await call.model.with_structured_output(call.schema, include_raw=True).ainvoke(list(call.messages))
    message: AIMessage = answer["raw"]
    message.additional_kwargs["parsed"] = answer["parsed"]
    return message


async def _stream(call: ModelCall, specs: Sequence[dict[str, Any]]) -> AIMessage:
    from langchain_core.messages import message_chunk_to_message

    model: Any = call.model
    try:
        model = model.bind_tools(list(specs)) if specs else model
    except NotImplementedError:
        log.warning("%s cannot call tools, so it is offered none", call.model_name)
    chunks = []
    async for chunk in model.astream(list(call.messages)):
        chunks.append(chunk)
        call.on_chunk(chunk)
        if not isinstance(chunk.content, str) or chunk.additional_kwargs:
            for block in chunk.content_blocks:
                if block["type"] == "reasoning" and block.get("reasoning"):
                    call.on_reasoning(block["reasoning"])
        if piece := str(chunk.text):
            call.on_text(piece)
    return cast("AIMessage", message_chunk_to_message(chunks[0] + chunks[1:] if chunks[1:] else chunks[0]))
