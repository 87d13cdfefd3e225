"""Find the conversations in a file."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from dormio import InputError
from dormio.text import text_stream
from dormio.text.cursor import json_values
from dormio.text.messages import Transcript, listed_messages, read_transcript

MAX_CONVERSATION = 64_000_000
"""Characters."""


def read(stream: IO[bytes]) -> Iterator[tuple[int, Transcript]]:
    """Each conversation with its line, from JSON Lines or from one JSON document."""
    if not stream.seekable():
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield from read(copy)
        return
    for first, value in json_values(text_stream(stream), MAX_CONVERSATION):
        for line, conversation in enumerate(_unwrapped(value), first):
            try:
                yield line, read_transcript(conversation)
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None


def _unwrapped(value: Any) -> list[Any]:
    listed = value.get("conversations") if isinstance(value, dict) else value
    if isinstance(listed, list) and listed and all(listed_messages(each) is not None for each in listed):
        return listed
    return [value]
