"""The limits on what is stored, and the cleaning that makes any text storable."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from dormio.errors import InputError

MAX_TEXT = 1_000_000
MAX_NAME = 256
MAX_DEPTH = 32

_SURROGATE = re.compile("[\ud800-\udfff]")


def clean_text(text: str, what: str = "a text", max_chars: int | None = MAX_TEXT) -> str:
    """The text with each lone surrogate, which no encoding can hold, replaced by U+FFFD."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if max_chars and len(text) > max_chars:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {max_chars:,}")
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean_name(name: str, what: str) -> str:
    """An id, key or label. Unlike a text it is a column, where Postgres allows no NUL."""
    return clean_text(name, what, MAX_NAME).replace("\0", "\ufffd")


def clean_json(value: Any, what: str, max_chars: int | None = MAX_TEXT) -> Any:
    """A copy made of JSON's own types."""

    def walk(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"{what} is nested more than {MAX_DEPTH} deep")
        if isinstance(item, str):
            return clean_text(item, what, max_chars)
        if isinstance(item, Mapping):
            return {clean_text(str(key), what, max_chars): walk(inner, depth + 1) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [walk(inner, depth + 1) for inner in item]
        if isinstance(item, float) and not math.isfinite(item):
            return None
        if item is None or isinstance(item, int | float):
            return item
        try:
            return walk(to_jsonable_python(item), depth)
        except (PydanticSerializationError, UnicodeError):
            raise InputError(f"{what} holds a {type(item).__name__}, which JSON cannot") from None

    cleaned = walk(value, 0)
    if max_chars and cleaned and len(to_json(cleaned)) > max_chars:
        raise InputError(f"{what} is larger than {max_chars:,} bytes as JSON")
    return cleaned
