"""Adds the briefing to a copy of content that is a string or a list of parts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from dormio_adapters.history import read


def ending_with(content: Any, text: str) -> Any:
    if not text:
        return content
    if not content or isinstance(content, str):
        return f"{content}\n\n{text}" if content else text
    return [*content, {"type": "text", "text": text}]


def starting_with(content: Any, text: str, part_type: str = "text") -> Any:
    if isinstance(content, str):
        return text + content
    parts = list(content)
    at = sum(isinstance(part, Mapping) and part.get("type") == "tool_result" for part in parts)  # these must lead
    return [*parts[:at], {"type": part_type, "text": text}, *parts[at:]]


def latest_of_user(messages: list[Any]) -> int:
    """Its index, or -1. A message that holds only tools' results is not the user's, whatever its role."""
    found = (i for i in reversed(range(len(messages))) if any(m["role"] == "user" for m in read([messages[i]])))
    return next(found, -1)


def ahead_of_user(messages: Iterable[Any], text: str, part_type: str = "text") -> list[Any]:
    listed = list(messages)
    if text and (at := latest_of_user(listed)) >= 0:
        listed[at] = dict(listed[at], content=starting_with(dict(listed[at])["content"], text, part_type))
    return listed
