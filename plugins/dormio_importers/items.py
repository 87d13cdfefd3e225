"""The items of a JSON file, a JSON Lines file, or an export's zip or folder."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dormio import InputError
from dormio.text import text_stream
from dormio.text.cursor import MAX_ENTRIES, MAX_VALUE, Cursor, TooLongError, count_entries
from dormio_importers.sources import is_export_folder, is_zip, opened

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_WHOLE = 4_000_000
_LISTS = ("messages", "contents", "chat_messages", "results", "memories")
_WRAPPER = "conversations"
_RUN = 1000


@dataclass(frozen=True)
class Item:
    """An entry of a file's outermost array, or one of its top-level values."""

    value: Any
    place: str
    progress: float
    file: str
    """The path of its file, or of that file within the zip."""
    continues: bool = False
    """It is the same object as the item before, with the next run of its very long list."""


def items(path: Path, encoding: str | None = None, only: str | None = None) -> Generator[Item]:
    """With `only`, the items of the export's file of that name instead."""
    with opened(path, encoding, only) as sources:
        for source in sources:
            for value, place, continues in _unwrapped(_values(Cursor(source.text, source.name))):
                yield Item(value, place, source.progress(), source.file, continues)


def may_hold_json(path: Path) -> bool:
    if path.is_dir():
        return is_export_folder(path)
    if path.suffix.lower() in JSON_SUFFIXES or is_zip(path):
        return True
    with text_stream(path.open("rb")) as stream:
        return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', stream.read(4096)))


def _values(cursor: Cursor) -> Iterator[tuple[Any, str, bool]]:
    while start := cursor.peek():
        for _ in cursor.entries("[]") if start == "[" else [None]:
            is_object, place = cursor.peek() == "{", cursor.place()
            try:
                whole = cursor.value(_WHOLE) if is_object else cursor.value()
            except TooLongError:
                if not is_object:
                    raise
            else:
                yield whole, place, False
                continue
            yield from ((part, place, index > 0) for index, part in enumerate(_in_parts(cursor)))


def _unwrapped(values: Iterator[tuple[Any, str, bool]]) -> Iterator[tuple[Any, str, bool]]:
    """`{"conversations": [...]}` wraps whole conversations or, as ShareGPT writes it, the messages of one."""
    count = 0
    for value, place, continues in values:
        entries = value.get(_WRAPPER) if isinstance(value, dict) and value.keys().isdisjoint(_LISTS) else None
        if not isinstance(entries, list):
            yield value, place, continues
        elif entries and not any(map(_is_conversation, entries)):
            yield value | {"messages": entries}, place, continues
        else:
            count = count if continues else 0
            for entry in entries:
                count += 1
                yield entry, f"{place}, conversation {count}", False


def _is_conversation(entry: object) -> bool:
    return isinstance(entry, dict) and any(name.strip().lower() in (*_LISTS, "mapping") for name in entry)


def _in_parts(cursor: Cursor) -> Iterator[dict[str, Any]]:
    """A very long object, several times over, each with a run of its list of messages or memories."""
    fields: dict[str, Any] = {}
    place, characters, entries = cursor.place(), 0, 0
    for _ in cursor.entries("{}"):
        name = str(cursor.value())
        cursor.expect(":")
        if name not in (*_LISTS, _WRAPPER) or cursor.peek() != "[":
            fields[name] = cursor.value()
            characters += len(name) + len(cursor.source)
            entries += 1 + count_entries(cursor.source)
            if characters > MAX_VALUE or entries > MAX_ENTRIES:
                limits = f"{MAX_VALUE:,} characters or {MAX_ENTRIES:,} entries"
                raise InputError(f"{place}: apart from its messages, one item has more than the limit of {limits}")
            continue
        for earlier in fields.keys() & {*_LISTS, _WRAPPER}:  # no two runs are held at once
            yield dict(fields)
            del fields[earlier]
        fields[name], start = [], cursor.offset
        for _ in cursor.entries("[]"):
            if len(fields[name]) == _RUN or cursor.offset - start > _WHOLE:
                yield dict(fields)
                fields[name], start = [], cursor.offset
            fields[name].append(cursor.value())
    yield fields
