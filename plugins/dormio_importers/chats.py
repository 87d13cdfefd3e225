"""ChatGPT's and Claude's exports."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dormio import Record, stable_id
from dormio.text.messages import first, keyword, role_of, words_of
from dormio_importers.items import Item
from dormio_importers.pieces import MAX_TEXT, Piece, Reader, Skipped, said
from dormio_importers.times import time_of

_CANVAS = ("canmore.create_textdoc", "canmore.update_textdoc")
_LISTED_MEMORY = re.compile(r"^\d+\. (?:\[(\d{4}-\d\d-\d\d)\]\.? )?", re.MULTILINE)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class ChatGPT(Reader):
    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._remembered: set[str] = set()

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
            text = _without_citations(words_of(content.get("parts") or content.get("text")))
            id, recipient = message.get("id") or index, keyword(message.get("recipient"))
            if listed := content.get("model_set_context"):
                _, *entries = _LISTED_MEMORY.split(listed if _LISTED_MEMORY.match(listed) else f"1. {listed}")
                for day, entry in zip(entries[::2], entries[1::2], strict=True):
                    yield self._memory(entry.strip(), time_of(day) or time)
            elif role == "assistant" and recipient == "bio":
                yield self._memory(text, time)
            elif role == "assistant" and recipient in _CANVAS:
                yield said(role, _canvas(text), id, conversation, time)
            elif reason := _unseen(message, role, keyword(content.get("content_type")) or "text"):
                yield Skipped(reason)
            else:
                yield said(role, text, id, conversation, time)

    def _memory(self, text: str, time: datetime | None) -> Piece:
        if not text or text.lower().startswith("forget "):
            return Skipped("a request that ChatGPT forget something" if text else "no text")
        if (id := stable_id("chatgpt", text)) in self._remembered:
            return Skipped("a memory that is listed again")
        self._remembered.add(id)
        record = Record(id=id, text=text, source="user")
        return record.replace(at=time) if time else record


class Claude(Reader):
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
            text = words_of(message.get("content") or message.get("text"))
            yield said(role_of(message.get("sender")), text, message.get("uuid") or index, conversation, time)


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


def _canvas(call: str) -> str:
    """A new document under its name, or the new text of an edit."""
    try:
        fields = json.loads(call[:MAX_TEXT], strict=False)
        edits = [update["replacement"] for update in fields.get("updates", ())]
        return words_of([fields.get("name"), fields.get("content"), *edits]) or call
    except (ValueError, AttributeError, KeyError, TypeError):  # the model wrote it, and may have stopped short
        return call


def _without_citations(text: str) -> str:
    before, *cited = text.split("\ue200")
    return "".join([before, *(part.split("\ue201", 1)[-1] for part in cited)]).strip()


def _claude_order(message: dict[str, Any]) -> tuple[datetime, bool]:
    return time_of(message.get("created_at")) or _EARLIEST, role_of(message.get("sender")) != "user"
