"""Coding agents' transcripts: what the person and the agent said, without tools and what the program slipped in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from dormio import InputError, stable_id
from dormio.text.messages import first, keyword, read_message
from dormio_importers.items import Item
from dormio_importers.pieces import Piece, Reader, Skipped, Unread, said
from dormio_importers.times import time_of

_TAGS = (
    r"system[-_](?:reminder|notification)|(?:local-)?command-[a-z]+|bash-[a-z]+|ide_[a-z_]+|task-notification"
    r"|[a-z-]+-hook|environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification|skill"
    r"|attached_files|image_files|additional_data|user_info|open_and_recently_viewed_files|cursor_commands|timestamp"
)
_INJECTED = re.compile(rf"<({_TAGS})>(.*?)(?:(</\1>)|\Z)", re.DOTALL)
_WRAPPER = re.compile(r"</?(?:user_query|user-memory-input)>|^</?image\b[^>\n]*>$", re.MULTILINE)
_NOT_THE_USERS = ("[Request interrupted by user", "# AGENTS.md instructions for ")
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_BOOKKEEPING = Skipped("the program's own bookkeeping")
_INSERTED = Skipped("inserted by the program")
_TOOLS = Skipped("reasoning, or to or from a tool")
_SUBAGENT = Skipped("a subagent's")


class ClaudeCode(Reader):
    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        is_message = first(fields, "sessionId", "session_id") and isinstance(fields.get("message"), dict)
        is_message = is_message and "uuid" in fields and "role" in fields["message"]
        return bool(is_message) or "leafUuid" in fields or fields.get("type") == "file-history-snapshot"

    def claims(self, fields: dict[str, Any]) -> bool:
        return "type" in fields

    def pieces(self, item: Item) -> Iterator[Piece]:
        line, kind = item.value, keyword(item.value["type"])
        message = line.get("message") if kind in ("user", "assistant") else None
        if kind == "attachment" and line["attachment"].get("type") == "queued_command":  # typed while the agent worked
            message = {"role": "user", "content": line["attachment"].get("prompt")}
        if message is None:
            yield _BOOKKEEPING
        elif line.get("isSidechain") or line.get("parent_tool_use_id"):
            yield _SUBAGENT
        elif any(map(line.get, ("isMeta", "isCompactSummary", "isApiErrorMessage"))) or _is_synthetic(message):
            yield _INSERTED
        else:
            session, time = first(line, "sessionId", "session_id"), time_of(line.get("timestamp"))
            yield _spoken({"role": kind, "message": message}, line.get("uuid"), session, time)


class Codex(Reader):
    """Each message is logged twice, as an event for the screen and as an item for the model. The items are read."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._session: dict[str, Any] = {}

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return keyword(fields.get("type")) in ("session_meta", "response_item") and "payload" in fields

    def claims(self, fields: dict[str, Any]) -> bool:
        return "type" in fields and "payload" in fields

    def pieces(self, item: Item) -> Iterator[Piece]:
        kind, payload = keyword(item.value["type"]), item.value["payload"]
        if kind == "session_meta":
            self._session = payload
        if kind != "response_item":
            yield _BOOKKEEPING
        elif isinstance(source := self._session.get("source"), dict) and "subagent" in source:
            yield _SUBAGENT
        elif "role" not in payload:
            yield _TOOLS
        else:
            yield _spoken(payload, None, self._session.get("id"), time_of(item.value.get("timestamp")))


class CursorAgent(Reader):
    """Its lines have no ids or times, so a transcript is known by its first."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._session, self._count = "", 0

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return (
            fields.keys() == {"role", "message"}
            and isinstance(fields["message"], dict)
            and "content" in fields["message"]
        )

    def claims(self, fields: dict[str, Any]) -> bool:
        return "role" in fields

    def pieces(self, item: Item) -> Iterator[Piece]:
        self._session, self._count = self._session or stable_id(item.value), self._count + 1
        yield _spoken(item.value, f"{self._session}:{self._count}", self._session, None)


def _is_synthetic(message: Any) -> bool:
    return isinstance(message, dict) and message.get("model") == "<synthetic>"


def _spoken(message: dict[str, Any], id: object, session: object, time: datetime | None) -> Piece:
    try:
        read = read_message(message, strict=False, tidy=True)
    except InputError as error:
        return Unread(str(error))
    spoken = next((each for each in read if each["role"] != "tool" and each["content"]), None)
    if spoken is None:
        return _TOOLS
    text = _typed(spoken["content"]) if spoken["role"] == "user" else spoken["content"]
    return said(spoken["role"], text, id, session, time) if text else _INSERTED


def _typed(text: str) -> str:
    """What the person typed, of all that was sent in their name."""
    text = _INJECTED.sub(_kept, text).rpartition(_AFTER_EDITOR_CONTEXT)[2]
    text = _WRAPPER.sub("", text).strip()
    return "" if text.startswith(_NOT_THE_USERS) else text


def _kept(element: re.Match[str]) -> str:
    """A tag that is never closed was only mentioned, and a command's arguments are the person's own words."""
    tag, content, closed = element.groups()
    return element[0] if not closed else content if tag == "command-args" else ""
