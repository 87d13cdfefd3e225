"""An importer for each format: it recognises a file, and gathers what its reader finds into portions."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dormio import Changes, Edge, InputError, Portion, Record, Scope
from dormio.errors import explain
from dormio_importers.items import Item, items
from dormio_importers.pieces import Below, Piece, Reader, Skipped, Unread
from dormio_importers.sniffing import Sniffer

MAX_UNREAD = 1000
MAX_STRAYS = 10_000
"""The most items in a row that are not in the file's format."""

_PORTION = 500
_PORTION_CHARACTERS = 500_000
_PORTION_SKIPS = 10_000
_THREADS = ThreadPoolExecutor(2, "dormio-import")

T = TypeVar("T")


async def in_thread(work: Callable[..., T], *args: Any) -> T:
    """Run on threads that are kept for imports, so that however many wait, recall has the event loop's own."""
    return await asyncio.wrap_future(_THREADS.submit(work, *args))


@dataclass(frozen=True)
class FileImporter(ABC):
    name: str
    encoding: str | None = field(default=None, kw_only=True)
    """Set for one import, since `detects` is given no options."""

    @abstractmethod
    def recognises(self, path: Path) -> bool: ...

    @abstractmethod
    def pieces(self, path: Path, options: Mapping[str, Any]) -> Iterator[tuple[Piece, float]]:
        """Each with the share of the file that has been read."""

    async def detects(self, path: Path) -> bool:
        try:
            return await in_thread(self.recognises, path)
        except InputError:
            return False

    async def read(self, path: Path, scope: Scope, options: Mapping[str, Any]) -> AsyncIterator[Portion]:
        portions = self._portions(path, options)
        while portion := await in_thread(next, portions, None):
            yield portion

    def _portions(self, path: Path, options: Mapping[str, Any]) -> Generator[Portion]:
        pile, unread = _Pile(), list[str]()
        try:
            for piece, progress in self.pieces(path, options):
                if isinstance(piece, Unread):
                    unread.append(piece.reason)
                    if len(unread) > MAX_UNREAD:
                        raise InputError(f"{unread[0]}; the import stopped after {MAX_UNREAD:,} such messages")
                    continue
                moves = isinstance(piece, Below) and piece.path != pile.below
                if (pile.size and moves) or pile.ends_before(piece):
                    yield pile.portion()
                    pile = _Pile(pile.below)
                pile.add(piece)
                pile.progress = progress
        except InputError:
            yield pile.portion()  # what stands before the damage is kept
            raise
        yield pile.portion()
        if unread:
            raise InputError(f"{unread[0]} (messages that could not be read: {len(unread):,}; the rest were)")


@dataclass(frozen=True)
class JsonImporter(FileImporter):
    reader: type[Reader]
    sniffer: Sniffer | None = None

    def recognises(self, path: Path) -> bool:
        return self.reader in (self.sniffer or Sniffer([self.reader], self.encoding)).sniff(path).readers

    def pieces(self, path: Path, options: Mapping[str, Any]) -> Iterator[tuple[Piece, float]]:
        reader, claimed, strays = self.reader(path, options), False, 0
        for item in items(path, self.encoding):
            if isinstance(item.value, dict) and reader.claims(item.value):
                claimed, strays = True, 0
                yield from ((piece, item.progress) for piece in _placed(reader.pieces, item))
            elif (strays := strays + 1) > MAX_STRAYS:
                raise InputError(f"{item.place}: {MAX_STRAYS:,} items in a row are not in the {self.name} format")
            else:
                yield Skipped(f"not in the {self.name} format"), item.progress
        if strays and not claimed:
            raise InputError(f"{path.name} holds nothing in the {self.name} format")


def _placed(pieces: Callable[[Item], Iterator[Piece]], item: Item) -> Iterator[Piece]:
    try:
        for piece in pieces(item):
            yield Unread(f"{item.place}: {piece.reason}") if isinstance(piece, Unread) else piece
    except ValidationError as error:
        raise InputError(f"{item.place}: {explain(error)}") from None
    except InputError as error:
        raise InputError(f"{item.place}: {error}") from None
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{item.place}: the item that starts here lacks a field, or has one of the wrong type"
        ) from None


@dataclass
class _Pile:
    below: str | None = None
    progress: float = 0.0
    size: int = 0
    characters: int = 0
    messages: list[dict[str, Any]] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    skipped: Counter[str] = field(default_factory=Counter)

    def ends_before(self, piece: Piece) -> bool:
        """A full pile still takes replies for a while, since they are linked to the question in the same commit."""
        is_reply = isinstance(piece, Skipped) or (isinstance(piece, dict) and piece["role"] != "user")
        shares = (self.size / _PORTION, self.characters / _PORTION_CHARACTERS, self.skipped.total() / _PORTION_SKIPS)
        return max(shares) >= (4 if is_reply else 1)

    def add(self, piece: Piece) -> None:
        self.size += not isinstance(piece, Below | Skipped)
        match piece:
            case Below():
                self.below = piece.path
            case Skipped():
                self.skipped[piece.reason] += 1
            case Record():
                self.changes.add.append(piece)
                self.characters += _length(piece)
            case Edge():
                self.changes.link.append(piece)
            case Changes():
                self.changes.restore.extend(piece.restore)
                self.characters += sum(map(_length, piece.restore))
            case dict():
                self.messages.append(piece)
                self.characters += len(str(piece))

    def portion(self) -> Portion:
        return Portion(self.messages, self.changes, self.below, self.skipped, min(self.progress, 1.0))


def _length(record: Record) -> int:
    return len(record.text) + len(str(record.metadata))
