"""The text of a file, or of the files that matter in an export's zip or folder."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from dormio import InputError
from dormio.text import text_stream

MAX_RATIO = 100
MAX_AT_ANY_RATIO = 300_000_000
"""A zip that unpacks to more bytes than this may not be more than MAX_RATIO times its own size."""

_ASSISTANTS = re.compile(r"(?:conversations(?:-\d+)?|memories)\.json", re.IGNORECASE)
_SLACK = re.compile(r"\d{4}-\d\d-\d\d\.json")
_WHATSAPP = re.compile(r"_chat\.txt|(?!\._).*whatsapp.*\.txt", re.IGNORECASE)
_BESIDE_AN_EXPORT = {"chat.html", "user.json", "users.json"}
_IN_AN_OFFICE_FILE = {"[Content_Types].xml", "mimetype"}


class ForeignZipError(InputError):
    """The zip is sound, but it is no export."""


@dataclass(frozen=True)
class Source:
    name: str
    """What an error calls it."""
    file: str
    binary: IO[bytes]
    text: io.TextIOWrapper
    before: int
    total: int

    def progress(self) -> float:
        return (self.before + self.binary.tell()) / max(1, self.total)


@contextmanager
def opened(path: Path, encoding: str | None, only: str | None = None) -> Iterator[Iterator[Source]]:
    """With `only`, an export's file of that name, if it has one. What goes wrong in reading is an `InputError`."""
    try:
        with closing(_sources(path, encoding, only)) as sources:
            yield sources
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path.name}: the zip is damaged or cut short ({error}); download it again") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not in the encoding {encoding}") from None


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6")


def is_export_folder(folder: Path) -> bool:
    """An unpacked export is read as its zip is. Any other folder is read file by file."""
    names = {file.name for file in folder.iterdir()}
    is_assistants = any(map(_ASSISTANTS.fullmatch, names)) and bool(names & _BESIDE_AN_EXPORT)
    return is_assistants or {"users.json", "channels.json"} <= names


def is_windows_1252(path: Path) -> bool:
    """Whether this is text that `text_stream` could not read as Unicode."""
    try:
        with opened(path, None) as sources:
            return any(map(_is_not_unicode, sources))
    except (InputError, OSError):
        return False


def _is_not_unicode(source: Source) -> bool:
    if source.text.encoding != "utf-8-sig":
        return False
    head = source.binary.read(1024)
    source.binary.seek(0)
    source.text.reconfigure(errors="strict")
    try:
        while b"%PDF-" not in head and b"\0" not in head and source.text.read(1 << 20):
            pass
    except UnicodeDecodeError:
        return True
    return False


def _sources(path: Path, encoding: str | None, only: str | None) -> Generator[Source]:
    files = _members(path, only) if not path.is_dir() and is_zip(path) else _files(path, only)
    for name, file, binary, before, total in files:
        yield Source(name, file, binary, text_stream(binary, encoding), before, total)


def _wanted(files: Iterable[str], only: str | None) -> list[str]:
    """Of an export's files, those that hold its conversations."""
    names = {file: re.split(r"[/\\]", file)[-1] for file in sorted(files)}
    patterns = [re.compile(re.escape(only))] if only else [_ASSISTANTS, _SLACK, _WHATSAPP]
    found = ([file for file, name in names.items() if pattern.fullmatch(name)] for pattern in patterns)
    return next(filter(None, found), [])


def _files(path: Path, only: str | None) -> Iterator[tuple[str, str, IO[bytes], int, int]]:
    """Each file's name, path and bytes, the size of those before it, and the size of all."""
    files = [] if only else [path]
    if path.is_dir():
        held = [*path.iterdir(), *path.glob("*/????-??-??.json")]
        inside = (file for file in held if file.is_file() and file.resolve().is_relative_to(path.resolve()))
        files = list(map(Path, _wanted(map(str, inside), only)))
    before, total = 0, sum(file.stat().st_size for file in files)
    for file in files:
        with file.open("rb") as binary:
            name = file.name if file == path else file.relative_to(path).as_posix()
            yield name, file.absolute().as_posix(), binary, before, total
        before += file.stat().st_size


def _members(path: Path, only: str | None) -> Iterator[tuple[str, str, IO[bytes], int, int]]:
    with zipfile.ZipFile(path) as archive:
        members = list(map(archive.getinfo, _wanted(archive.namelist(), only)))
        total, before = sum(member.file_size for member in members), 0
        if _IN_AN_OFFICE_FILE.intersection(archive.namelist()) and not members:
            raise ForeignZipError(f"{path.name} is an office document or an e-book; save it as PDF, DOCX or CSV first")
        if not (members or only):
            raise ForeignZipError(f"{path.name} holds no conversations.json; unpack it and import the folder")
        if total > max(MAX_AT_ANY_RATIO, MAX_RATIO * path.stat().st_size):
            raise InputError(f"{path.name} unpacks to more than {MAX_RATIO} times its size, which no real export does")
        for member in members:
            # Other methods are unpacked with no bound on memory.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path.name} is encrypted or unusually compressed; unpack it and import the folder")
            with archive.open(member) as binary:
                yield f"{path.name}: {member.filename}", member.filename.replace("\\", "/"), binary, before, total
            before += member.file_size
