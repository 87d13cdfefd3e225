"""Each tenant's chat model, and the one way in which Dormio and its plugins call it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, cast

from dormio.contracts.model_call import ModelCall
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings
from dormio.errors import ConfigError, DormioError, ModelError, status_of
from dormio.events import Event, Request
from dormio.hosting.failures import log
from dormio.hosting.middleware import Chains
from dormio.hosting.observers import Observers
from dormio.hosting.openers import open_setting
from dormio.hosting.registry import Registry
from dormio.hosting.stopping import check_stop, whole_calls

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage

MAX_ANSWER_CHARS = 500_000  # about 128,000 tokens, the most that providers write at once


class ModelName(str):
    """The `model` setting as a provider gets it: the string, with that tenant's `model_options` as `options`."""

    options: dict[str, Any]

    def __new__(cls, name: str, settings: Settings) -> ModelName:
        self = super().__new__(cls, name)
        self.options = dict(settings.model_options)
        return self


class Models:
    def __init__(self, settings: Settings, registry: Registry, middleware: Chains, observers: Observers) -> None:
        self._settings = settings
        self._registry = registry
        self._middleware = middleware
        self._observers = observers
        self._opened: dict[int, BaseChatModel] = {}

    def get(self, scope: Scope | None) -> BaseChatModel | None:
        settings = self._settings.for_scope(scope) if scope else self._settings
        if (settings.model, settings.model_options) == (self._settings.model, self._settings.model_options):
            settings = self._settings
        if not isinstance(settings.model, str):
            if settings.model is not None and not hasattr(settings.model, "astream"):
                raise ConfigError('"model" is a LangChain chat model or a string such as "openai:NAME"')
            return cast("BaseChatModel | None", settings.model)
        if id(settings) not in self._opened:
            name = ModelName(settings.model, settings)
            self._opened[id(settings)] = open_setting(self._registry["providers"], "model", name)
        return self._opened[id(settings)]

    def require(self, scope: Scope) -> BaseChatModel:
        if (model := self.get(scope)) is None:
            raise ConfigError('no chat model is set; give one as model = "provider:name" or DORMIO_MODEL')
        return model

    def reset(self) -> None:
        """Drop the clients, which are tied to the event loop."""
        self._opened.clear()

    async def call(self, call: ModelCall) -> AIMessage:
        return await self._middleware.call("model_call", call, self._send)

    async def _send(self, call: ModelCall) -> AIMessage:
        specs = tuple(tool.spec for tool in sorted(call.tools, key=lambda tool: tool.name))
        self._observers.emit(Request(call.purpose, tuple(call.messages), specs, scope=call.scope, run=call.run))
        seconds = self._settings.for_scope(call.scope).model_timeout
        try:
            async with asyncio.timeout(seconds) as limit:
                message = await (_stream(call, specs) if call.purpose == "reply" else _invoke(call))
        except DormioError:
            raise
        except Exception as error:
            if limit.expired():
                raise ModelError(f"{call.model_name} did not finish in {seconds:g} seconds (model_timeout)") from None
            # A provider's own message may quote the prompt or the key, so it stays in the cause.
            status = status_of(error)
            cause = type(error).__name__ + (f" (HTTP {status})" if status else "")
            raise ModelError(f"the call to {call.model_name} failed: {cause}", status=status) from error
        if usage := call.usage(message):
            emit: Callable[[Event], None] = call.turn.emit if call.turn else self._observers.emit
            emit(usage)
        check_stop(call, message)
        return message


async def _invoke(call: ModelCall) -> AIMessage:
    if call.schema is None:
        return await call.model.ainvoke(list(call.messages))
    options: dict[str, Any] = {"method": call.schema_method} if call.schema_method else {}
    structured = call.model.with_structured_output(call.schema, include_raw=True, **options)
    answer: Any = await structured.ainvoke(list(call.messages))
    message: AIMessage = answer["raw"]
    message.additional_kwargs["parsed"] = answer["parsed"]
    return message


async def _stream(call: ModelCall, specs: Sequence[dict[str, Any]]) -> AIMessage:
    model: Any = call.model
    try:
        model = model.bind_tools(list(specs), **call.tool_options) if specs else model
    except NotImplementedError:
        log.warning("%s cannot call tools, so it is offered none", call.model_name)
    chunks, written = [], 0
    async with aclosing(model.astream(list(call.messages))) as stream:
        async for chunk in stream:
            chunks.append(chunk)
            call.on_chunk(chunk)
            reasoning = _reasoning(chunk)
            if reasoning:
                call.on_reasoning(reasoning)
            if piece := str(chunk.text):
                call.on_text(piece)
            arguments = sum(len(part["args"] or "") for part in getattr(chunk, "tool_call_chunks", ()))
            written += max(1, len(piece) + len(reasoning) + arguments)
            if written > MAX_ANSWER_CHARS:
                fault = f"{call.model_name} was stopped after writing {MAX_ANSWER_CHARS:,} characters"
                raise ModelError(fault, retryable=False)
    return whole_calls(chunks[0] + chunks[1:] if chunks[1:] else chunks[0])


def _reasoning(chunk: AIMessage) -> str:
    if isinstance(chunk.content, str) and not chunk.additional_kwargs:
        return ""
    return "".join(block.get("reasoning") or "" for block in chunk.content_blocks if block["type"] == "reasoning")
