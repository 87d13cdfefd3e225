"""The items of a JSON file, a JSON Lines file, or an export's zip or folder."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dormio import InputError
from dormio.text import text_stream
from dormio.text.cursor import Cursor, TooLongError

MAX_RATIO = 100
MAX_AT_ANY_RATIO = 300_000_000
"""A zip that unpacks to more bytes than this may not be more than MAX_RATIO times its own size."""

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_EXPORT = re.compile(r"(?:conversations(?:-\d+)?|memories)\.json", re.IGNORECASE)
_BESIDE_AN_EXPORT = {"chat.html", "user.json", "users.json"}
_IN_AN_OFFICE_FILE = {"[Content_Types].xml", "mimetype"}
_WHOLE = 4_000_000
_LISTS = ("messages", "chat_messages", "results", "memories")
_WRAPPER = "conversations"
_RUN = 1000


@dataclass(frozen=True)
class Item:
    """An entry of a file's outermost array, or one of its top-level values."""

    value: Any
    place: str
    progress: float
    continues: bool = False
    """It is the same object as the item before, with the next run of its very long list."""


def items(path: Path) -> Generator[Item]:
    try:
        for name, binary, before, total in _files(path):
            cursor = Cursor(text_stream(binary), name)
            for value, place, continues in _unwrapped(_values(cursor)):
                yield Item(value, place, (before + binary.tell()) / total, continues)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path.name}: the zip is damaged or cut short ({error}); download it again") from None


def may_hold_json(path: Path) -> bool:
    if path.is_dir():
        # An unpacked export is read as its zip is. Any other folder is read file by file.
        names = {file.name for file in path.iterdir()}
        return any(map(_EXPORT.fullmatch, names)) and bool(names & _BESIDE_AN_EXPORT)
    if path.suffix.lower() in JSON_SUFFIXES or _is_zip(path):
        return True
    with text_stream(path.open("rb")) as stream:
        return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', stream.read(4096)))


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6")


def _files(path: Path) -> Iterator[tuple[str, IO[bytes], int, int]]:
    """Each file's name and bytes, the size of those before it, and the size of all."""
    if not path.is_dir() and _is_zip(path):
        yield from _members(path)
        return
    files = sorted(file for file in path.iterdir() if _EXPORT.fullmatch(file.name)) if path.is_dir() else [path]
    sizes = [file.stat().st_size for file in files]
    for index, file in enumerate(files):
        with file.open("rb") as binary:
            yield file.name, binary, sum(sizes[:index]), sum(sizes)


def _members(path: Path) -> Iterator[tuple[str, IO[bytes], int, int]]:
    with zipfile.ZipFile(path) as archive:
        members = [
            member for member in archive.infolist() if _EXPORT.fullmatch(re.split(r"[/\\]", member.filename)[-1])
        ]
        total, before = sum(member.file_size for member in members), 0
        if not members and _IN_AN_OFFICE_FILE.intersection(archive.namelist()):
            raise InputError(f"{path.name} is an office document or an e-book; save it as PDF, HTML or text first")
        if not members:
            raise InputError(f"{path.name} holds no conversations.json; unpack it and import the files that you want")
        if total > max(MAX_AT_ANY_RATIO, MAX_RATIO * path.stat().st_size):
            raise InputError(f"{path.name} unpacks to more than {MAX_RATIO} times its size, which no real export does")
        for member in sorted(members, key=lambda member: member.filename):
            # Other methods are unpacked with no bound on memory.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path.name} is encrypted or unusually compressed; unpack it and import the folder")
            with archive.open(member) as binary:
                yield f"{path.name}: {member.filename}", binary, before, total
            before += member.file_size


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
    for _ in cursor.entries("{}"):
        name = str(cursor.value())
        cursor.expect(":")
        if name not in (*_LISTS, _WRAPPER) or cursor.peek() != "[":
            fields[name] = cursor.value()
            continue
        fields[name], start = [], cursor.offset
        for _ in cursor.entries("[]"):
            if len(fields[name]) == _RUN or cursor.offset - start > _WHOLE:
                yield dict(fields)
                fields[name], start = [], cursor.offset
            fields[name].append(cursor.value())
    yield fields
