"""A call's options, which have OpenAI's names, in each provider's own terms."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dormio import ModelCall, ModelError
from dormio_providers.clients import is_a

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_FIELDS = {
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "seed": ("seed",),
    "stop": ("stop", "stop_sequences"),
    "max_tokens": ("max_tokens", "max_output_tokens", "num_predict"),
    "presence_penalty": ("presence_penalty",),
    "frequency_penalty": ("frequency_penalty",),
    "logit_bias": ("logit_bias",),
}
_OPENAI_ONLY = ("reasoning_effort", "verbosity")
_NOT_IN_RESPONSES = ("seed", "stop", "presence_penalty", "frequency_penalty", "logit_bias")
_AS_JSON = "Answer with one JSON object, and nothing else."


def applied(call: ModelCall) -> ModelCall:
    """A sampling option that the provider lacks is left out. One that shapes the answer is met, or refused."""
    if not call.options:
        return call
    model, messages, fields = call.model, call.messages, _sampling(call)
    if wanted := call.options.get("response_format"):
        schema = wanted.get("json_schema", {}).get("schema")
        native, is_enforced = _format(call, wanted, schema)
        fields |= native
        if not is_enforced:
            messages = _told(
                messages, _AS_JSON + f" It must fit this JSON Schema:\n{json.dumps(schema)}" * bool(schema)
            )
    call = replace(call, model=model.model_copy(update=fields) if fields else model, messages=messages)
    return _with_tool_choice(call) if call.tools else call


def refuse_fetching(call: ModelCall) -> None:
    """Gemini's client would fetch an image's URL from this machine, for whoever sent it. Ollama takes no URL."""
    parts = (part for message in call.messages if isinstance(message.content, list) for part in message.content)
    urls = (part["image_url"]["url"] for part in parts if isinstance(part, dict) and part.get("type") == "image_url")
    if is_a(call.model, "ChatGoogleGenerativeAI", "ChatOllama") and not all(url.startswith("data:") for url in urls):
        raise ModelError(f"{call.model_name} takes an image as its bytes or a data URL, not as a link", status=400)


def _sampling(call: ModelCall) -> dict[str, Any]:
    model, options = call.model, dict(call.options)
    if _uses_responses(call):
        options = {name: value for name, value in options.items() if name not in _NOT_IN_RESPONSES}
    if is_a(model, "ChatAnthropic") and "temperature" in options:  # its scale ends at 1, and it refuses both together
        options |= {"temperature": min(options["temperature"], 1), "top_p": None}
    fields = {name: options[name] for name in _OPENAI_ONLY if name in options and is_a(model, "BaseChatOpenAI")}
    for name in _FIELDS.keys() & options.keys():
        if field := next((field for field in _FIELDS[name] if hasattr(model, field)), None):
            ceiling = getattr(model, field) if name == "max_tokens" else None  # the operator's
            fields[field] = min(options[name], ceiling) if ceiling and ceiling > 0 else options[name]
    return fields


def _format(call: ModelCall, wanted: Mapping[str, Any], schema: Any) -> tuple[dict[str, Any], bool]:
    """The model's fields that ask for this format, and whether they say all of it."""
    model: Any = call.model
    if _uses_responses(call):
        return {"model_kwargs": model.model_kwargs | {"response_format": wanted}}, True
    if is_a(model, "BaseChatOpenAI"):
        # As an argument, it would make the client parse the stream, and refuse any tool that is not strict.
        takes_schemas = not is_a(model, "ChatDeepSeek")
        sent = wanted if takes_schemas else {"type": "json_object"}
        return {"extra_body": {**(model.extra_body or {}), "response_format": sent}}, takes_schemas
    if is_a(model, "ChatAnthropic") and schema:
        from anthropic import transform_schema

        try:
            sent = {"type": "json_schema", "schema": transform_schema(schema)}
        except (ValueError, TypeError, AttributeError, AssertionError):
            raise ModelError(f"{call.model_name} cannot take the schema of this response_format", status=400) from None
        return {"output_config": {**(model.output_config or {}), "format": sent}}, True
    if is_a(model, "ChatGoogleGenerativeAI"):
        return {"response_mime_type": "application/json", "response_schema": schema}, True
    return ({"format": schema or "json"} if is_a(model, "ChatOllama") else {}), False


def _with_tool_choice(call: ModelCall) -> ModelCall:
    model, choice = call.model, call.options.get("tool_choice", "auto")
    is_claude, bound = is_a(model, "ChatAnthropic"), dict[str, Any]()
    if "parallel_tool_calls" in call.options and choice != "none" and (is_claude or is_a(model, "BaseChatOpenAI")):
        bound["parallel_tool_calls"] = call.options["parallel_tool_calls"]
    if choice == "none":
        if not is_a(model, "BaseChatOpenAI", "ChatAnthropic", "ChatGoogleGenerativeAI"):
            return replace(call, tools=())
        bound["tool_choice"] = {"type": "none"} if is_claude else "none"
    elif choice != "auto":
        thinks = is_claude and (getattr(model, "thinking", None) or {}).get("type") in ("enabled", "adaptive")
        if thinks or is_a(model, "ChatOllama"):  # their clients would drop the choice, and go on
            raise ModelError(f"{call.model_name} cannot be made to call a tool; leave out tool_choice", status=400)
        bound["tool_choice"] = "any" if choice == "required" else choice["function"]["name"]
    return replace(call, tool_options=bound)


def _uses_responses(call: ModelCall) -> bool:
    asks = getattr(call.model, "_use_responses_api", None)
    return bool(asks and asks({"tools": [tool.spec for tool in call.tools]}))


def _told(messages: Sequence[BaseMessage], text: str) -> list[BaseMessage]:
    """The text goes last, so that what a provider has cached stays as it is."""
    at = max(index for index, message in enumerate(messages) if message.type == "human")
    own = messages[at].content
    content = f"{own}\n\n{text}" if isinstance(own, str) else [*own, {"type": "text", "text": text}]
    return [*messages[:at], messages[at].model_copy(update={"content": content}), *messages[at + 1 :]]
