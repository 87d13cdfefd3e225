"""Read JSON a value at a time, in bounded memory, knowing the line and column throughout.

The standard decoder does the parsing. Streaming parsers cannot say on which line a file is damaged, and they mangle the
lone surrogates that real exports hold.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from dormio import InputError

MAX_VALUE = 32_000_000
"""The most characters in one conversation of a ChatGPT export, or in one message or record of any file."""

_CHUNK = 1 << 18
_CONTENT = re.compile(r"[^ \t\r\n\ufeff]")
_LONGEST_LITERAL = 12
_decode = json.JSONDecoder().raw_decode


class TooLongError(InputError):
    """The value is longer than the caller allowed, and the cursor still stands before it."""


class Cursor:
    def __init__(self, stream: IO[str], name: str) -> None:
        self._stream, self._name = stream, name
        self._buffer, self._index, self._dropped = "", 0, 0
        self._counted, self._line, self._column = 0, 1, 1

    @property
    def offset(self) -> int:
        return self._dropped + self._index

    def place(self, index: int | None = None) -> str:
        """Where the cursor, or a later index of its buffer, stands in the file."""
        index = self._index if index is None else index
        if breaks := self._buffer.count("\n", self._counted, index):
            self._line += breaks
            self._column = index - self._buffer.rindex("\n", self._counted, index)
        else:
            self._column += index - self._counted
        self._counted = index
        return f"{self._name}, line {self._line}, column {self._column}"

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while not (content := _CONTENT.search(self._buffer, self._index)):
            self._index = len(self._buffer)
            if not self._read(_CHUNK):
                return ""
        self._index = content.start()
        return content[0]

    def value(self, limit: int = MAX_VALUE) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._index)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _LONGEST_LITERAL
                if not (cut_short and self._extend(limit)):
                    raise InputError(f"{self.place(error.pos)}: {_fault(error)}") from None
            except (RecursionError, ValueError):
                raise InputError(f"{self.place()}: the JSON is nested too deeply, or a number is too long") from None
            else:
                may_go_on = isinstance(value, int | float) and end > len(self._buffer) - _LONGEST_LITERAL
                if not (may_go_on and self._extend(limit)):
                    self._index = end
                    return value

    def entries(self, brackets: str) -> Iterator[None]:
        """Stop before each entry of the array (`"[]"`) or object (`"{}"`) ahead, for the caller to read it."""
        self.expect(brackets[0])
        while self.peek() != brackets[1]:
            yield
            if self.peek() != brackets[1]:
                self.expect(",")
        self._index += 1

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise InputError(f"{self.place()}: the JSON is damaged or cut short (expecting '{character}')")
        self._index += 1

    def _extend(self, limit: int) -> bool:
        held = len(self._buffer) - self._index
        if held > limit:
            raise TooLongError(f"{self.place()}: one item is longer than the limit of {limit:,} characters")
        return self._read(max(_CHUNK, min(held, limit + 1 - held)))

    def _read(self, size: int) -> bool:
        if more := self._stream.read(size):
            self.place()
            self._dropped += self._index
            self._buffer, self._index, self._counted = self._buffer[self._index :] + more, 0, 0
        return bool(more)


def _fault(error: json.JSONDecodeError) -> str:
    ahead = error.doc[error.pos : error.pos + 3]
    if ahead.startswith(("```", "//", "/*", "#")):
        return "JSON cannot hold a comment or a code fence; remove it"
    if ahead.startswith(("}", "]")) and error.doc[: error.pos].rstrip().endswith(","):
        return "JSON allows no comma before a closing bracket; remove it"
    return f"the JSON is damaged or cut short ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
