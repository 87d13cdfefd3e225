"""What a format's reader finds in a file."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from dormio import Changes, Edge, Record
from dormio.text.binary import without_binary
from dormio_importers.items import Item

MAX_TEXT = 1_000_000


@dataclass(frozen=True)
class Skipped:
    """Left out on purpose."""

    reason: str


@dataclass(frozen=True)
class Unread:
    """A message that could not be read. The import goes on, and fails at the end of the file."""

    reason: str


@dataclass(frozen=True)
class Below:
    """What follows belongs at this path below the import's scope, or with None in that scope itself."""

    path: str | None


Piece = dict[str, Any] | Record | Edge | Changes | Skipped | Unread | Below
"""A message, something to add, or a note on the way."""


class Reader(ABC):
    """One pass over the items of one JSON file."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None: ...  # noqa: B027

    @staticmethod
    @abstractmethod
    def recognises(fields: dict[str, Any]) -> bool:
        """Whether this item shows that its file is in the reader's format."""

    def claims(self, fields: dict[str, Any]) -> bool:
        """Whether this item, in a file of the reader's format, is the reader's to read."""
        return self.recognises(fields)

    @abstractmethod
    def pieces(self, item: Item) -> Iterator[Piece]: ...


def said(role: str | None, text: str, id: object, conversation: object, time: datetime | None, **extra: Any) -> Piece:
    """A message, or why it is not one to keep."""
    if role is None:
        return Unread("a message's role is not user, assistant, tool or system")
    if role == "system":
        return Skipped("system message")
    if not text and "tool_calls" not in extra and role != "tool":
        return Skipped("no text")
    if len(text) > MAX_TEXT and len(without_binary(text)) > MAX_TEXT:
        return Skipped(f"longer than {MAX_TEXT:,} characters")
    if sum(len(call["function"]["arguments"]) for call in extra.get("tool_calls", ())) > MAX_TEXT:
        return Unread(f"a message's tool calls are longer than the limit of {MAX_TEXT:,} characters")
    named = {name: str(value) for name, value in (("id", id), ("conversation", conversation)) if value is not None}
    return {"role": role, "content": text, **named, **({"timestamp": time} if time else {}), **extra}
