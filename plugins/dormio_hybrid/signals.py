"""The built-in signals. Each gives every passage a score in log-odds, so that they add up."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dormio.text.analysis import SOURCES

from . import weights as w
from .passages import Passages, embedded
from .postings import Column
from .table import Table, pick

_DERIVED = SOURCES.index("derived")


class BuiltIn(NamedTuple):
    name: str
    score: Callable[[Passages], Column]


def _keywords(passages: Passages) -> Column:
    return w.KEYWORDS * passages.words.stated + w.NAME_AND_DATE_WORDS * passages.words.minor


def _meaning(passages: Passages) -> Column:
    return w.MEANING * passages.meaning


def _answer(passages: Passages) -> Column:
    """Favour the reply to a question that matches."""
    answers, meaning = passages.table["answers"], passages.meaning
    gain = np.maximum(pick(meaning, answers), meaning) - meaning
    score: Column = w.ANSWER_WORDS * passages.words.answered + w.ANSWER_MEANING * gain * (answers >= 0)
    return score


def _nearby(passages: Passages) -> Column:
    table, meaning = passages.table, passages.meaning
    before = pick(meaning, table["before"])
    around = np.maximum(np.maximum(before, pick(before, table["before"])), pick(meaning, table["after"]))
    gain = np.maximum(around, meaning) - meaning
    score: Column = w.NEARBY_WORDS * passages.words.nearby + w.NEARBY_MEANING * gain * table["spoken"]
    return score


def _conversation(passages: Passages) -> Column:
    sessions = passages.table["session"]
    best = np.zeros(len(passages), np.float32)
    np.maximum.at(best, sessions, passages.meaning)
    return w.CONVERSATION_WORDS * passages.words.session + w.CONVERSATION_MEANING * best.take(sessions)


def _speaker(passages: Passages) -> Column:
    """Favour whom the query names. Unless it asks for them, long replies give way to what people said."""
    question, named, replies = passages.question, passages.named, passages.replies
    score = named * (w.ONLY_SPEAKER if len(question.speakers) == 1 else w.ONE_OF_SPEAKERS)
    return score + replies.rows if question.asks_assistant else score - replies.wordiness * (named == 0)


def _detail(passages: Passages) -> Column:
    """A "when" is answered by a passage with a time in it, and a "where" or "who" by one with a name."""
    score = np.zeros(len(passages), np.float32)
    if passages.question.asks_when:
        score += np.float32(w.HAS_TIME) * passages.table["timed"]
    if passages.question.asks_name:
        score += np.float32(w.HAS_NAME) * passages.table["names"]
    return score


def _substance(table: Table) -> Column:
    """Whatever the query, news that speakers give of themselves is likelier to answer it than a question or an echo."""
    spoken = (
        w.NEW_TO_CONVERSATION * np.log(1 + np.minimum(table["news"], w.MOST_NEW_TO_CONVERSATION))
        + w.NEW_TO_SCOPE * np.log(1 + np.minimum(table["firsts"], w.MOST_NEW_TO_SCOPE))
        + np.float32(w.FIRST_PERSON) * table["personal"]
        - w.ASKING * np.minimum(table["asked"] / np.maximum(table["length"], 1), 1)
        + np.float32(w.OPENING) * table["opens"]
    )
    share = w.LEAST_SUBSTANCE_SHARE + (1 - w.LEAST_SUBSTANCE_SHARE) * table.plenty
    spoken = w.USUAL_SUBSTANCE + (spoken - w.USUAL_SUBSTANCE) * share
    written = np.where(table["source"] == _DERIVED, np.float32(w.DERIVED_SUBSTANCE), np.float32(w.USUAL_SUBSTANCE))
    # The passages of a long message compete on what they say alone.
    return np.where((table["spoken"] > 0) & (table["size"] <= w.LONG), spoken, written)


def _likeness(passages: Passages) -> Column:
    """Among the good matches, favour those that resemble the best: they may tell of the same thing in other words."""
    table, likeness = passages.table, np.zeros(len(passages), np.float32)
    if len(rows := table.once(embedded)) <= w.GOOD_ROWS:
        return likeness
    good = rows.take(passages.total.take(rows).argpartition(-w.GOOD_ROWS)[-w.GOOD_ROWS :])
    good.sort()
    scores, vectors = passages.total.take(good), table.vectors(good)
    ordinary, centre = table.once(_ordinary)
    best = scores.argsort()[-w.THEME_ROWS :]
    theme = np.einsum("b,bd->d", np.exp((scores[best] - scores[best[-1]]) / w.THEME_SOFTNESS), vectors[best] - centre)
    middle = np.vecdot(centre, theme)
    offsets = np.vecdot(ordinary, theme) - middle
    usual = math.sqrt(float(np.vecdot(offsets, offsets)) / len(offsets))
    deviations = np.maximum(np.vecdot(vectors, theme) - middle, 0) / max(usual, 1e-6)
    likeness[good] = w.LIKENESS * np.minimum(deviations, w.MOST_LIKENESS)
    return likeness


def _ordinary(table: Table) -> tuple[Column, Column]:
    """A sample of the vectors, and its centre."""
    rows = table.once(embedded)
    sample = table.vectors(rows[:: max(len(rows) // w.ORDINARY_ROWS, 1)])
    return sample, sample.sum(axis=0) / len(sample)


BUILT_IN = [
    BuiltIn("keywords", _keywords),
    BuiltIn("meaning", _meaning),
    BuiltIn("answer", _answer),
    BuiltIn("nearby", _nearby),
    BuiltIn("conversation", _conversation),
    BuiltIn("speaker", _speaker),
    BuiltIn("date", lambda passages: passages.date),
    BuiltIn("detail", _detail),
    BuiltIn("substance", lambda passages: passages.table.once(_substance)),
    BuiltIn("likeness", _likeness),  # it reads the sum of those before it
]
