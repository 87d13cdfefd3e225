"""Cache breakpoints on the way out, and advice with a failure on the way back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dormio import Middleware, ModelCall, ModelError

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

_ADVICE = {
    401: "the key was not accepted; check it in the environment, .env or model_options",
    403: "the key may not use this model",
    404: "check the model's name and base_url, and that the server has the model",
    429: "the rate limit or the quota is used up; wait, or check the account",
}


class ProviderCalls(Middleware):
    name = "providers"
    after = ("agents", "routing", "inline", "reasoning")

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        if call.stable and _is(call.model, "ChatAnthropic"):
            call = replace(call, messages=_with_breakpoints(call.messages, call.stable))
        if call.tools and _drops_streamed_calls(call.model):
            call.model.disable_streaming = True
        try:
            return await proceed(call)
        except ModelError as error:
            if advice := _advice(error.__cause__):
                raise ModelError(f"{error}: {advice}") from error.__cause__
            raise


def _drops_streamed_calls(model: object) -> bool:
    """LangChain's own test model streams only a message's text."""
    return getattr(getattr(model, "_stream", None), "__qualname__", "") == "GenericFakeChatModel._stream"


def _with_breakpoints(messages: Sequence[BaseMessage], stable: int) -> list[BaseMessage]:
    """Mark the system text, the end of the earlier turns, and within a tool loop the latest result."""
    marked = list(messages)
    for index in {0, stable - 1, *([len(messages) - 1] if messages[-1].type == "tool" else [])}:
        content = messages[index].content
        blocks: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        if str(messages[index].text).strip() and isinstance(blocks[-1], dict):
            blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
            marked[index] = messages[index].model_copy(update={"content": blocks})
    return marked


def _advice(cause: BaseException | None) -> str | None:
    if cause is None:
        return None
    status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
    if _is(cause, "ContextOverflowError"):
        return "the prompt is too long for this model; lower max_prompt_tokens"
    if isinstance(status, int):
        return "the provider is having trouble; try again shortly" if status >= 500 else _ADVICE.get(status)
    if _is(cause, "TimeoutError", "ModelTimeoutError", "TimeoutException"):
        return "the server did not answer in time; try again, or raise timeout in model_options"
    if _is(cause, "ConnectionError", "ModelConnectionError", "TransportError"):
        return "the server cannot be reached; check that it is running, base_url and the network"
    return _advice(cause.__cause__)


def _is(value: object, *classes: str) -> bool:
    """`isinstance` by name, since importing a provider's package takes a second and it may be missing."""
    return any(base.__name__ in classes for base in type(value).__mro__)
