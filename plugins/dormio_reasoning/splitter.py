"""Part a stream into reply and reasoning, with the same result however it is cut."""

import re
from collections.abc import Callable

_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


class Splitter:
    """A tag in code is text. So is one after the reply has begun, if the user `quoted` such a tag."""

    def __init__(
        self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None], *, starts_open: bool, quoted: bool
    ) -> None:
        self.reply_start = 0
        """How many of the pieces given to `on_text` proved to be reasoning, by a closing tag that nothing opened."""
        self._on_text, self._on_reasoning = on_text, on_reasoning
        self._thinking, self._quoted = starts_open, quoted
        self._thought = starts_open
        self._held = ""
        self._pieces = 0
        self._ticks = 0
        self._trims = False
        self._begun = False

    def feed(self, piece: str, *, final: bool = False) -> None:
        text, start = self._held + piece, 0
        for tag in _TAG.finditer(text):
            self._send(text[start : tag.start()])
            self._meet(tag[0], closes=bool(tag[1]))
            start = tag.end()
        end = text.rfind("<", start)
        if end < 0 or final or not any(tag.startswith(text[end:].lower()) for tag in _TAGS):
            end = len(text)
        self._send(text[start:end])
        self._held = text[end:]

    def _meet(self, tag: str, *, closes: bool) -> None:
        if not self._thinking and (self._ticks % 2 or (self._quoted and self._begun)):
            self._send(tag)
            return
        if closes and not self._thought:
            self.reply_start = self._pieces
        self._trims = not (self._begun and self._thought)
        self._thinking, self._thought = not closes, True

    def _send(self, text: str) -> None:
        if self._thinking:
            if text:
                self._on_reasoning(text)
        elif text := text.lstrip() if self._trims else text:
            self._trims, self._begun = False, self._begun or not text.isspace()
            self._ticks += text.count("`")
            self._pieces += 1
            self._on_text(text)
