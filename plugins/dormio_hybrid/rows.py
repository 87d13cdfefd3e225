"""A keyword index and a table of columns, with one row for each passage."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from dormio import Record

from .traits import Traits

SOURCES = ("user", "assistant", "tool", "document", "derived")

# Each column, with its type code in the `array` module.
COLUMNS = {
    "start": "i",  # where the passage lies in its record's text
    "end": "i",
    "live": "b",  # 0 once its record is edited or deleted
    "embedded": "b",
    "spoken": "b",  # it is part of a message
    "source": "b",  # an index into SOURCES
    "speaker": "i",
    "session": "q",  # the first row of its stretch of conversation, or of its record
    "before": "q",  # its neighbours in that session, or -1
    "after": "q",
    "answers": "q",  # the row in which the other party last asked something, or -1
    "size": "f",  # of the whole record, in characters
    "length": "f",  # in terms
    "news": "f",  # how many of its terms are new since its session began
    "firsts": "f",  # and how many to the scope
    "opens": "b",  # it is one of the first two rows of its session
    "asked": "f",  # how many of its terms stand in questions
    "personal": "b",  # it speaks in the first person
    "names": "b",  # it holds a proper name
    "timed": "b",  # it says when something happened
    "at": "d",
    "about_from": "d",  # the first period that it mentions
    "about_to": "d",
}
LINKS = ("session", "before", "after", "answers")
"""The columns that hold row numbers."""


@dataclass(slots=True)
class Session:
    """An unbroken stretch of one conversation, and the place in it where the next row goes."""

    number: int
    at: float
    last_row: int = -1
    voice: tuple[str, int] | None = None
    open_question: int = -1
    """The row of the last question in the turn before the one being spoken."""
    new_question: int = -1

    def move(self, cleared: range, replacement: "Session") -> None:
        """Point past rows that were cleared, to where their replacement ends and asks."""
        if self.last_row in cleared:
            self.last_row = replacement.last_row
        if self.open_question in cleared:
            self.open_question = replacement.new_question
        if self.new_question in cleared:
            self.new_question = replacement.new_question


class Rows:
    """A row keeps its number for good. One that is cleared holds no word, and no other row leads to it."""

    def __init__(self, familiar: Container[str]) -> None:
        """`familiar` holds terms that the scope has used elsewhere."""
        self.columns: dict[str, array[Any]] = {name: array(code) for name, code in COLUMNS.items()}
        self.postings: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        """For each term, a row number for each use, in order."""
        self.cleared = 0
        self._familiar = familiar

    def __len__(self) -> int:
        return len(self.columns["live"])

    def append(self, record: Record, traits: Traits, session: Session, speaker: int, speakers: Container[str]) -> None:
        row, before, news, firsts = len(self), session.last_row, 0, 0
        for term in traits.terms:
            uses = self.postings[term]
            news += not uses or uses[-1] < session.number
            firsts += not uses and term not in self._familiar
            uses.append(row)
        for term in traits.asked or ():
            self.postings[term].append(row)
        values = {
            "start": traits.start,
            "end": traits.end,
            "live": 1,
            "embedded": 0,
            "spoken": record.kind == "message",
            "source": SOURCES.index(record.source),
            "speaker": speaker,
            "session": session.number,
            "before": before,
            "after": -1,
            "answers": session.open_question,
            "size": len(record.text),
            "length": len(traits.terms),
            "news": news,
            "firsts": firsts,
            "opens": before in (-1, session.number),
            "asked": len(traits.asked or ()),
            "personal": traits.personal,
            "names": any(name not in speakers for name in traits.names),
            "timed": traits.timed,
            "at": record.at.timestamp(),
            "about_from": traits.about[0],
            "about_to": traits.about[1],
        }
        for name, column in self.columns.items():
            column.append(values[name])
        self.link(before, row)
        session.last_row = row
        if traits.asked is not None:
            session.new_question = row

    def link(self, first: int, second: int) -> None:
        """Make two rows neighbours. Either may be -1."""
        if first >= 0:
            self.columns["after"][first] = second
        if second >= 0:
            self.columns["before"][second] = first

    def redirect(self, questions: range, new: int) -> None:
        """Have whatever answers one of these rows answer another, or none for -1."""
        answers = self.columns["answers"]
        asked = np.array(answers)
        for row in np.flatnonzero((asked >= questions.start) & (asked < questions.stop)).tolist():
            answers[row] = new

    def clear(self, row: int, traits: Traits) -> None:
        columns = self.columns
        for term in set(traits.terms):
            self._withdraw(term, row, passes_on=True)
        for term in set(traits.asked or ()):
            self._withdraw(term, row, passes_on=False)
        self.link(columns["before"][row], columns["after"][row])
        for name, column in columns.items():
            if name != "session":
                column[row] = -1 if name in LINKS else 0
        self.cleared += 1

    def _withdraw(self, term: str, row: int, *, passes_on: bool) -> None:
        """Take out a row's uses of a term. If it `passes_on`, the next to use the term is the one that brings it up."""
        uses = self.postings[term]
        place = bisect_left(uses, row)
        del uses[place : bisect_right(uses, row)]
        if not uses:
            del self.postings[term]
        elif passes_on and place < len(uses):
            heir = uses[place]
            began = self.columns["session"][heir]
            self.columns["firsts"][heir] += place == 0
            self.columns["news"][heir] += row >= began and (place == 0 or uses[place - 1] < began)
