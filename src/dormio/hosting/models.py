"""Each tenant's chat model, and the one way in which Dormio and its plugins call it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from dormio.contracts.model_call import ModelCall
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings
from dormio.errors import ConfigError, DormioError, ModelError
from dormio.events import Event, Request
from dormio.hosting.failures import log
from dormio.hosting.middleware import Chains
from dormio.hosting.observers import Observers
from dormio.hosting.openers import open_setting
from dormio.hosting.registry import Registry

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage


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
            emit: Callable[[Event], None] = call.turn.emit if call.turn else self._observers.emit
            emit(usage)
        return message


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
