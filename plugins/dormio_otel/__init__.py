"""OpenTelemetry spans, named by the GenAI semantic conventions."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from dormio import ConfigError, Event, Host, Middleware, ModelCall, Step, ToolCall, ToolResult, events, hookimpl
from dormio.text.messages import role_of

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage
    from opentelemetry.trace import Span

__all__: list[str] = []

T = TypeVar("T")

_PROVIDERS = {  # where the conventions' name is not LangChain's
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class Settings(BaseModel):
    content: bool = False
    """Also record prompts, replies, and tools' arguments and results."""
    tracer_provider: Any = None
    """By default, the process's global one."""


class _Spans(Middleware):
    name = "otel"
    before = "*"

    def __init__(self, host: Host[Settings]) -> None:
        try:
            from opentelemetry import trace
        except ImportError:
            raise ConfigError('OpenTelemetry needs its extra: pip install "dormio[otel]"') from None
        self._host, self._trace = host, trace
        self._tracer = trace.get_tracer("dormio", tracer_provider=host.settings.tracer_provider)

    async def step(self, step: Step, proceed: Callable[[], Awaitable[T]]) -> T:
        if step.kind != "run" or not (turn := step.turn):
            with self._span(f"{step.kind} {step.name}", {"dormio.scope": step.scope}) as span:
                result = await proceed()
                if getattr(result, "error", None):  # a phase reports its failure and does not raise
                    self._fail(span, "phase_failed")
                return result
        agent = turn.persona.name if turn.persona else "dormio"
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": turn.conversation,
            "dormio.scope": turn.scope,
            "dormio.run": turn.run,
            "dormio.resumed": turn.resumed,
        }
        with self._span(f"invoke_agent {agent}", attributes) as span:
            turn.listeners.append(lambda event: self._mark_pauses(span, event))
            return await proceed()

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDERS.get(call.provider, call.provider),
            "gen_ai.request.model": call.model_name,
            "dormio.purpose": call.purpose,
        }
        with self._span(f"chat {call.model_name}", attributes, "CLIENT") as span:
            message = await proceed(call)
            if reason := message.response_metadata.get("finish_reason") or message.response_metadata.get("done_reason"):
                span.set_attribute("gen_ai.response.finish_reasons", [reason])
            if usage := call.usage(message):
                span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
                span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens)
                span.set_attribute("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens)
            if self._host.settings_for(call.scope).content:
                span.set_attribute("gen_ai.input.messages", _as_json(call.messages))
                span.set_attribute("gen_ai.output.messages", _as_json([message]))
            return message

    async def tool_call(self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
        }
        with self._span(f"execute_tool {call.name}", attributes) as span:
            result = await proceed(call)
            if result.status != "ok":
                self._fail(span, result.status)
            if self._host.settings_for(call.scope).content:
                span.set_attribute("gen_ai.tool.call.arguments", json.dumps(call.args))
                span.set_attribute("gen_ai.tool.call.result", result.text)
            return result

    def _mark_pauses(self, run: Span, event: Event) -> None:
        """A pause may end on another replica, so its span marks the moment, and `dormio.run` joins the two runs."""
        for pause in event.reply.pauses if isinstance(event, events.Done) else ():
            attributes = {
                "gen_ai.tool.name": pause.tool,
                "gen_ai.tool.call.id": pause.call_id,
                "dormio.pause": pause.kind,
            }
            self._tracer.start_span(
                f"pause {pause.tool}", self._trace.set_span_in_context(run), attributes=attributes
            ).end()

    @contextmanager
    def _span(self, name: str, attributes: dict[str, Any], kind: str = "INTERNAL") -> Iterator[Span]:
        # An exception's message may hold content, so only its type is recorded.
        with self._tracer.start_as_current_span(
            name,
            kind=self._trace.SpanKind[kind],
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                self._fail(span, type(error).__name__)
                raise

    def _fail(self, span: Span, kind: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(self._trace.StatusCode.ERROR)


def _as_json(messages: Sequence[BaseMessage]) -> str:
    return json.dumps([{"role": role_of(m.type) or m.type, "parts": _parts(m)} for m in messages])


def _parts(message: BaseMessage) -> list[dict[str, Any]]:
    if answered := getattr(message, "tool_call_id", None):
        return [{"type": "tool_call_response", "id": answered, "response": message.text}]
    parts: list[dict[str, Any]] = [{"type": "text", "content": message.text}] if message.text else []
    calls = getattr(message, "tool_calls", ())
    return parts + [{"type": "tool_call", "id": c["id"], "name": c["name"], "arguments": c["args"]} for c in calls]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [_Spans(host)]
