"""One scope's records, indexed in memory with one row for each passage."""

import math
import re
import threading
from array import array
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dormio import Passage, Record
from dormio.text import find_dates, passages_of, sentences, terms

from .cues import has_cue
from .question import Question
from .table import ASKED, COLUMNS, SOURCES, Table

_SESSION_GAP = 4 * 3600
_NAME = re.compile(r"(?<=[^\W\d_][ ,])(?: ?)[A-ZÀ-ÞА-Я][^\W\d_]+")
_QUESTION_MARK = re.compile("[?？]")
# Measured sizes of a record with its row, and of one more term in the vocabulary.
_RECORD_BYTES, _TERM_BYTES = 2000, 220


@dataclass
class _Session:
    """An unbroken stretch of one conversation."""

    number: int
    at: float
    last_row: int = -1
    voice: tuple[str, str | None] | None = None
    open_question: int = -1
    """The row of the last question in the turn before the one being spoken."""
    new_question: int = -1
    seen: set[str] = field(default_factory=set)


class Shelf:
    """Rows are only ever added. Every method may be called from any thread."""

    def __init__(self, beside: "Shelf | None" = None) -> None:
        """`beside` holds other records of the same scope."""
        self._familiar: Container[str] = beside._postings if beside else ()
        self.records: dict[str, Record] = {}
        self.derived: defaultdict[str, set[str]] = defaultdict(set)
        """For a record's id, the facts made from it."""
        self.keyed: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
        """For a subject and key, every value that it has had."""
        self.speakers: dict[str, int] = {}
        self.unembedded: set[str] = set()
        self._lock = threading.Lock()
        self._rows: dict[str, range] = {}
        self._owners: list[str] = []
        self._columns: dict[str, array[Any]] = {name: array(code) for name, code in COLUMNS.items()}
        self._postings: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._sessions: dict[str | None, _Session] = {}
        self._matrix: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._text_bytes = 0

    def __len__(self) -> int:
        return len(self._owners)

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        rows = max(len(self), len(self.records))
        return self._matrix.nbytes + self._text_bytes + rows * _RECORD_BYTES + len(self._postings) * _TERM_BYTES

    def add(self, records: Iterable[Record]) -> None:
        """Take in new records, in the order that they were stored, and new versions of known ones."""
        with self._lock:
            for record in records:
                known = self.records.get(record.id)
                if known and known.version >= record.version:
                    continue
                self.records[record.id] = record
                if known:
                    self._unfile(known, record)
                if record.kind == "fact":
                    for origin in record.derived_from:
                        self.derived[origin].add(record.id)
                if record.key:
                    self.keyed[slot(record)].add(record.id)
                if not known or _indexed(known) != _indexed(record):
                    self._index(record)

    def attach(self, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        with self._lock:
            for id, block in vectors.items():
                rows = self._rows[id]
                if len(block) != len(rows):
                    continue
                if len(self._matrix) < len(self):
                    self._grow(block.shape[1])
                self._matrix[rows.start : rows.stop] = block
                self._set("embedded", rows, 1)
                self.unembedded.discard(id)

    def table(self, question: Question, vector: NDArray[np.float32] | None) -> Table:
        """A copy of what ranking needs to know for this question."""
        with self._lock:
            columns = {name: np.array(column) for name, column in self._columns.items()}
            similarity = np.zeros(len(self), np.float32)
            if vector is not None and len(self._matrix):
                # Not `@`: its threads wait for each other, which on a busy machine takes ten times as long.
                similarity[: len(self._matrix)] = np.vecdot(self._matrix[: len(self)], vector)
            else:
                columns["embedded"][:] = 0
            named = np.zeros(len(self.speakers) + 1, np.float32)
            for place, speaker in enumerate(question.speakers):
                if speaker in self.speakers:
                    named[self.speakers[speaker]] = 0.5 if place else 1
            matrices = {0: self._matrix[: len(self)]} if len(self._matrix) else {}
            wanted = {*question.terms, *question.minor_terms, *(ASKED + term for term in question.terms)}
            wanted.update(*question.related.values())
            postings = {term: np.array(self._postings[term]) for term in wanted if term in self._postings}
        return Table(columns | {"similarity": similarity, "named": named[columns["speaker"]]}, postings, matrices)

    def owner(self, row: int) -> Record:
        return self.records[self._owners[row]]

    def rows(self, id: str) -> range:
        return self._rows.get(id, range(0))

    def _unfile(self, old: Record, new: Record) -> None:
        """An edit may give a fact another key, subject or origin."""
        for origin in set(old.derived_from) - set(new.derived_from):
            self.derived.get(origin, set()).discard(old.id)
        if slot(old) != slot(new):
            self.keyed.get(slot(old), set()).discard(old.id)

    def _grow(self, width: int) -> None:
        grown = np.zeros((len(self) + len(self) // 4, width), np.float32)
        if len(self._matrix):
            grown[: len(self._matrix)] = self._matrix
        self._matrix = grown

    def _set(self, column: str, rows: range, value: int) -> None:
        for row in rows:
            self._columns[column][row] = value

    def _index(self, record: Record) -> None:
        self._set("live", self.rows(record.id), 0)
        passages = passages_of(record)
        session = self._session_of(record)
        self._rows[record.id] = range(len(self), len(self) + len(passages))
        if passages:
            self.unembedded.add(record.id)
        else:
            self.unembedded.discard(record.id)
        self._text_bytes += 5 * len(record.text)
        for passage in passages:
            self._add_row(record, passage, session)

    def _session_of(self, record: Record) -> _Session:
        at = record.at.timestamp()
        if record.kind != "message":
            return _Session(len(self), at)
        session = self._sessions.get(record.conversation)
        if session is None or abs(at - session.at) > _SESSION_GAP:
            session = self._sessions[record.conversation] = _Session(len(self), at)
        session.at = at
        if session.voice != (record.source, record.speaker):
            session.voice = (record.source, record.speaker)
            session.open_question, session.new_question = session.new_question, -1
        return session

    def _add_row(self, record: Record, passage: Passage, session: _Session) -> None:
        row, text = len(self), record.text[passage.start : passage.end]
        spoken, distinct = record.kind == "message", set(passage.terms)
        asked = _asked_terms(text) if spoken else None
        dates = find_dates(text, record.at) if record.source == "user" else []
        person = record.speaker if spoken else record.subject or record.speaker
        values = {
            "start": passage.start,
            "end": passage.end,
            "live": 1,
            "embedded": 0,
            "spoken": spoken,
            "source": SOURCES.index(record.source),
            "speaker": self._number(person),
            "session": session.number,
            "before": session.last_row,
            "after": -1,
            "answers": session.open_question,
            "size": len(record.text),
            "length": len(passage.terms),
            "news": len(distinct - session.seen),
            "firsts": sum(term not in self._postings and term not in self._familiar for term in distinct),
            "opens": session.last_row in (-1, session.number),
            "asked": len(asked or ()),
            "personal": has_cue("first_person", text),
            "names": any(name.strip() not in self.speakers for name in _NAME.findall(text)),
            "timed": bool(dates) or has_cue("vague_time", text),
            "at": record.at.timestamp(),
            "about_from": dates[0].start.timestamp() if dates else math.inf,
            "about_to": dates[0].end.timestamp() if dates else math.inf,
        }
        for name, column in self._columns.items():
            column.append(values[name])
        for term in (*passage.terms, *(ASKED + term for term in asked or ())):
            self._postings[term].append(row)
        self._owners.append(record.id)
        if session.last_row >= 0:
            self._columns["after"][session.last_row] = row
        session.last_row = row
        session.seen |= distinct
        if asked is not None:
            session.new_question = row

    def _number(self, speaker: str | None) -> int:
        if speaker is None or speaker.casefold() in SOURCES:
            return 0
        return self.speakers.setdefault(speaker, len(self.speakers) + 1)


def slot(record: Record) -> tuple[str, str | None]:
    """What the values of one fact have in common."""
    return (record.subject or "").casefold(), record.key


def _indexed(record: Record) -> Sequence[object]:
    return record.text, record.key, record.searchable, record.at, record.speaker, record.subject, record.source


def _asked_terms(text: str) -> list[str] | None:
    """The terms of a text's questions, or None if it asks nothing."""
    if not _QUESTION_MARK.search(text):
        return terms(text) if has_cue("unmarked_question", text) else None
    parts = (text[start:end] for start, end in sentences(text))
    return terms(" ".join(part for part in parts if _QUESTION_MARK.search(part)))
