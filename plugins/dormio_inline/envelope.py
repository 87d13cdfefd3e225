"""From the text of memory blocks to their operations."""

import json
import re
from collections.abc import Sequence
from typing import Any

from dormio_inline.dialects import claims_authority, dialect_of

MAX_OPERATIONS = 50
MAX_BLOCK = 100_000

_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_OPENING = re.compile(r'\{\s*"ops"\s*:\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(strict=False)


def json_end(text: str, start: int) -> int | None:
    """Where the brackets that open at `start` close, or None if the text ends first."""
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth <= 0:
            return token.end()
    return None


def read(blocks: Sequence[str]) -> tuple[list[Any], list[str]]:
    """The operations, and why any were left out."""
    operations: list[Any] = []
    refused: list[str] = []
    for block in filter(str.strip, blocks):
        found, fault = _envelope(block)
        if {"legacy", "native"} <= set(map(dialect_of, found)):
            found, fault = [], "the memory block mixes two dialects"
        operations += found
        refused += [fault] if fault else []
    if len(operations) > MAX_OPERATIONS:
        refused.append(f"operations {MAX_OPERATIONS} to {len(operations) - 1}: past the limit of {MAX_OPERATIONS}")
    return operations[:MAX_OPERATIONS], refused


def _envelope(block: str) -> tuple[list[Any], str | None]:
    if len(block) > MAX_BLOCK:
        return [], f"the memory block is longer than {MAX_BLOCK:,} characters"
    try:
        value, _ = _DECODER.raw_decode(block)
    except (ValueError, RecursionError):
        return _salvage(block)
    if not isinstance(value, dict) or not isinstance(value.get("ops"), list):
        return [], 'the memory block is not an object with a list of "ops"'
    if claims_authority({name: inner for name, inner in value.items() if name != "ops"}):
        return [], "the memory block claims a scope, tenant or provenance"
    return value["ops"], None


def _salvage(block: str) -> tuple[list[Any], str | None]:
    """The complete operations of a block that is cut off or malformed. A malformed one is kept as None."""
    if not (opening := _OPENING.match(block)):
        return [], "the memory block is not valid JSON"
    found: list[Any] = []
    position = opening.end()
    while True:
        position += len(gap[0]) if (gap := _SEPARATOR.match(block, position)) else 0
        if block.startswith("]", position):
            return found, None
        if not block.startswith("{", position) or (end := json_end(block, position)) is None:
            return found, f"operation {len(found)}: the memory block is cut off or malformed from here on"
        try:
            found.append(_DECODER.decode(block[position:end]))
        except (ValueError, RecursionError):
            found.append(None)
        position = end
