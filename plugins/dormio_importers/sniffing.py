"""Which JSON formats a file's first items are in. They are parsed once, however many importers ask."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from dormio import InputError
from dormio_importers.items import items, may_hold_json
from dormio_importers.pieces import Reader

ITEMS_TO_RECOGNISE = 20


@dataclass
class Sniffed:
    path: Path
    readers: set[type[Reader]] = field(default_factory=set)
    is_empty_json: bool = False
    damage: InputError | None = None


class Sniffer:
    """It serves one import, and remembers the last file."""

    def __init__(self, readers: list[type[Reader]], encoding: str | None) -> None:
        self._readers, self._encoding = readers, encoding
        self._last: Sniffed | None = None

    def sniff(self, path: Path) -> Sniffed:
        if not (self._last and self._last.path == path):
            self._last = self._read(path) if may_hold_json(path) else Sniffed(path)
        return self._last

    def _read(self, path: Path) -> Sniffed:
        sniffed = Sniffed(path, is_empty_json=True)
        try:
            with closing(items(path, self._encoding)) as found:
                for item in islice(found, ITEMS_TO_RECOGNISE):
                    sniffed.is_empty_json = False
                    if isinstance(item.value, dict):
                        sniffed.readers.update(each for each in self._readers if each.recognises(item.value))
        except InputError as error:  # a format may still be known by what stands before the damage
            sniffed.damage = error
        return sniffed
