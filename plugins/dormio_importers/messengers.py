"""Slack's and Telegram's exports. Everyone in them is a named speaker, and no one is the assistant."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from dormio.text.messages import first, keyword, words_of
from dormio_importers.items import Item, items
from dormio_importers.pieces import Piece, Reader, Skipped, said
from dormio_importers.times import time_of

NOTICE = Skipped("a notice, or an attachment with no words")

_SLACK_MARK = re.compile(r"<([@#!]|(?=[a-z]+:))([^<>|]+)(?:\|([^<>]*))?>")
_SLACK_NOTICES = ("channel_", "group_", "pinned_", "unpinned_", "bot_add", "bot_remove", "tombstone", "message_")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Slack(Reader):
    """A channel is a conversation, and so is each thread in it."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        users = (item.value for item in items(path, options.get("encoding"), only="users.json"))
        self._names = {user.get("id"): _name(user) for user in users if isinstance(user, dict)}

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return keyword(fields.get("type")) == "message" and "ts" in fields

    def pieces(self, item: Item) -> Iterator[Piece]:
        message, file = item.value, PurePosixPath(item.file)
        user = first(message, "user", "bot_id")
        name = self._names.get(user) or _name({"profile": message.get("user_profile") or message.get("bot_profile")})
        self._names[user] = name
        quoted = [first(each, "text", "fallback") for each in message.get("attachments") or ()]
        text = words_of(message.get("text")) or words_of(quoted)
        if keyword(message.get("subtype")).startswith(_SLACK_NOTICES) or not text:
            yield NOTICE
            return
        channel = file.parent.name if _DAY.fullmatch(file.stem) else ""
        conversation = ":".join(filter(None, ("slack", channel, str(message.get("thread_ts") or ""))))
        text, speaker = html.unescape(_SLACK_MARK.sub(self._shown, text)), message.get("username") or name or user
        yield said("user", text, message["ts"], conversation, time_of(message["ts"]), name=speaker or "unknown")

    def _shown(self, mark: re.Match[str]) -> str:
        """A mention of a person or a channel, or a link, as Slack shows it."""
        sign, target, label = mark.groups()
        if not sign:
            return f"{label} ({target})" if label and label not in target else target.removeprefix("mailto:")
        return ("#" if sign == "#" else "@") + (self._names.get(target) or label or target).lstrip("@")


class Telegram(Reader):
    """One chat, or a whole account's."""

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        messages = (message for chat in _chats(fields) for message in chat["messages"][:5])
        return any(
            isinstance(each, dict) and "date" in each and keyword(each.get("type")) in ("message", "service")
            for each in messages
        )

    def claims(self, fields: dict[str, Any]) -> bool:
        return bool(_chats(fields))

    def pieces(self, item: Item) -> Iterator[Piece]:
        for chat in _chats(item.value):
            for message in chat["messages"]:
                runs = message["text"] if isinstance(message.get("text"), list) else [message.get("text") or ""]
                text = "".join(str(run["text"] if isinstance(run, dict) else run) for run in runs).strip()
                if keyword(message.get("type")) == "service" or not text:
                    yield NOTICE
                    continue
                time, name = time_of(first(message, "date_unixtime", "date")), first(message, "from", "from_id")
                yield said("user", text, message.get("id"), f"telegram:{chat['id']}", time, name=name or "unknown")


def _name(user: dict[str, Any]) -> str | None:
    name: str | None = first(user.get("profile") or {}, "real_name", "display_name", "name")
    return name or first(user, "real_name", "name")


def _chats(fields: dict[str, Any]) -> list[dict[str, Any]]:
    groups = [fields[name].get("list") for name in ("chats", "left_chats") if isinstance(fields.get(name), dict)]
    chats = [chat for group in groups if isinstance(group, list) for chat in group] or [fields]
    return [
        c for c in chats if isinstance(c, dict) and c.keys() >= {"id", "type"} and isinstance(c.get("messages"), list)
    ]
