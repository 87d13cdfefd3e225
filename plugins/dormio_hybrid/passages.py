"""One query's passages, and the measures of them that several signals share."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dormio import Record, Search
from dormio.text.analysis import SOURCES

from . import weights as w
from .keywords import match_keywords
from .postings import Column
from .question import Question
from .table import Table

_DAY = 86400
_ASSISTANT, _TOOL = SOURCES.index("assistant"), SOURCES.index("tool")


class Noise(NamedTuple):
    """How similar an embedder finds texts that have nothing in common."""

    mean: float = 0.0
    deviation: float = 0.06


class Replies(NamedTuple):
    """What the assistant and its tools wrote."""

    rows: Column
    long: Column
    wordiness: Column


class Passages:
    """The `Candidates` that signals are given, with more for the built-in ones to read."""

    def __init__(self, search: Search, table: Table, question: Question, noise: Noise) -> None:
        self.search, self.table, self.question, self.noise = search, table, question, noise
        self.named = table.spoken_by(question.speakers)
        self.replies = table.once(_replies)
        # A long reply touches on much that its user never brought up.
        self.words = match_keywords(table, question, echoes=self.replies.long & (not question.asks_assistant))
        self.date = _date(table, question)
        self.meaning = _standardised(table, noise)
        self.total: Column = np.zeros(len(table), np.float32)
        if len(table.once(embedded)) < len(table):
            found = (table["embedded"] > 0) | (self.words.nearby > 0) | (self.words.minor > 0) | (self.date > 1)
            self.total[~found] = -np.inf

    def __len__(self) -> int:
        return len(self.table)

    def each(self, score: Callable[[Record, str], float], *, best: int | None = None) -> list[float]:
        rows = np.flatnonzero(self.total > -np.inf)
        if best is not None:
            rows = rows[np.argsort(-self.total[rows], kind="stable")[:best]]
        scores = [0.0] * len(self)
        starts, ends = self.table["start"][rows].tolist(), self.table["end"][rows].tolist()
        for row, start, end in zip(rows.tolist(), starts, ends, strict=True):
            record = self.table.owner(row)
            scores[row] = score(record, record.text[start:end])
        return scores

    def evidence(self, rows: list[int]) -> list[float]:
        """For each of these rows, apart from any other, how surely it bears on the query."""
        table, question = self.table, self.question
        # The more passages there are, the more similar the best of them will be by chance alone.
        by_chance = self.noise.deviation * (w.CHANCE_DEVIATIONS + math.sqrt(math.log(len(table))))
        meaning = np.maximum(table.similarity[rows] - self.noise.mean, 0) / by_chance
        coverage = self.words.coverage()[rows]
        with_vector = np.maximum(meaning + w.COVERAGE_WITH_MEANING * coverage, w.COVERAGE_ALONE * coverage)
        wording = np.where(table["embedded"][rows], with_vector, w.COVERAGE_WITHOUT_VECTOR * coverage)
        personal = w.PERSONAL_QUERY * (question.asks_about_self or question.asks_assistant)
        dated = w.DATE_EVIDENCE * self.date[rows] / (1 + len(question.terms))
        return list((wording + personal + w.NAMED_SPEAKER * self.named[rows] + dated).tolist())


def embedded(table: Table) -> Column:
    """The rows that have a vector."""
    return (table["embedded"] > 0).nonzero()[0]


def _replies(table: Table) -> Replies:
    rows = (table["source"] == _ASSISTANT) | (table["source"] == _TOOL)
    wordiness = w.REPLY + w.WORDY_REPLY * np.minimum(table["size"] / w.WORDY, 1)
    return Replies(rows, rows & (table["size"] > w.LONG), rows * wordiness)


def _standardised(table: Table, noise: Noise) -> Column:
    """Similarity in deviations from the scope's mean, which in a small scope leans on the embedder's own."""
    similarity, known = table.similarity, len(table.once(embedded))
    if not known:
        return np.zeros(len(table), np.float32)
    own_mean = float(similarity.sum()) / known
    centred = (similarity - own_mean) * table["embedded"]
    own_deviation = math.sqrt(float((centred * centred).sum()) / known)
    trust = known / (known + w.HALF_TRUSTED_VECTORS)
    mean = trust * own_mean + (1 - trust) * noise.mean
    deviation = trust * own_deviation + (1 - trust) * w.PRIOR_DEVIATION * noise.deviation
    standard: Column = (similarity - mean) * (1 / max(deviation, noise.deviation)) * table["embedded"]
    return standard


def _date(table: Table, question: Question) -> Column:
    """Favour what was said in a period that the query names, or about it."""
    near, about = np.zeros((2, len(table)), np.float32)
    if not question.periods:
        return near
    for start, end in question.periods:
        off = np.maximum((start - table["at"]) / w.DAYS_BEFORE, (table["at"] - end) / w.DAYS_AFTER)
        steps = off.clip(0, 400 * _DAY) / _DAY  # further off, `exp` would underflow
        near = np.maximum(near, np.exp(-steps.astype(np.float32) / w.FADING_STEPS))
        overlaps = (table["about_from"] < end + _DAY) & (table["about_to"] > start - _DAY)
        longest = max(w.PRECISE_TIMES * (end - start), w.PRECISE_DAYS * _DAY)
        about = np.maximum(about, overlaps & (table["about_to"] < table["about_from"] + longest))
    score: Column = w.SAID_THEN * near + w.SAID_OR_ABOUT_THEN * np.maximum(near, about) + w.ABOUT_THEN * about
    return score
