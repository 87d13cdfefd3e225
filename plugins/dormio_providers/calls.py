"""Shapes each call as its provider requires, and adds advice to a failure."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from dormio import Host, Middleware, ModelCall, ModelError, Step
from dormio_providers import claude, deepseek, ollama, options
from dormio_providers.clients import is_a

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

T = TypeVar("T")

_ADVICE = {
    400: "the provider refused the request as it stands; check model_options and the tools' schemas",
    401: "the key was not accepted; check it in the environment, .env or model_options",
    403: "the key may not use this model",
    404: "check the model's name and base_url, and that the server has the model",
    429: "the rate limit or the quota is used up; wait, or check the account",
}


class ProviderCalls(Middleware):
    name = "providers"
    innermost = True  # what it signs or measures must be what is sent

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        if step.kind == "run" and (turn := step.turn) and is_a(model := self._host.model(turn.scope), "ChatOllama"):
            budget = ollama.prompt_budget(model, turn.settings.max_prompt_tokens)
            turn.settings = turn.settings.model_copy(update={"max_prompt_tokens": budget})
        return await proceed()

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        if call.tools and _drops_streamed_calls(call.model):
            call.model.disable_streaming = True
        options.refuse_fetching(call)
        call = options.applied(call)
        try:
            if is_a(call.model, "ChatAnthropic"):
                return await claude.send(call, proceed)
            if is_a(call.model, "ChatDeepSeek"):
                return await deepseek.send(self._host, call, proceed)
            if is_a(call.model, "ChatOllama"):
                call = ollama.fitted(call, self._host.config.for_scope(call.scope).max_prompt_tokens)
            return await proceed(call)
        except ModelError as error:
            if advice := _advice(error.__cause__, error.status):
                raise ModelError(f"{error}: {advice}", status=error.status) from error.__cause__
            raise


def _drops_streamed_calls(model: object) -> bool:
    """LangChain's own test model streams only a message's text."""
    return getattr(getattr(model, "_stream", None), "__qualname__", "") == "GenericFakeChatModel._stream"


def _advice(cause: BaseException | None, status: int | None) -> str | None:
    if cause is None:
        return None
    if is_a(cause, "ContextOverflowError"):
        return "the prompt is too long for this model; lower max_prompt_tokens"
    if status:
        return "the provider is having trouble; try again shortly" if status >= 500 else _ADVICE.get(status)
    if is_a(cause, "TimeoutError", "ModelTimeoutError", "TimeoutException"):
        return "the server did not answer in time; try again, or raise timeout in model_options"
    if is_a(cause, "ConnectionError", "ModelConnectionError", "TransportError"):
        return "the server cannot be reached; check that it is running, base_url and the network"
    return _advice(cause.__cause__, None)
