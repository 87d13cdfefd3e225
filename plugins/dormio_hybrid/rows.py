"""A keyword index and a table of columns, with one row for each passage, made from records' analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dormio.text.analysis import PASSAGE, RECORD

from .postings import Column, Postings

COLUMNS = {
    "record": np.intp,  # the number of its record
    "start": np.int32,  # where the passage lies in its record's text
    "end": np.int32,
    "embedded": np.int8,
    "spoken": np.int8,  # it is part of a message
    "source": np.int8,  # an index into SOURCES
    "speaker": np.int64,  # the code of the name, or 0
    "session": np.intp,  # the first row of its stretch of conversation, or of its record
    "before": np.intp,  # its neighbours in that session, or -1
    "after": np.intp,
    "answers": np.intp,  # the row in which the other party last asked something, or -1
    "size": np.float32,  # of the whole record, in characters
    "length": np.float32,  # in terms
    "news": np.float32,  # how many of its terms are new since its session began
    "firsts": np.float32,  # and how many to the scope
    "opens": np.int8,  # it is one of the first two rows of its session
    "asked": np.float32,  # how many of its terms stand in questions
    "personal": np.int8,  # it speaks in the first person
    "names": np.int8,  # it holds a proper name that is no speaker's
    "timed": np.int8,  # it says when something happened
    "at": np.float64,
    "about_from": np.float64,  # the first period that it mentions
    "about_to": np.float64,
}
LINKS = ("session", "before", "after", "answers")
"""The columns that hold row numbers."""
ROW_BYTES = sum(np.dtype(kind).itemsize for kind in COLUMNS.values())

_RECORD, _PASSAGE = (np.dtype([(name, f"<{kind}") for name, kind in fields.items()]) for fields in (RECORD, PASSAGE))
_WORD = 8
_SESSION_GAP = 4 * 3600


class Analyses(NamedTuple):
    """Several records' analyses, each part end to end."""

    records: Column
    passages: Column
    tags: Column
    words: Column

    @classmethod
    def unpack(cls, analyses: Sequence[bytes]) -> "Analyses":
        words = np.frombuffer(b"".join(analyses), "<i8")
        sizes = np.fromiter(map(len, analyses), np.intp, len(analyses)) // _WORD
        head = _RECORD.itemsize // _WORD
        records = words.take((sizes.cumsum() - sizes)[:, None] + np.arange(head)).view(_RECORD).ravel()
        counts = np.full((len(records), 4), head)
        counts[:, 1], counts[:, 2] = records["passages"] * (_PASSAGE.itemsize // _WORD), records["tags"]
        counts[:, 3] = sizes - counts[:, :3].sum(axis=1)
        part = _parts(counts)
        return cls(records, words[part == 1].view(_PASSAGE), words[part == 2], words[part == 3])


@dataclass(slots=True)
class Session:
    """An unbroken stretch of one conversation, as far as it has come."""

    number: int
    at: float
    last_row: int = -1
    voice: tuple[int, int] | None = None
    open_question: int = -1
    """The row of the last question in the turn before the one being spoken."""
    new_question: int = -1


class Rows:
    def __init__(self, familiar: Postings | None) -> None:
        """`familiar` holds terms that the scope has used elsewhere."""
        self.columns: dict[str, Column] = {name: np.zeros(0, kind) for name, kind in COLUMNS.items()}
        self.postings = Postings()
        self._familiar = familiar
        self._sessions: dict[int, Session] = {}  # by conversation
        self._room = self.columns  # the columns are the first rows of these

    def __len__(self) -> int:
        return len(self.columns["record"])

    def extend(self, new: Analyses, first_record: int, speakers: Mapping[int, int]) -> None:
        """`speakers` gives the number of the first record of each person, by the code of their name."""
        passages, first = new.passages, len(self)
        owners = np.arange(len(new.records)).repeat(new.records["passages"])
        records, rows = new.records.take(owners), np.arange(first, first + len(owners))
        sessions, before, answers = self._place(records, owners, passages["asked"] >= 0)

        counts = np.empty((len(rows), 3), np.intp)
        counts[:, 0], counts[:, 1], counts[:, 2] = passages["terms"], passages["asked"].clip(0), passages["names"]
        part = _parts(counts)
        terms, used, earlier = self.postings.add(new.words[part == 0], rows.repeat(counts[:, 0]))
        self.postings.add(new.words[part == 1], rows.repeat(counts[:, 1]))
        used -= first
        unheard = earlier < 0
        if self._familiar:
            unheard &= self._familiar.counts(terms) == 0
        naming = (rows - first).repeat(counts[:, 2])
        speaks_from = np.array([speakers.get(name, np.inf) for name in new.words[part == 2].tolist()])
        strangers = naming[speaks_from > owners.take(naming) + first_record]

        values = {
            **{name: records[name] for name in ("spoken", "source", "size", "at")},
            **{name: passages[name] for name in ("start", "end", "personal", "timed", "about_from", "about_to")},
            "record": owners + first_record,
            "embedded": 0,
            "speaker": records["person"],
            "session": sessions,
            "before": before,
            "after": -1,
            "answers": answers,
            "length": counts[:, 0],
            "news": np.bincount(used[earlier < sessions.take(used)], minlength=len(rows)),
            "firsts": np.bincount(used[unheard], minlength=len(rows)),
            "opens": (before < 0) | (before == sessions),
            "asked": counts[:, 1],
            "names": np.bincount(strangers, minlength=len(rows)) > 0,
        }
        self._lengthen(first + len(rows))
        for name, column in self.columns.items():
            column[first:] = values[name]
        self.columns["after"][before[before >= 0]] = rows[before >= 0]

    def of(self, records: Column) -> tuple[Column, Column]:
        """The first row of each of these records, and how many it has."""
        starts = self.columns["record"].searchsorted(records)
        return starts, self.columns["record"].searchsorted(records, "right") - starts

    def _lengthen(self, size: int) -> None:
        if len(self._room["record"]) < size:
            self._room = {name: np.empty(size + size // 16, kind) for name, kind in COLUMNS.items()}
            for name, column in self.columns.items():
                self._room[name][: len(column)] = column
        self.columns = {name: column[:size] for name, column in self._room.items()}

    def _place(self, records: Column, owners: Column, asks: Column) -> Column:
        """For each new row: its session, the row before it there, and the question that it answers."""
        places, owner, session = list[int](), -1, Session(0, 0)
        fields = [records[name].tolist() for name in ("spoken", "conversation", "at", "source", "person")]
        rows = enumerate(zip(owners.tolist(), asks.tolist(), *fields, strict=True), len(self))
        for row, (number, is_question, spoken, conversation, at, source, person) in rows:
            if number != owner:
                owner, known = number, self._sessions.get(conversation) if spoken else None
                session = known if known and abs(at - known.at) <= _SESSION_GAP else Session(row, at)
                if spoken:
                    self._sessions[conversation], session.at = session, at
                if session.voice != (source, person):
                    session.voice = source, person
                    session.open_question, session.new_question = session.new_question, -1
            places += session.number, session.last_row, session.open_question
            session.last_row = row
            if is_question:
                session.new_question = row
        return np.array(places, np.intp).reshape(-1, 3).T


def _parts(counts: Column) -> Column:
    """For items that come in runs of these lengths, line by line: the column that counts each."""
    return np.tile(np.arange(counts.shape[1], dtype=np.int8), len(counts)).repeat(counts.ravel())
