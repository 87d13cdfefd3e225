"""One scope's records, indexed in memory."""

import mmap
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import numpy as np

from dormio import Record, Vectors, vocabulary

from .rows import SOURCES, Rows, Session
from .traits import Traits

K = TypeVar("K")

_SESSION_GAP = 4 * 3600
_OWN_PAGES_BYTES = 256_000
_NAME_KEYS = ("name", "nickname")
# Measured sizes of a record with its row, and of one more term in the vocabulary.
_RECORD_BYTES, _TERM_BYTES = 1600, 220


class ScopeIndex:
    """Its methods may be called from any thread. Whoever reads its attributes holds its `lock` meanwhile."""

    def __init__(self, read: Callable[[Record], list[Traits]], beside: "ScopeIndex | None" = None) -> None:
        """`read` gives the traits of a record's passages, and `beside` holds other records of the same scope."""
        self._read = read
        self.lock = threading.Lock()
        self.records: dict[str, Record] = {}
        self.derived: dict[str, set[str]] = {}
        """For a record's id, the facts made from it."""
        self.keyed: dict[tuple[str, str | None], set[str]] = {}
        """For a subject and key, every value that it has had."""
        self.speakers: dict[str, int] = {}
        self.unembedded: set[str] = set()
        self.rows: Rows = Rows(beside.rows.postings if beside else ())
        self.places: dict[str, range] = {}
        """Each record's rows."""
        self.owners: list[str] = []
        """Each row's record."""
        self.matrix: Vectors = np.zeros((0, 0), np.float32)
        self.characters = 0
        """Of the text that can be searched."""
        self.memo: dict[object, Any] = {}
        """What searches have worked out from the rows, until those change."""
        self._sessions: dict[str | None, Session] = {}
        self._conversations: dict[int, str | None] = {}  # by the number of a session that may still go on
        self._aliases: dict[str, tuple[str, str]] = {}
        self._spoken_by: Counter[str] = Counter()
        self._speaker_numbers = count(1)
        self._content_bytes = 0

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        rows = max(len(self), len(self.records))
        return self.matrix.nbytes + self._content_bytes + rows * _RECORD_BYTES + len(self.rows.postings) * _TERM_BYTES

    def names(self) -> dict[str, str]:
        """The speaker that each name stands for: their own, and those that they have introduced themselves by."""
        # Each list is made in one step, so this needs no lock, and the event loop never waits for one.
        return dict(list(self._aliases.values())) | {speaker: speaker for speaker in list(self.speakers)}

    def has_indexed(self, record: Record) -> bool:
        """Whether it holds the record in a version that is searched just as this one is."""
        return record.id in self.records and _indexed(self.records[record.id]) == _indexed(record)

    def add(self, records: Iterable[Record], vectors: Mapping[str, Vectors]) -> None:
        """Take in new records, in the order that they were stored, new versions of known ones, and then vectors."""
        with self._changing():
            for record in records:
                self._add(record)
            for id, block in vectors.items():
                self._attach(id, block)

    def remove(self, records: Iterable[Record]) -> None:
        with self._changing():
            for record in records:
                if known := self.records.get(record.id):
                    self._unfile(known)
                    self._reindex(known, None)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock:
            self.memo.clear()
            yield

    def _add(self, record: Record) -> None:
        known = self.records.get(record.id)
        if known and known.version >= record.version:
            return
        if known:
            self._unfile(known)
        self._file(record)
        if not known:
            self._index(record)
        elif _indexed(known) != _indexed(record):
            self._reindex(known, record)

    def _attach(self, id: str, block: Vectors) -> None:
        rows = self.places.get(id, range(0))
        if len(block) != len(rows):
            return
        if len(self.matrix) < len(self):
            self._grow(block.shape[1])
        self.matrix[rows.start : rows.stop] = block
        for row in rows:
            self.rows.columns["embedded"][row] = 1
        self.unembedded.discard(id)

    def _grow(self, width: int) -> None:
        grown = _blank_matrix(len(self) + len(self) // 8 + 1, width)
        if len(self.matrix):
            grown[: len(self.matrix)] = self.matrix
        self.matrix = grown

    def _file(self, record: Record) -> None:
        self.records[record.id] = _compact(record)
        for origin in record.derived_from if record.kind == "fact" else ():
            self.derived.setdefault(origin, set()).add(record.id)
        if record.key:
            self.keyed.setdefault(slot(record), set()).add(record.id)
        if person := _person(record):
            self._spoken_by[person] += 1
            self.speakers[person] = self.speakers.get(person) or next(self._speaker_numbers)
            if record.key in _NAME_KEYS and isinstance(alias := vocabulary.VALUE.of(record), str):
                self._aliases[record.id] = alias, person
        self._count(record, 1)

    def _unfile(self, record: Record) -> None:
        del self.records[record.id]
        self._aliases.pop(record.id, None)
        for origin in record.derived_from:
            _discard(self.derived, origin, record.id)
        _discard(self.keyed, slot(record), record.id)
        if person := _person(record):
            self._spoken_by[person] -= 1
        self._count(record, -1)

    def _count(self, record: Record, sign: int) -> None:
        self.characters += sign * record.searchable * len(record.text)
        # A text's postings take less than the text, and metadata about three times what it takes to print.
        self._content_bytes += sign * (2 * sys.getsizeof(record.text) + 3 * len(str(record.metadata)))

    def _session_of(self, record: Record) -> Session:
        at = record.at.timestamp()
        if record.kind != "message":
            return Session(len(self), at)
        session = self._sessions.get(record.conversation)
        if session is None or abs(at - session.at) > _SESSION_GAP:
            if session:
                del self._conversations[session.number]
            session = self._sessions[record.conversation] = Session(len(self), at)
            self._conversations[session.number] = record.conversation
        session.at = at
        if session.voice != (voice := (record.source, self._speaker(record))):
            session.voice = voice
            session.open_question, session.new_question = session.new_question, -1
        return session

    def _speaker(self, record: Record) -> int:
        return self.speakers.get(_person(record), 0)

    def _index(self, record: Record, place: Session | None = None) -> None:
        """Give it rows: at the end of its conversation, unless it has a `place` already."""
        if not (passages := self._read(record)):
            return
        session = place or self._session_of(record)
        self.places[record.id] = range(len(self), len(self) + len(passages))
        self.unembedded.add(record.id)
        for traits in passages:
            self.rows.append(record, traits, session, self._speaker(record), self.speakers)
            self.owners.append(record.id)

    def _reindex(self, old: Record, new: Record | None) -> None:
        """Leave nothing of the old text, and put the new one, if any, in its place in the conversation."""
        if (person := _person(old)) and not self._spoken_by[person]:
            del self._spoken_by[person], self.speakers[person]
        if not (rows := self.places.pop(old.id, None)):
            if new:
                self._index(new, Session(len(self), 0))
            return
        columns = self.rows.columns
        place = Session(columns["session"][rows[0]], 0, columns["before"][rows[0]], None, columns["answers"][rows[0]])
        following = columns["after"][rows[-1]]
        passages = self._read(old)
        for row, traits in zip(rows, passages, strict=True):
            self.rows.clear(row, traits)
            self.owners[row] = ""
        self.matrix[rows.start : rows.stop] = 0
        self.unembedded.discard(old.id)
        if new:
            self._index(new, place)
            self.rows.link(place.last_row, following)
        if any(traits.asked is not None for traits in passages):
            self.rows.redirect(rows, place.new_question)
        if place.number in self._conversations:
            session = self._sessions[self._conversations[place.number]]
            session.move(rows, place)
            if session.last_row < 0:
                del self._sessions[self._conversations.pop(place.number)]


def slot(record: Record) -> tuple[str, str | None]:
    """What the values of one fact have in common."""
    return (record.subject or "").casefold(), record.key


def _blank_matrix(rows: int, width: int) -> Vectors:
    """A large one gets pages of its own. On the heap, indexes that come and go leave holes that are never returned."""
    if (size := 4 * rows * width) < _OWN_PAGES_BYTES:
        return np.zeros((rows, width), np.float32)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.float32).reshape(rows, width)


def _compact(record: Record) -> Record:
    """A copy that shares its set of field names with others, which saves 1.8 KB of the 5.6 that a record takes here."""
    return Record.model_construct(_shared(frozenset(record.model_fields_set)), **vars(record))


@lru_cache(maxsize=256)
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)


def _person(record: Record) -> str:
    """The name of whoever said it, or whom it is about; empty for a mere role."""
    name = (record.speaker if record.kind == "message" else record.subject or record.speaker) or ""
    return "" if name.casefold() in SOURCES else name


def _indexed(record: Record) -> Sequence[object]:
    return record.text, record.key, record.searchable, record.at, record.kind, record.source, _person(record)


def _discard(groups: dict[K, set[str]], key: K, id: str) -> None:
    if key in groups:
        groups[key].discard(id)
        if not groups[key]:
            del groups[key]
