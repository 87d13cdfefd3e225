"""An importer for each JSON format: it recognises items by their shape, and gathers them into portions."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from dormio import Changes, Edge, InputError, Portion, Record, Scope
from dormio.errors import explain
from dormio_importers.items import Item, items, may_hold_json

_PORTION = 500
_PORTION_CHARACTERS = 500_000
ITEMS_TO_RECOGNISE = 20


@dataclass(frozen=True)
class Skipped:
    reason: str


@dataclass(frozen=True)
class Below:
    """What follows belongs at this path below the import's scope, or with None in that scope itself."""

    path: str | None


Piece = dict[str, Any] | Record | Edge | Changes | Skipped | Below
"""A message, something to add, or a note on the way."""


class Reader(Protocol):
    """One pass over one file."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None: ...

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool: ...

    def pieces(self, item: Item) -> Iterator[Piece]: ...


@dataclass(frozen=True)
class JsonImporter:
    name: str
    reader: type[Reader]

    async def detects(self, path: Path) -> bool:
        return await asyncio.to_thread(self._detects, path)

    async def read(self, path: Path, scope: Scope, options: Mapping[str, Any]) -> AsyncIterator[Portion]:
        portions = self._portions(path, options)
        while portion := await asyncio.to_thread(next, portions, None):
            yield portion

    def _detects(self, path: Path) -> bool:
        if not may_hold_json(path):
            return False
        with closing(items(path)) as found:
            try:
                return any(self._fits(item) for item in islice(found, ITEMS_TO_RECOGNISE))
            except InputError:  # another format may recognise what stands before the damage
                return False

    def _fits(self, item: Item) -> bool:
        return isinstance(item.value, dict) and self.reader.recognises(item.value)

    def _portions(self, path: Path, options: Mapping[str, Any]) -> Generator[Portion]:
        reader, pile = self.reader(path, options), _Pile()
        try:
            for item in items(path):
                pile.progress = item.progress
                if not self._fits(item):
                    pile.add(Skipped(f"not in the {self.name} format"))
                    continue
                for piece in _placed(reader.pieces, item):
                    moves = isinstance(piece, Below) and piece.path != pile.below
                    if pile.size and (moves or pile.ends_before(piece)):
                        yield pile.portion()
                        pile = _Pile(pile.below, pile.progress)
                    pile.add(piece)
        except InputError:
            yield pile.portion()  # what stands before the damage is kept
            raise
        yield pile.portion()


def _placed(pieces: Callable[[Item], Iterator[Piece]], item: Item) -> Iterator[Piece]:
    try:
        yield from pieces(item)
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
        return max(self.size / _PORTION, self.characters / _PORTION_CHARACTERS) >= (4 if is_reply else 1)

    def add(self, piece: Piece) -> None:
        self.size += not isinstance(piece, Below | Skipped)
        match piece:
            case Below():
                self.below = piece.path
            case Skipped():
                self.skipped[piece.reason] += 1
            case Record():
                self.changes.add.append(piece)
                self.characters += len(piece.text)
            case Edge():
                self.changes.link.append(piece)
            case Changes():
                self.changes.restore.extend(piece.restore)
                self.characters += sum(len(record.text) for record in piece.restore)
            case _:
                self.messages.append(piece)
                self.characters += len(piece["content"])

    def portion(self) -> Portion:
        return Portion(self.messages, self.changes, self.below, self.skipped, min(self.progress, 1.0))
