"""A chat model that says what it is told to."""

from __future__ import annotations

import json
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from dormio import text

Line = str | AIMessage | Exception | Callable[[list[BaseMessage]], "str | AIMessage"]


def calls(*wanted: str | tuple[str, dict[str, Any]], text: str = "") -> AIMessage:
    """A line of a script that calls tools: `calls(("refund", {"amount": 20}), "list_orders")`."""
    pairs = [(call, {}) if isinstance(call, str) else call for call in wanted]
    return AIMessage(text, tool_calls=[{"id": f"call_{uuid.uuid4().hex[:8]}", "name": n, "args": a} for n, a in pairs])


class ScriptedModel(BaseChatModel):
    """Answers each call with the script's next line, and repeats the last line when it runs out.

    A line is a text, a message, an exception to raise, or a function of the request that returns a text or message.
    """

    script: list[Any]
    chunk_size: int = 16
    model_name: str = "scripted"
    requests: list[list[BaseMessage]] = Field(default_factory=list)
    offered: list[list[str]] = Field(default_factory=list)
    """The names of the tools on offer in each request."""

    def __init__(self, *script: Line, **fields: Any) -> None:
        fields.setdefault("script", list(script) or ["OK."])
        super().__init__(**fields)

    @property
    def prompt(self) -> str:
        """The text of the latest request."""
        return "\n".join(str(message.text) for message in self.requests[-1])

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _answer(self, messages: list[BaseMessage], tools: Sequence[dict[str, Any]]) -> AIMessage:
        line = self.script[min(len(self.requests), len(self.script) - 1)]
        self.requests.append(messages)
        self.offered.append([tool["function"]["name"] for tool in tools])
        if isinstance(line, Exception):
            raise line
        line = line(messages) if callable(line) else line
        message: AIMessage = AIMessage(line) if isinstance(line, str) else line.model_copy()
        read, written = sum(text.count_tokens(str(m.text)) for m in messages), text.count_tokens(str(message.text))
        counted = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return message.model_copy(update={"usage_metadata": message.usage_metadata or counted})

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._answer(messages, options.get("tools", ())))])

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        message = self._answer(messages, options.get("tools", ()))
        if isinstance(content := message.content, str):
            for start in range(0, len(content), self.chunk_size):
                yield ChatGenerationChunk(message=AIMessageChunk(content=content[start : start + self.chunk_size]))
        parts = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(message.tool_calls)
        ]
        last = AIMessageChunk(
            content="" if isinstance(content, str) else content,
            tool_call_chunks=parts,
            additional_kwargs=message.additional_kwargs,
            response_metadata=message.response_metadata,
            usage_metadata=message.usage_metadata,
            chunk_position="last",
        )
        yield ChatGenerationChunk(message=last)
