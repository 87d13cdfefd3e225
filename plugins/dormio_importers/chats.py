"""Chat histories: ChatGPT's and Claude's exports, and OpenAI-style messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dormio import InputError, stable_id
from dormio_importers.fields import first, keyword, role_of, text_of, time_of
from dormio_importers.items import Item
from dormio_importers.reading import Piece, Skipped

MAX_TEXT = 1_000_000

_ROLE = ("role", "sender", "from", "author", "type")
_CONTENT = ("content", "text", "value", "message")
_TIME = ("timestamp", "created_at", "create_time", "createdat", "time", "date", "datetime")
_CONVERSATION = ("conversation", "conversation_id", "session_id", "thread_id")
_KEPT = ("name", "tool_calls", "tool_call_id", "status", "metadata")
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class ChatGPT:
    def __init__(self, path: Path, options: Mapping[str, Any]) -> None: ...

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return isinstance(fields.get("mapping"), dict)

    def pieces(self, item: Item) -> Iterator[Piece]:
        chat = item.value
        nodes = {id: node for id, node in chat["mapping"].items() if node}
        leaf = chat.get("current_node") if chat.get("current_node") in nodes else _newest_leaf(nodes)
        branch = [nodes[id]["message"] for id in _branch(nodes, leaf, "parent") if nodes[id].get("message")]
        edited = sum(bool(node.get("message")) for node in nodes.values()) - len(branch)
        yield from [Skipped("on a branch that was edited away")] * edited
        conversation = first(chat, "conversation_id", "id") or stable_id(chat.get("title"), chat.get("create_time"))
        time = time_of(chat.get("create_time"))
        for index, message in enumerate(branch):
            time = time_of(message.get("create_time") or None) or time
            role, content = role_of(message["author"].get("role")), message.get("content") or {}
            if reason := _unseen(message, role, keyword(content.get("content_type")) or "text"):
                yield Skipped(reason)
            else:
                text = _without_citations(text_of(content.get("parts") or content.get("text")))
                yield _message(role, text, message.get("id") or index, conversation, time)


class Claude:
    def __init__(self, path: Path, options: Mapping[str, Any]) -> None: ...

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return isinstance(fields.get("chat_messages"), list)

    def pieces(self, item: Item) -> Iterator[Piece]:
        chat = item.value
        conversation = chat.get("uuid") or stable_id(chat.get("name"), chat.get("created_at"))
        messages = sorted(chat["chat_messages"], key=_claude_order)
        by_id = {message.get("uuid"): message for message in messages}
        leaf = chat.get("current_leaf_message_uuid")
        if leaf and leaf in by_id and all(message.get("parent_message_uuid") for message in messages):
            messages = [by_id[id] for id in _branch(by_id, leaf, "parent_message_uuid")]
            yield from [Skipped("on a branch that was edited away")] * (len(by_id) - len(messages))
        time = time_of(chat.get("created_at"))
        for index, message in enumerate(messages):
            time = time_of(message.get("created_at")) or time
            # Where there are blocks, `text` repeats them with the reasoning mixed in.
            text = text_of(message.get("content") or message.get("text"))
            yield _message(role_of(message.get("sender")), text, message.get("uuid") or index, conversation, time)


class OpenAI:
    """Conversations that hold `messages`, or the messages of one conversation by themselves."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._conversation: object = None
        self._time: datetime | None = None
        self._count = 0
        self._bare = False

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        fields = _folded(fields)
        is_message = role_of(first(fields, *_ROLE)) and any(name in fields for name in (*_CONTENT, "tool_calls"))
        return isinstance(fields.get("messages"), list) or bool(is_message)

    def pieces(self, item: Item) -> Iterator[Piece]:
        chat = _folded(item.value)
        bare = not isinstance(chat.get("messages"), list)
        messages = [_folded(message) for message in ([chat] if bare else chat["messages"])]
        if not (item.continues or (bare and self._bare)):
            named = None if bare else first(chat, *_CONVERSATION, "id")
            self._conversation = named or stable_id([(_role(message), _text(message)) for message in messages])
            self._time, self._count = time_of(first(chat, *_TIME)), 0
        self._bare = bare
        for message in messages:
            self._count += 1
            try:
                yield self._piece(message)
            except InputError as error:
                raise InputError(f"message {self._count}: {error}") from None

    def _piece(self, message: dict[str, Any]) -> Piece:
        time = time_of(first(message, *_TIME))
        self._time = time or self._time
        id = first(message, "id", "message_id")
        if id is None and time is None:
            id = f"{self._conversation}:{self._count}"
        extra = {name: message[name] for name in _KEPT if message.get(name)}
        if not all(call.get("function", call).get("name") for call in extra.get("tool_calls", ())):
            raise InputError("a tool call has no name")
        if "name" in extra:
            extra["name"] = text_of(extra["name"])
        if not isinstance(extra.get("metadata"), dict):
            extra.pop("metadata", None)
        conversation = first(message, *_CONVERSATION) or (None if self._bare and time else self._conversation)
        return _message(_role(message), _text(message), id, conversation, self._time, **extra)


def _message(
    role: str | None, text: str, id: object, conversation: object, time: datetime | None, **extra: Any
) -> Piece:
    if role in (None, "system"):
        return Skipped("system message" if role else "unknown role")
    if not text and "tool_calls" not in extra and role != "tool":
        return Skipped("no text")
    if len(text) > MAX_TEXT:
        return Skipped(f"longer than {MAX_TEXT:,} characters")
    named = {name: str(value) for name, value in (("id", id), ("conversation", conversation)) if value is not None}
    return {"role": role, "content": text, **named, **({"timestamp": time} if time else {}), **extra}


def _folded(fields: object) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in fields.items()} if isinstance(fields, dict) else {}


def _role(message: dict[str, Any]) -> str | None:
    return role_of(first(message, *_ROLE))


def _text(message: dict[str, Any]) -> str:
    return text_of(first(message, *_CONTENT))


def _branch(nodes: Mapping[Any, Any], leaf: object, parent: str) -> list[Any]:
    """The ids from the root down to a leaf."""
    ids: dict[Any, None] = {}
    while leaf in nodes and leaf not in ids:
        ids[leaf] = None
        leaf = nodes[leaf].get(parent)
    return list(reversed(ids))


def _newest_leaf(nodes: Mapping[str, Any]) -> str | None:
    parents = {node.get("parent") for node in nodes.values()}
    times = {id: time_of((node.get("message") or {}).get("create_time")) for id, node in reversed(list(nodes.items()))}
    return max((id for id in times if id not in parents), key=lambda id: times[id] or _EARLIEST, default=None)


def _unseen(message: dict[str, Any], role: str | None, content_type: str) -> str | None:
    """Why a ChatGPT message was no part of the conversation that the user saw, if it was not."""
    if (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
        return "hidden"
    if content_type in ("thoughts", "reasoning_recap"):
        return "reasoning"
    if role == "tool" or keyword(message.get("recipient")) not in ("", "all"):
        return "to or from a tool"
    return None if content_type in ("text", "multimodal_text", "code") else "not a chat message"


def _without_citations(text: str) -> str:
    before, *cited = text.split("\ue200")
    return "".join([before, *(part.split("\ue201", 1)[-1] for part in cited)]).strip()


def _claude_order(message: dict[str, Any]) -> tuple[datetime, bool]:
    return time_of(message.get("created_at")) or _EARLIEST, role_of(message.get("sender")) != "user"
