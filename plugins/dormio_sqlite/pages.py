"""The bytes of the file and its log, as https://sqlite.org/fileformat.html lays them out.

A table's or an index's page has a header and cell pointers at its start, and its cells at its end. SQLite never reads
the gap between them. But when it rebuilds a page it leaves old cells there, where `secure_delete` does not reach.
"""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path

_LOG_HEADER, _FRAME_HEADER = 32, 24
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # by a page's first byte, which is its type
# An overflow page begins with another's number. From this many pages on, that could pass for a type.
MAX_PAGES = 2 << 24
_CHUNK = 2048


def log_salt(log: Path) -> int | None:
    """What tells one run of the log from the next: it changes whenever the log starts over."""
    try:
        with log.open("rb") as file:
            header = file.read(_LOG_HEADER)
    except FileNotFoundError:
        return None
    return int.from_bytes(header[16:24], signed=True) if len(header) == _LOG_HEADER else None


def littered_in_log(log: Path, page_size: int, frames: range) -> set[int]:
    """The pages whose latest copy among these frames has something in its gap."""
    size, latest = _FRAME_HEADER + page_size, dict[int, bool]()
    with log.open("rb") as file:
        file.seek(_LOG_HEADER + frames.start * size)
        for first in frames[::_CHUNK]:
            data = file.read(min(_CHUNK, frames.stop - first) * size)
            for start in range(0, len(data), size):
                page = data[start + _FRAME_HEADER : start + size]
                latest[int.from_bytes(data[start : start + 4])] = _litter(page) is not None
    return {number for number, is_littered in latest.items() if is_littered}


def _litter(page: bytes) -> range | None:
    """The gap, unless it is empty. The file's first page begins with a letter, and so is passed over."""
    if not page or (header := _HEADER_SIZES.get(page[0])) is None:
        return None
    cells, content = struct.unpack_from(">HH", page, 3)
    gap = range(header + 2 * cells, content or 65536)
    return gap if gap.stop <= len(page) and page.count(0, gap.start, gap.stop) < len(gap) else None


@dataclass
class PageFile:
    """The database file, opened once in a process: closing any descriptor of it drops all SQLite's locks on it.

    So each connection has a share in it, and the descriptor outlives them while anyone else may be connected.
    """

    _path: Path
    _users: int = 0
    _opened: FileIO | None = None
    _lock: threading.RLock = field(default_factory=threading.RLock)

    @classmethod
    def share(cls, path: Path) -> PageFile:
        """Call this before connecting."""
        with _sharing:
            status = path.stat()
            file = _shared.setdefault((status.st_dev, status.st_ino), cls(path))
            file._path = path.resolve()
            file._users += 1
            return file

    def release(self) -> None:
        """Call this after closing the connection."""
        with _sharing:
            self._users -= 1
            for identity, file in list(_shared.items()):
                if not file._users and not file._may_be_locked():
                    _shared.pop(identity)._close()

    def _may_be_locked(self) -> bool:
        """By a connection of the program's own. The last connection to close removes the log."""
        return os.name == "posix" and self._opened is not None and os.path.exists(f"{self._path}-wal")

    def _close(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    @property
    def _file(self) -> FileIO:
        """Opened at its first use, so that a read-only store can be read."""
        with self._lock:
            self._opened = self._opened or FileIO(self._path, "r+")
            return self._opened

    def littered(self, page_size: int) -> Iterator[int]:
        """Every page that has something in its gap."""
        for first in range(0, os.fstat(self._file.fileno()).st_size // page_size, _CHUNK):
            data = self._read(first * page_size, _CHUNK * page_size)
            starts = enumerate(range(0, len(data), page_size), first + 1)
            yield from (number for number, start in starts if _litter(data[start : start + page_size]))

    def clear_gaps(self, pages: Iterable[int], page_size: int) -> None:
        """Zero them. The caller holds the write lock, with the whole log checkpointed, so the file stands still."""
        cleared = False
        for start in ((number - 1) * page_size for number in pages):
            if gap := _litter(self._read(start, page_size)):
                with self._lock:
                    self._file.seek(start + gap.start)
                    cleared = bool(self._file.write(bytes(len(gap))))
        if cleared:
            os.fsync(self._file.fileno())

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


_shared: dict[tuple[int, int], PageFile] = {}
_sharing = threading.Lock()


def _close_inherited() -> None:
    """A child would share its parent's position in the file, and so write in the wrong place. It has no locks yet."""
    for file in _shared.values():
        file._close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)
