"""Messages as frameworks log them, in any shape that the kernel's reader knows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from dormio import InputError, stable_id
from dormio.text.messages import (
    CONTENT_FIELDS,
    ROLE_FIELDS,
    first,
    folded,
    listed_messages,
    read_message,
    role_of,
    words_of,
)
from dormio_importers.items import Item
from dormio_importers.pieces import Piece, Reader, Skipped, Unread, said
from dormio_importers.times import time_of

_TIME = ("timestamp", "created_at", "create_time", "createdat", "time", "date", "datetime")
_CONVERSATION = ("conversation", "conversation_id", "session_id", "thread_id")
_KEPT = ("tool_calls", "tool_call_id", "status", "id_from")


class OpenAI(Reader):
    """Conversations that hold their messages, or the messages of one conversation by themselves.

    A conversation with no id is known by its content, and a message with no id or time by its position. Both count
    only what is plain, so that ids stay the same as the reader learns more shapes.
    """

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._conversation: object = None
        self._time: datetime | None = None
        self._count = self._between = 0
        self._bare = False

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        if (messages := _listed(fields)) is not None:
            return not messages or any(folded(each).keys() & set(ROLE_FIELDS) for each in messages[:100])
        return _is_plain(folded(fields)) or any(
            each["role"] != "system" and (each["content"] or "tool_calls" in each) for each in _try(fields) or ()
        )

    def claims(self, fields: dict[str, Any]) -> bool:
        return (
            _listed(fields) is not None
            or "role" in folded(fields)
            or _is_plain(folded(fields))
            or _try(fields) is not None
        )

    def pieces(self, item: Item) -> Iterator[Piece]:
        chat, listed = folded(item.value), listed_messages(item.value)
        bare = listed is None
        messages = [folded(message) for message in ([chat] if listed is None else listed)]
        if not (item.continues or (bare and self._bare)):
            named = None if bare else first(chat, *_CONVERSATION, "id")
            self._conversation = named or _known_by(messages)
            self._time, self._count, self._between = time_of(first(chat, *_TIME)), 0, 0
        self._bare = bare
        for message in messages:
            counts = not bare or _is_plain(message)
            self._count, self._between = (self._count + 1, 0) if counts else (self._count, self._between + 1)
            try:
                read = _read(message)
            except InputError as error:
                yield Unread(str(error) if bare else f"message {self._count}: {error}")
                continue
            try:
                yield from self._pieces(message, read) if read else [Skipped("reasoning or bookkeeping")]
            except InputError as error:
                raise InputError(f"message {self._count}: {error}") from None

    def _pieces(self, message: dict[str, Any], read: list[dict[str, Any]]) -> Iterator[Piece]:
        time = time_of(first(message, *_TIME) or read[-1].get("timestamp"))
        self._time = time or self._time
        id = first(message | {"id": read[-1].get("id")}, "id", "message_id")
        if id is None and time is None:
            id = f"{self._conversation}:{self._count}" + (f"+{self._between}" if self._between else "")
        conversation = first(message, *_CONVERSATION) or (None if self._bare and time else self._conversation)
        for number, each in enumerate(read, 1):
            extra = {name: each[name] for name in _KEPT if each.get(name)}
            extra |= {"name": words_of(each["name"])} if each.get("name") else {}
            extra |= {"metadata": each["metadata"]} if isinstance(each.get("metadata"), dict) else {}
            own_id = id if id is None or number == len(read) else f"{id}:{number}"
            yield said(each["role"], each["content"], own_id, conversation, self._time, **extra)


def _read(message: dict[str, Any]) -> list[dict[str, Any]]:
    """A spreadsheet saves a message that is only a number without its quotes."""
    numbers = {name: str(message[name]) for name in CONTENT_FIELDS if isinstance(message.get(name), int | float)}
    return read_message(message | numbers, strict=False, tidy=True)


def _try(fields: dict[str, Any]) -> list[dict[str, Any]] | None:
    try:
        return _read(folded(fields))
    except InputError:
        return None


def _listed(fields: dict[str, Any]) -> list[Any] | None:
    try:
        return listed_messages(fields)
    except InputError:  # it is a conversation, and reading it will say what is wrong
        return []


def _is_plain(message: dict[str, Any]) -> bool:
    has_content = any(name in message for name in (*CONTENT_FIELDS, "tool_calls"))
    return has_content and role_of(first(message, *ROLE_FIELDS)) is not None


def _known_by(messages: list[dict[str, Any]]) -> str:
    plain = [(role_of(first(each, *ROLE_FIELDS)), words_of(first(each, *CONTENT_FIELDS))) for each in messages]
    has_plain = any(role not in (None, "system") and text for role, text in plain)
    return stable_id(plain if has_plain else list(map(_try, messages)))
