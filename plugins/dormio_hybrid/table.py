"""The passages that one query is ranked against, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

SOURCES = ("user", "assistant", "tool", "document", "derived")
ASKED = "?"
"""Put before a term, it stands for that term's uses in questions."""

# Each column, with its type code in the `array` module.
COLUMNS = {
    "start": "i",  # where the passage lies in its record's text
    "end": "i",
    "live": "b",  # 0 once an edit has replaced the row
    "embedded": "b",
    "spoken": "b",  # it is part of a message
    "source": "b",  # an index into SOURCES
    "speaker": "i",
    "session": "i",  # the first row of its stretch of conversation, or of its record
    "before": "i",  # its neighbours in that session, or -1
    "after": "i",
    "answers": "i",  # the row in which the other party last asked something, or -1
    "size": "f",  # of the whole record, in characters
    "length": "f",  # in terms
    "news": "f",  # how many of its terms are new to the session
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
_ROW_NUMBERS = ("session", "before", "after", "answers")


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    """COLUMNS, with each row's `similarity` to the query and whether the query `named` its speaker."""
    postings: dict[str, Column]
    """For each of the query's terms, a row number for each use."""
    matrices: dict[int, Column]
    """Blocks of vectors, by the row at which each starts."""

    def __len__(self) -> int:
        return len(self["live"])

    def __getitem__(self, column: str) -> Column:
        return self.columns[column]

    @property
    def plenty(self) -> float:
        """From 0 for a scope of next to no passages, to 1 for one with enough that standing out means something."""
        return min(len(self) / 100, 1)

    def vectors(self, rows: Column) -> Column:
        """The vectors of these rows, which must be embedded and in ascending order."""
        blocks = ((block, rows[rows >= first] - first) for first, block in self.matrices.items())
        return np.concatenate([block[places[places < len(block)]] for block, places in blocks])


def stack(tables: Sequence[Table]) -> Table:
    """One table with the rows of all, in order."""
    whole = tables[0]
    for table in tables[1:]:
        offset = len(whole)
        moved = {name: np.where(table[name] < 0, -1, table[name] + offset) for name in _ROW_NUMBERS}
        columns = {name: np.concatenate([whole[name], column]) for name, column in (table.columns | moved).items()}
        postings = dict(whole.postings)
        for term, rows in table.postings.items():
            postings[term] = np.concatenate([postings.get(term, rows[:0]), rows + offset])
        matrices = whole.matrices | {offset + first: block for first, block in table.matrices.items()}
        whole = Table(columns, postings, matrices)
    return whole


def pick(values: Column, rows: Column) -> Column:
    """The values at these rows, and 0 for row -1."""
    return np.append(values, np.float32(0)).take(rows)


def session_max(table: Table, values: Column) -> Column:
    """For each row, the highest value in its session, or 0."""
    rows = np.flatnonzero(values > 0)
    best = np.zeros(len(table), np.float32)
    np.maximum.at(best, table["session"][rows], values[rows])
    return best.take(table["session"])
