"""Finds its way in a request's messages, once they are read as plain OpenAI-style dicts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dormio import InputError, stable_id
from dormio.text.messages import read_messages

Message = dict[str, Any]

_REASONING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def read(messages: Iterable[Any]) -> list[Message]:
    """Less the items that are no message, such as references. Whether a request is valid is the provider's to say."""
    found = []
    for message in messages:
        with suppress(InputError):
            found += read_messages([message], strict=False)
    return [each | {"content": _spoken(each["content"])} if each["role"] == "assistant" else each for each in found]


def _spoken(text: str) -> str:
    return _REASONING.sub("", text).strip() if "<think>" in text else text


@dataclass(frozen=True)
class History:
    messages: list[Message]

    @cached_property
    def _said(self) -> list[Message]:
        return [message for message in self.messages if message["role"] != "system"]

    @cached_property
    def _span(self) -> tuple[int, int]:
        """Where the user's latest run of messages starts and ends."""
        roles = [message["role"] for message in self._said]
        start = end = max((index + 1 for index, role in enumerate(roles) if role == "user"), default=0)
        while start and roles[start - 1] == "user":
            start -= 1
        return start, end

    @property
    def earlier(self) -> list[Message]:
        return self._said[: self._span[0]]

    @property
    def question(self) -> list[Message]:
        """The user's messages that this turn answers."""
        return self._said[slice(*self._span)]

    @property
    def steps(self) -> list[Message]:
        """What has followed the question."""
        return self._said[self._span[1] :]

    @property
    def is_mid_turn(self) -> bool:
        return any(message["role"] == "tool" for message in self.steps)

    @property
    def new_results(self) -> list[Message]:
        """The tools' results that no reply has followed yet."""
        start = max((i + 1 for i, message in enumerate(self._said) if message["role"] == "assistant"), default=0)
        return [message for message in self._said[start:] if message["role"] == "tool"]

    @property
    def digest(self) -> str:
        """The same for every call of one turn, whatever the system text says."""
        return stable_id([(message["role"], message["content"]) for message in (*self.earlier, *self.question)])

    @property
    def conversation(self) -> str:
        """For a caller that names none: a conversation is known by how it opens."""
        return f"chat-{stable_id(next((m['content'] for m in self._said if m['role'] == 'user'), ''))}"
