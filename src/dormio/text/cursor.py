"""Read JSON a value at a time, in bounded memory, knowing the line and column throughout.

The standard decoder does the parsing. Streaming parsers cannot say on which line a file is damaged, and they mangle the
lone surrogates that real exports hold.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from dormio.errors import InputError

MAX_VALUE = 32_000_000
"""The most characters in one conversation of a ChatGPT export, or in one message or record of any file."""

MAX_ENTRIES = 2_000_000
"""The most lists, objects and entries of them in one value. Each takes far more memory than its few characters."""

_CHUNK = 1 << 18
_LARGEST_CHUNK = 1 << 22
# Editors leave these at the ends of lines, and joining two files leaves a byte-order mark in the middle.
_CONTENT = re.compile(r"[^ \t\r\n\ufeff\xa0\u200b\x1a]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_LONGEST_LITERAL = 12
_decode = json.JSONDecoder(strict=False).raw_decode


class TooLongError(InputError):
    """The value is longer than the caller allowed, and the cursor still stands before it."""


def json_values(stream: IO[str], limit: int = MAX_VALUE) -> Iterator[tuple[int, Any]]:
    """Each top-level value of JSON or JSON Lines, with the line that it starts on."""
    cursor = Cursor(stream)
    while cursor.peek():
        yield cursor.line, cursor.value(limit)


def count_entries(text: str) -> int:
    """About how many lists, objects and entries this JSON has."""
    return sum(map(_STRING.sub("", text).count, ",[{"))


class Cursor:
    def __init__(self, stream: IO[str], name: str = "") -> None:
        self._stream, self._name = stream, f"{name}, " if name else ""
        self._buffer, self._start, self._index, self._dropped = "", 0, 0, 0
        self._counted, self._line, self._column = 0, 1, 1

    @property
    def offset(self) -> int:
        return self._dropped + self._index

    @property
    def line(self) -> int:
        self.place()
        return self._line

    @property
    def source(self) -> str:
        """The text of the value that was just read."""
        return self._buffer[self._start : self._index]

    def place(self, index: int | None = None) -> str:
        """Where the cursor, or a later index of its buffer, stands in the file."""
        index = self._index if index is None else index
        if breaks := self._buffer.count("\n", self._counted, index):
            self._line += breaks
            self._column = index - self._buffer.rindex("\n", self._counted, index)
        else:
            self._column += index - self._counted
        self._counted = index
        return f"{self._name}line {self._line}, column {self._column}"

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
                    raise self._damage(error) from None
            except (RecursionError, ValueError):
                raise InputError(f"{self.place()}: the JSON is nested too deeply, or a number is too long") from None
            else:
                may_go_on = isinstance(value, int | float) and end > len(self._buffer) - _LONGEST_LITERAL
                if not (may_go_on and self._extend(limit)):
                    self._start, self._index = self._index, end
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

    def _damage(self, error: json.JSONDecodeError) -> InputError:
        """A string that lost its closing quote runs on into the next line, so a strict reading finds the place."""
        try:
            json.JSONDecoder().raw_decode(self._buffer, self._index)
        except json.JSONDecodeError as earlier:
            error = earlier if self._buffer.startswith("\n", earlier.pos) else error
        position = max(self._index, min(error.pos, len(self._buffer.rstrip())))
        return InputError(f"{self.place(position)}: {_fault(error)}")

    def _extend(self, limit: int) -> bool:
        held = len(self._buffer) - self._index
        if held > limit:
            raise TooLongError(f"{self.place()}: one item is longer than the limit of {limit:,} characters")
        if held > MAX_ENTRIES and count_entries(self._buffer[self._index :]) > MAX_ENTRIES:
            raise TooLongError(f"{self.place()}: one item has more than the limit of {MAX_ENTRIES:,} entries")
        return self._read(max(_CHUNK, min(held, limit + 1 - held, _LARGEST_CHUNK)))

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
    if ahead.startswith("\n"):
        return "the JSON is damaged or cut short (a string does not end on its line)"
    return f"the JSON is damaged or cut short ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
