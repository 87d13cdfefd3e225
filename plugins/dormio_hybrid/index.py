"""One scope's records, indexed in memory. A record is held as JSON until a search needs it."""

import mmap
import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, compress, count
from typing import Any

import numpy as np

from dormio import Record, Vectors, vocabulary
from dormio.text.analysis import Analysed, person_of

from .postings import Postings, codes, ranges
from .rows import ROW_BYTES, Analyses, Rows

_OWN_PAGES_BYTES, _LARGE_PAGES_BYTES = 256_000, 8_000_000
# Measured sizes of what is held for a record beside its JSON and analysis, and of a `Record` beside its content.
_ENTRY_BYTES, _RECORD_BYTES = 300, 1000


class ScopeIndex:
    """Its methods may be called from any thread. Whoever reads it holds its `lock` meanwhile.

    Records are numbered in the order of their positions. They can only be added; any other change makes a new index.
    """

    def __init__(self, pages: Sequence[Analysed] = (), beside: "ScopeIndex | None" = None, expected: int = 0) -> None:
        """`beside` holds other records of the same scope, and `expected` is about how many rows are to come."""
        self.lock = threading.Lock()
        self.ids: list[str] = []
        self.numbers: dict[str, int] = {}
        self.positions: list[int] = []
        self.unembedded: set[str] = set()
        self.rows: Rows = Rows(beside.rows.postings if beside else None)
        self.matrix: Vectors = np.zeros((0, 0), np.float32)
        self.memo: dict[object, Any] = {}
        """What searches have worked out from the rows, until those change."""
        self.names: dict[str, str] = {}
        """The speaker that each name stands for: their own, and those that they have introduced themselves by.

        It is replaced and never changed, so it can be read with no lock, and the event loop never waits for one.
        """
        self._bodies: list[bytes] = []
        self._analyses: list[bytes] = []
        self._records: dict[int, Record] = {}
        self._tags = Postings()
        self._speakers: dict[int, int] = {}  # by the code of a name, the first record of that person
        self._aliases: list[int] = []
        self._expected = expected
        self._content_bytes = 0
        self.add(pages)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """About how many bytes it cannot do without."""
        return self._content_bytes + len(self) * self._row_bytes

    @property
    def _row_bytes(self) -> int:
        """The matrix's spare rows take no memory until they are written."""
        width: int = self.matrix.shape[1]
        return ROW_BYTES + 4 * width

    @property
    def parsed_bytes(self) -> int:
        """About what the records that searches have needed take besides."""
        return len(self._records) * self._record_bytes

    @property
    def _record_bytes(self) -> int:
        return _RECORD_BYTES + self._content_bytes // max(len(self.ids), 1)

    def record(self, number: int) -> Record:
        if (record := self._records.get(number)) is None:
            record = self._records[number] = _compact(Record.model_validate_json(self._bodies[number]))
        return record

    def release(self, *, keep: float) -> None:
        """Let go of the records that were parsed last, until the rest take this many bytes."""
        with suppress(KeyError):  # it takes no lock, so that the event loop never waits for one
            while self.parsed_bytes > keep:
                self._records.popitem()

    def tagged(self, tags: Sequence[str]) -> list[tuple[str, Record]]:
        """The records that have these tags, each with its tag."""
        uses = (zip(which.tolist(), numbers.tolist(), strict=True) for which, numbers in self._tags.uses(codes(tags)))
        return [(tags[which], self.record(number)) for which, number in chain(*uses)]

    def can_add(self, pages: Sequence[Analysed]) -> bool:
        """Whether each record is either new, or searched just as the version that is held."""
        return all(
            (self.positions[number], self._analyses[number]) == (position, analysis)
            for page in pages
            for id, position, analysis in zip(page.ids, page.positions, page.analyses, strict=True)
            if (number := self.numbers.get(id)) is not None
        )

    def add(self, pages: Sequence[Analysed]) -> None:
        """Take in what it `can_add`, in order. A record that is older than all that it holds is left out."""
        with self.lock:
            first, renamed = len(self.ids), False
            for page in pages:
                last = self.positions[-1] if self.positions else 0
                known = sum(position <= last for position in page.positions) if last else 0
                for id, body in zip(page.ids[:known], page.bodies, strict=False):
                    if (number := self.numbers.get(id)) is not None:
                        self._replace(number, body)
                        renamed |= number in self._aliases
                self.numbers.update(zip(page.ids[known:], count(len(self.ids))))
                self.ids += page.ids[known:]
                self.positions += page.positions[known:]
                self._bodies += page.bodies[known:]
                self._analyses += page.analyses[known:]
            if len(self.ids) > first:
                renamed |= self._index(first)
            if renamed:
                self._name()
            for page in pages:
                self._attach(page.ids, page.embedded, page.vectors)

    def attach(self, ids: Sequence[str], counts: Sequence[int], vectors: Vectors) -> None:
        with self.lock:
            self._attach(ids, counts, vectors)

    def remade(self, kept: Collection[int], pages: Sequence[Analysed] = ()) -> "ScopeIndex":
        """A new index of the records at these positions, with the changes in these pages."""
        changed = {
            id: (position, analysis)
            for page in pages
            for id, position, analysis in zip(page.ids, page.positions, page.analyses, strict=True)
        }
        with self.lock:
            analyses, stays = list(self._analyses), np.isin(self.positions, list(kept))
            for id in changed.keys() & self.numbers.keys():
                number = self.numbers[id]
                position, analyses[number] = changed[id]
                stays[number] &= position == self.positions[number]
            flags = stays.tolist()
            ids = list(compress(self.ids, flags))
            starts, counts = self.rows.of(np.flatnonzero(stays))
            counts *= np.array([id not in self.unembedded and id not in changed for id in ids], bool)
            page = Analysed(
                ids,
                list(compress(self.positions, flags)),
                list(compress(self._bodies, flags)),
                list(compress(analyses, flags)),
                counts.tolist(),
                self.matrix[ranges(starts, counts)],
            )
        index = ScopeIndex([page])
        index.add(pages)
        return index

    def newest(self, room: float) -> list[int]:
        """The positions of as many of the newest records as take about this many bytes."""
        with self.lock:
            _, rows = self.rows.of(np.arange(len(self.ids)))
            sizes = rows * self._row_bytes + _ENTRY_BYTES
            sizes += np.array([*map(len, self._bodies)], int) + 2 * np.array([*map(len, self._analyses)], int)
            return self.positions[len(sizes) - int(sizes[::-1].cumsum().searchsorted(room)) :]

    def _replace(self, number: int, body: bytes) -> None:
        self._content_bytes += len(body) - len(self._bodies[number])
        self._bodies[number] = body
        self._records.pop(number, None)

    def _index(self, first: int) -> bool:
        """Give rows to the records from this number on, and tell whether they bring any name."""
        new = Analyses.unpack(self._analyses[first:])
        self._content_bytes += _content_size(self._bodies[first:], self._analyses[first:])
        names = len(self._speakers) + len(self._aliases)
        people = new.records["person"].tolist()
        firsts = dict(zip(reversed(people), count(len(self.ids) - 1, -1)))
        self._speakers |= {person: firsts[person] for person in firsts.keys() - self._speakers.keys() if person}
        self._aliases += (np.flatnonzero(new.records["alias"]) + first).tolist()
        if len(new.tags):
            self._tags.add(new.tags, np.arange(first, len(self.ids)).repeat(new.records["tags"]))
        self.rows.extend(new, first, self._speakers)
        return len(self._speakers) + len(self._aliases) > names

    def _name(self) -> None:
        given = ((vocabulary.VALUE.of(record), record) for record in map(self.record, self._aliases))
        aliases = {alias: person_of(record) for alias, record in given if isinstance(alias, str)}
        speakers = (person_of(self.record(number)) for number in self._speakers.values())
        self.names = aliases | {speaker: speaker for speaker in speakers}

    def _attach(self, ids: Sequence[str], counts: Sequence[int], vectors: Vectors) -> None:
        """Give each record the next `count` vectors in place of its own; or none, if that is not one for each row."""
        self.memo.clear()
        starts, wanted = self.rows.of(np.array([self.numbers.get(id, -1) for id in ids], np.intp))
        given = np.array(counts, np.intp)
        fits = given == wanted
        if len(rows := ranges(starts, wanted * fits)):
            if len(self.matrix) < len(self):
                self._grow(vectors.shape[1])
            self.matrix[rows] = vectors if len(rows) == len(vectors) else vectors[fits.repeat(given)]
            self.rows.columns["embedded"][rows] = 1
        if self.unembedded:
            self.unembedded.difference_update(ids)
        if not fits.all():
            rows = ranges(starts, wanted * ~fits)
            self.matrix[rows[rows < len(self.matrix)]] = 0
            self.rows.columns["embedded"][rows] = 0
            self.unembedded.update(compress(ids, (wanted * ~fits).tolist()))

    def _grow(self, width: int) -> None:
        grown = _blank_matrix(max(len(self), self._expected) * 9 // 8 + 1, width)
        if len(self.matrix):
            grown[: len(self.matrix)] = self.matrix
        self.matrix = grown


def size_of(page: Analysed) -> int:
    """About how many bytes its records take in an index."""
    return _content_size(page.bodies, page.analyses) + len(page.vectors) * ROW_BYTES + page.vectors.nbytes


def _content_size(bodies: Sequence[bytes], analyses: Sequence[bytes]) -> int:
    """An analysis counts twice, for its postings."""
    return sum(map(len, bodies)) + 2 * sum(map(len, analyses)) + len(bodies) * _ENTRY_BYTES


def _blank_matrix(rows: int, width: int) -> Vectors:
    """A large one gets pages of its own. On the heap, indexes that come and go leave holes that are never returned."""
    if (size := 4 * rows * width) < _OWN_PAGES_BYTES:
        return np.zeros((rows, width), np.float32)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if sys.platform == "linux" and size >= _LARGE_PAGES_BYTES:  # they are quicker to fill, and to scan
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.float32).reshape(rows, width)


def _compact(record: Record) -> Record:
    """The record with a set of field names that it shares with others, which saves 1.8 KB of the 3 that it takes."""
    object.__setattr__(record, "__pydantic_fields_set__", _shared(frozenset(record.model_fields_set)))
    return record


@lru_cache(maxsize=256)
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)
