"""What a conversation says about the next tool call."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dormio import Record, vocabulary
from dormio.text import terms

MAX_CHARS = 2000
MAX_RESULT_CHARS = 20_000
MAX_REQUESTS = 6
# Each request counts this much of the one after it.
FADE = 0.7
_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


@dataclass(frozen=True)
class Situation:
    request: str
    """The user's message, with the request that it confirms, if it confirms one."""
    texts: Sequence[tuple[str, float]]
    """Recent messages, each with its weight."""
    called: Sequence[str] = ()
    """The tools called so far, oldest first."""
    said: str = ""
    """The user's last message."""
    reply: str = ""
    """The last thing that the assistant said."""
    result: str | None = None
    """What a tool has just returned; None if the user spoke last."""
    confirmed: bool = False
    """Whether the user's last message agrees to what came before it."""


def situation_of(messages: Sequence[Record], confirms: Callable[[str], bool]) -> Situation:
    said = [message.text[:MAX_CHARS] for message in reversed(messages) if message.source == "user"][:MAX_REQUESTS]
    texts, weight = [], 1.0
    for text in said:
        texts.append((text, weight))
        weight *= 1 if confirms(text) else FADE
    replies = [message.text for message in messages if message.source == "assistant" and message.text.strip()]
    reply = replies[-1][-MAX_CHARS:] if replies else ""
    texts += [(reply, 1.0)] if reply else []
    asked = next((index for index, text in enumerate(said) if not confirms(text)), len(said))
    results = [
        message for message in messages if message.source == "tool" and vocabulary.TOOL_STATUS.of(message) != "error"
    ]
    called = [str(vocabulary.TOOL_NAME.of(result)) for result in results]
    result = messages[-1].text[:MAX_RESULT_CHARS] if messages and messages[-1].source == "tool" else None
    request, last = "\n".join(said[: asked + 1]), said[0] if said else ""
    return Situation(request, texts, called, last, reply, result, confirmed=asked > 0)


def spoken(name: str) -> str:
    return re.sub(r"[_-]+", " ", _CAMEL.sub(" ", name))


@lru_cache(maxsize=4096)
def tool_terms(text: str) -> frozenset[str]:
    """Cached, unlike the terms of a message, since a tool's text is nobody's memory."""
    return frozenset(terms(text))
