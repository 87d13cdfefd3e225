"""The signals that rank passages. Each is in log-odds, so that they add up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .keywords import Keywords, match_keywords
from .question import Question
from .rows import SOURCES
from .table import Column, Table, pick

_DAY = 86400
LONG = 700
"""Past this many characters, a message is more like a document than a remark."""
_GOOD = 80
"""How many of the best rows are compared with each other."""
_ORDINARY = 128
"""About how many rows stand for the whole scope in that."""
_USUAL = 2.3
"""The substance of an ordinary message."""
_ASSISTANT, _TOOL, _DERIVED = (SOURCES.index(source) for source in ("assistant", "tool", "derived"))


class Noise(NamedTuple):
    """How similar an embedder finds texts that have nothing in common."""

    mean: float = 0.0
    deviation: float = 0.06


@dataclass(frozen=True)
class Ranking:
    signals: dict[str, Column]
    score: Column
    """The sum of the signals; minus infinity for a row that nothing found."""
    evidence: Callable[[list[int]], list[float]]
    """For each of these rows, apart from any other, how surely it bears on the query. From 1 up, chance is unlikely."""


class _Replies(NamedTuple):
    """What the assistant and its tools wrote."""

    rows: Column
    long: Column
    wordiness: Column


def rank(table: Table, question: Question, noise: Noise) -> Ranking:
    named = table.spoken_by(question.speakers)
    replies = table.once(_replies)
    # A long reply touches on much that its user never brought up.
    words = match_keywords(table, question, echoes=replies.long & (not question.asks_assistant))
    date, substance = _date(table, question), table.once(_substance)
    meaning = _standardised(table, noise)
    asked = pick(meaning, table["answers"])
    before = pick(meaning, table["before"])
    around = np.maximum(np.maximum(before, pick(before, table["before"])), pick(meaning, table["after"]))
    signals = {
        "keywords": 0.5 * words.stated + 0.45 * words.minor,
        "meaning": 0.7 * meaning,
        "answer": 0.5 * words.answered + 0.2 * (np.maximum(asked, meaning) - meaning) * (table["answers"] >= 0),
        "nearby": 0.9 * words.nearby + 0.3 * (np.maximum(around, meaning) - meaning) * table["spoken"],
        "conversation": 0.4 * words.session + 0.25 * _best_of_session(table, meaning),
        "speaker": _speaker(question, named, replies),
        "date": date,
        "detail": _detail(table, question),
        "substance": substance,
    }
    score = np.zeros(len(table), np.float32)
    for column in signals.values():
        score += column
    if len(table.once(_embedded)) < len(table):
        found = (table["embedded"] > 0) | (words.nearby > 0) | (words.minor > 0) | (date > 1)
        score[~found | (table["live"] == 0)] = -np.inf
    signals["likeness"] = _likeness(table, score)
    return Ranking(signals, score + signals["likeness"], partial(_evidence, table, question, words, named, date, noise))


def _embedded(table: Table) -> Column:
    return (table["embedded"] > 0).nonzero()[0]


def _replies(table: Table) -> _Replies:
    rows = (table["source"] == _ASSISTANT) | (table["source"] == _TOOL)
    return _Replies(rows, rows & (table["size"] > LONG), rows * (0.5 + 2.5 * np.minimum(table["size"] / 1000, 1)))


def _ordinary(table: Table) -> tuple[Column, Column]:
    """A sample of the vectors, and its centre."""
    embedded = table.once(_embedded)
    sample = table.vectors(embedded[:: max(len(embedded) // _ORDINARY, 1)])
    return sample, sample.sum(axis=0) / len(sample)


def _standardised(table: Table, noise: Noise) -> Column:
    """Similarity in deviations from the scope's mean, which in a small scope leans on the embedder's own."""
    similarity, known = table.similarity, len(table.once(_embedded))
    if not known:
        return np.zeros(len(table), np.float32)
    own_mean = float(similarity.sum()) / known
    centred = (similarity - own_mean) * table["embedded"]
    trust = known / (known + 20)
    mean = trust * own_mean + (1 - trust) * noise.mean
    deviation = trust * math.sqrt(float((centred * centred).sum()) / known) + (1 - trust) * 1.5 * noise.deviation
    standard: Column = (similarity - mean) * (1 / max(deviation, noise.deviation)) * table["embedded"]
    return standard


def _best_of_session(table: Table, values: Column) -> Column:
    """For each row, the highest value in its session, or 0."""
    best = np.zeros(len(table), np.float32)
    np.maximum.at(best, table["session"], values)
    return best.take(table["session"])


def _likeness(table: Table, score: Column) -> Column:
    """Among the good matches, favour those that resemble the best: they may tell of the same thing in other words."""
    likeness = np.zeros(len(table), np.float32)
    embedded = table.once(_embedded)
    if len(embedded) <= _GOOD:
        return likeness
    good = embedded.take(score.take(embedded).argpartition(-_GOOD)[-_GOOD:])
    good.sort()
    scores, vectors = score.take(good), table.vectors(good)
    ordinary, centre = table.once(_ordinary)
    best = scores.argsort()[-5:]
    theme = np.einsum("b,bd->d", np.exp((scores[best] - scores[best[-1]]) / 2), vectors[best] - centre)
    middle = np.vecdot(centre, theme)
    offsets = np.vecdot(ordinary, theme) - middle
    usual = math.sqrt(float(np.vecdot(offsets, offsets)) / len(offsets))
    likeness[good] = 0.3 * np.minimum(np.maximum(np.vecdot(vectors, theme) - middle, 0) / max(usual, 1e-6), 3.5)
    return likeness


def _speaker(question: Question, named: Column, replies: _Replies) -> Column:
    """Favour whom the query names. Unless it asks for them, long replies give way to what people said."""
    score = named * (2.6 if len(question.speakers) == 1 else 1.3)
    return score + replies.rows if question.asks_assistant else score - replies.wordiness * (named == 0)


def _date(table: Table, question: Question) -> Column:
    """Favour what was said in a period that the query names, or about it."""
    near, about = np.zeros((2, len(table)), np.float32)
    if not question.periods:
        return near
    for start, end in question.periods:
        # People tell of a thing in the days after it, more than in the days before.
        days_off = np.maximum((start - table["at"]) / 2, (table["at"] - end) / 7).clip(0, 400 * _DAY) / _DAY
        near = np.maximum(near, np.exp(-days_off.astype(np.float32) / 2.5))
        overlaps = (table["about_from"] < end + _DAY) & (table["about_to"] > start - _DAY)
        precise = table["about_to"] < table["about_from"] + max(3 * (end - start), 32 * _DAY)
        about = np.maximum(about, overlaps & precise)
    score: Column = 2 * near + 2.5 * np.maximum(near, about) + about
    return score


def _detail(table: Table, question: Question) -> Column:
    """A "when" is answered by a passage with a time in it, and a "where" or "who" by one with a name."""
    score = np.zeros(len(table), np.float32)
    if question.asks_when:
        score += np.float32(1.8) * table["timed"]
    if question.asks_name:
        score += np.float32(1.4) * table["names"]
    return score


def _substance(table: Table) -> Column:
    """Whatever the query, news that speakers give of themselves is likelier to answer it than a question or an echo."""
    news = 0.55 * np.log(1 + np.minimum(table["news"], 25)) + 0.45 * np.log(1 + np.minimum(table["firsts"], 6))
    asking = table["asked"] / np.maximum(table["length"], 1)
    spoken = news + np.float32(0.4) * table["personal"] - 1.2 * np.minimum(asking, 1) + np.float32(0.5) * table["opens"]
    # In a small scope, the little that there is to go on should decide.
    spoken = _USUAL + (spoken - _USUAL) * (0.2 + 0.8 * table.plenty)
    written = np.where(table["source"] == _DERIVED, np.float32(1), np.float32(_USUAL))
    # The passages of a long message compete on what they say alone.
    return np.where((table["spoken"] > 0) & (table["size"] <= LONG), spoken, written)


def _evidence(
    table: Table, question: Question, words: Keywords, named: Column, date: Column, noise: Noise, rows: list[int]
) -> list[float]:
    # The more passages there are, the more similar the best of them will be by chance alone.
    by_chance = noise.deviation * (2.7 + math.sqrt(math.log(table.live)))
    meaning, coverage = np.maximum(table.similarity[rows] - noise.mean, 0) / by_chance, words.coverage()[rows]
    wording = np.where(table["embedded"][rows], np.maximum(meaning + 0.5 * coverage, 1.7 * coverage), 3 * coverage)
    # A query about the speakers or their past is meant for memory, and gets the benefit of the doubt.
    personal = 0.3 * (question.asks_about_self or question.asks_assistant)
    return list((wording + personal + 0.6 * named[rows] + date[rows] / (2 + 2 * len(question.terms))).tolist())
