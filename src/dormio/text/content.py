"""Changing what a model's message says, whichever shape its provider gave it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage


def with_text(message: AIMessage, text: str) -> AIMessage:
    """The message with one text block in the place of its first. Signed reasoning and tool calls stay as they are."""
    if text == message.text:
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    content: list[Any] = []
    for block in message.content:
        if isinstance(block, dict) and block.get("type") != "text":
            content.append(block)
        elif text:
            content.append(block | {"text": text} if isinstance(block, dict) else text)
            text = ""
    return message.model_copy(update={"content": content + [{"type": "text", "text": text}] * bool(text)})
