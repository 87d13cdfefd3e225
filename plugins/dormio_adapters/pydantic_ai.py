"""`with_memory` round a Pydantic AI agent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai import messages as parts
from pydantic_ai.agent import AbstractAgent, WrapperAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestContext

from dormio import ConfigError, Scope
from dormio.text.binary import note_for
from dormio_adapters.adapter import Adapter, Call
from dormio_adapters.history import Message, read


def wrap(agent: Any, adapter: Adapter, scope: Scope, conversation: str | None) -> Any:
    if not isinstance(agent, AbstractAgent):
        raise ConfigError("with Pydantic AI, wrap the agent: with_memory(agent, memory, scope=scope)")
    inner = agent.wrapped if isinstance(agent, _RememberingAgent) else agent  # never two scopes in one prompt
    return _RememberingAgent(inner, _Remembering(adapter, scope, conversation))


class _RememberingAgent(WrapperAgent[Any, Any]):
    def __init__(self, wrapped: AbstractAgent[Any, Any], capability: _Remembering) -> None:
        super().__init__(wrapped)
        self._remembering = capability

    def iter(self, *arguments: Any, capabilities: Any = None, **options: Any) -> Any:
        """Every way to run an agent comes through here."""
        return self.wrapped.iter(*arguments, capabilities=[*(capabilities or ()), self._remembering], **options)


@dataclass
class _Remembering(AbstractCapability[Any]):
    adapter: Adapter
    scope: Scope
    conversation: str | None
    _call: Call = field(init=False, repr=False, compare=False)

    async def for_run(self, ctx: RunContext[Any]) -> _Remembering:
        return _Remembering(self.adapter, self.scope, self.conversation)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """What is changed here is sent, but stays out of the agent's history."""
        parameters = request_context.model_request_parameters
        instructions = list(parameters.instruction_parts or ())
        if request_context.attempt == 1:
            system = {"role": "system", "content": "\n\n".join(part.content for part in instructions)}
            tools = [{"name": tool.name, "description": tool.description or ""} for tool in parameters.function_tools]
            messages = [system, *_plain(request_context.messages)]
            self._call = self.adapter.call(self.scope, self.conversation or ctx.conversation_id, messages, tools)
            await self._call.brief()
        if self._call.standing:
            parameters = replace(
                parameters, instruction_parts=[*instructions, parts.InstructionPart(self._call.standing, dynamic=True)]
            )
        informed = _informed(request_context.messages, self._call)
        return replace(request_context, messages=informed, model_request_parameters=parameters)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        is_text = request_context.model_request_parameters.output_mode == "text"
        reply = read(_plain([response]))
        findings = await self._call.check(reply, "revise" if is_text and not request_context.streaming else "observe")
        if findings.action == "revised":
            raise RetryModelRequest()
        await self._call.learn(reply, findings)
        if findings.action != "refused":
            return response
        kept = [part for part in response.parts if not isinstance(part, parts.TextPart)]
        return replace(response, parts=[*kept, parts.TextPart(findings.refusal)] if findings.refusal else kept)


def _informed(given: Sequence[ModelMessage], call: Call) -> list[ModelMessage]:
    messages: list[Any] = list(given)
    asked = [
        (index, number)
        for index, message in enumerate(messages)
        for number, part in enumerate(message.parts)
        if isinstance(part, parts.UserPromptPart)
    ]
    index, number = asked[-1] if asked else (0, 0)
    if asked and call.recalled:
        own = list(messages[index].parts)
        content = own[number].content
        own[number] = replace(
            own[number], content=call.recalled + content if isinstance(content, str) else [call.recalled, *content]
        )
        messages[index] = replace(messages[index], parts=own)
    stale = index if call.keeps_prefix else len(messages)
    messages[:stale] = map(_without_thinking, messages[:stale])
    if call.corrections:
        draft, correction = (message["content"] for message in call.corrections)
        messages += [ModelResponse([parts.TextPart(draft)]), ModelRequest([parts.UserPromptPart(correction)])]
    return messages


def _without_thinking(message: ModelMessage) -> ModelMessage:
    """Claude refuses thinking whose prefix has changed, and an earlier turn's briefing is no longer there."""
    if not isinstance(message, ModelResponse) or "claude" not in (message.model_name or ""):
        return message
    return replace(message, parts=[part for part in message.parts if not isinstance(part, parts.ThinkingPart)])


def _plain(messages: Sequence[ModelMessage]) -> Iterator[Message]:
    """In a shape that Dormio reads. The framework's own feedback to the model is not the user's word."""
    for message in messages:
        blocks: list[Message] = []
        for part in message.parts:
            if isinstance(part, parts.SystemPromptPart):
                yield {"role": "system", "content": part.content}
            elif isinstance(part, parts.UserPromptPart):
                content = [part.content] if isinstance(part.content, str) else part.content
                yield {"role": "user", "content": "\n".join(filter(None, map(_text_of, content)))}
            elif isinstance(part, parts.RetryFeedbackPart):
                yield {"role": "tool", "content": "The reply could not be used, and was asked for again."}
            elif isinstance(part, parts.TextPart):
                blocks.append({"type": "text", "text": part.content})
            elif isinstance(part, parts.BaseToolCallPart):
                call = {"id": part.tool_call_id, "name": part.tool_name, "input": part.args_as_json_str()}
                blocks.append({"type": "tool_use", **call})
            elif isinstance(part, parts.BaseToolReturnPart):
                result = {
                    "tool_use_id": part.tool_call_id,
                    "name": part.tool_name,
                    "content": part.model_response_str(),
                }
                block = {"type": "tool_result", "is_error": part.outcome != "success", **result}
                if isinstance(message, ModelResponse):
                    blocks.append(block)
                else:
                    yield {"role": "tool", "content": [block]}
        if blocks:
            yield {"role": "assistant", "content": blocks}


def _text_of(content: object) -> str:
    if isinstance(content, str | parts.TextContent):
        return content if isinstance(content, str) else content.content
    if isinstance(content, parts.BinaryContent):
        return note_for(content.media_type)
    return note_for(type(content).__name__) if isinstance(content, parts.FileUrl | parts.UploadedFile) else ""
