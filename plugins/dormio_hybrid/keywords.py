"""How well each passage, and the talk around it, covers the query's words.

A grid has a line for each of the query's terms, and in it a cell for each row of the table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dormio.text.analysis import ASKED

from . import weights as w
from .postings import Column
from .question import Question
from .table import Table, pick

MAX_TERMS = 24


@dataclass(frozen=True)
class Keywords:
    """Scores in the manner of BM25, comparable between short and long queries."""

    stated: Column
    """In the passage itself. A word that it only asks about counts for little."""
    answered: Column
    """What the question that it answers adds to that."""
    nearby: Column
    """In it or close by, as the word itself or a related one."""
    session: Column
    minor: Column
    coverage: Callable[[], Column]
    """The share of the query that the passage holds, or of the passage that the query holds if that is more."""


class _Cells(NamedTuple):
    """The cells of a grid that are not 0."""

    terms: Column
    rows: Column
    values: Column


def match_keywords(table: Table, question: Question, echoes: Column) -> Keywords:
    """The words of `echoes` count for those rows alone, and not for the talk around them."""
    terms = _telling(table, question)
    grid = _count(table, terms)
    uses = _cells(grid)
    holders = np.bincount(uses.terms, minlength=len(terms))
    rarity = _rarity(np.where(holders, holders, w.USES_OF_AN_UNUSED_WORD), len(table))
    scale = 1 / math.sqrt(max(float(rarity.sum() - rarity[holders == 0].sum() / 2), w.LEAST_QUERY_RARITY))
    weights = scale * rarity
    brevity, pace = table.once(_brevity)
    stated, answered = _stated(table, terms, uses, brevity, weights)

    _add_related(table, grid, [question.related[term] for term in terms], rarity)
    loose = _cells(grid)
    heard = ~echoes.take(loose.rows)
    nearby = _nearby(table, loose._replace(values=loose.values * brevity.take(loose.rows)), heard, weights, pace)
    shares = np.where(heard, np.float32(1), np.float32(w.ECHO_IN_CONVERSATION))
    session = _in_session(table, loose._replace(values=np.minimum(loose.values, 1) * shares), weights)
    minor = _cells(_count(table, question.minor_terms[:MAX_TERMS]))
    minor_score = _by_row(table, minor.rows, scale * _rarity(np.bincount(minor.terms), len(table)).take(minor.terms))
    coverage = cache(partial(_coverage, table, question, uses, rarity))
    return Keywords(stated, answered, nearby, session, minor_score, coverage)


def _brevity(table: Table) -> tuple[Column, float]:
    """What a use counts for in each row, and how much of a usual message's ground one row covers."""
    mean = max(float(table["length"].sum()) / len(table), 1)
    pace = w.LEAST_PACE + (1 - w.LEAST_PACE) * (mean / w.USUAL_TERMS) ** 2
    return 1 / (1 - w.BM25_B + table["length"] * (w.BM25_B / mean)), min(pace, 1)


def _telling(table: Table, question: Question) -> list[str]:
    """The query's terms that can match anything here; of a long query, the rarest."""
    counts = dict(zip(question.terms, table.frequencies(question.terms).tolist(), strict=True))
    usable = [term for term in counts if counts[term] or table.frequencies(list(question.related[term])).any()]
    return sorted(usable, key=lambda term: counts[term] or math.inf)[:MAX_TERMS]


def _stated(
    table: Table, terms: Sequence[str], uses: _Cells, brevity: Column, weights: Column
) -> tuple[Column, Column]:
    """The score of what each passage states, and what the question that it answers adds."""
    asked = _count(table, [ASKED + term for term in terms])
    own = np.zeros_like(asked)
    places = uses.terms, uses.rows
    own[places] = values = np.maximum(uses.values - w.ASKED_DISCOUNT * asked[places], 0) * brevity.take(uses.rows)
    stated = _by_row(table, uses.rows, weights.take(uses.terms) * _saturate(values, w.BM25_K))

    answers = np.flatnonzero(pick(asked.sum(axis=0), table["answers"]) > 0)
    questions = table["answers"].take(answers)
    together = own.take(answers, axis=1) + asked.take(questions, axis=1) * brevity.take(questions)
    return stated, _by_row(table, answers, _weighted(_saturate(together, w.BM25_K), weights) - stated.take(answers))


def _add_related(table: Table, grid: Column, related: Sequence[dict[str, float]], rarity: Column) -> None:
    """Count a related word as part of a use, and for less if it is commoner than the query's own."""
    which, rows = table.uses([word for words in related for word in words])
    terms = np.arange(len(related)).repeat([len(words) for words in related])
    shares = np.array([share for words in related for share in words.values()], np.float32)
    shares *= np.minimum(_rarity(np.bincount(which, minlength=len(terms)), len(table)) / rarity.take(terms), 1)
    shares[shares < w.LEAST_RELATED_SHARE] = 0
    np.maximum.at(grid.ravel(), terms.take(which) * len(table) + rows, shares.take(which))


def _nearby(table: Table, uses: _Cells, heard: Column, weights: Column, pace: float) -> Column:
    # Each line begins with a spare cell, for what would reach row -1.
    grid = np.zeros((len(weights), len(table) + 1), np.float32)
    cells, lines = grid.ravel(), uses.terms * grid.shape[1] + 1
    cells[lines + uses.rows] = uses.values
    values = uses.values * heard
    for link, (share, steps) in w.REACH.items():
        rows, onward = uses.rows, np.append(table[link], -1)
        for step in range(1, round(steps / pace) + 1):
            rows = onward.take(rows)
            np.add.at(cells, lines + rows, share ** (step * pace) * values)
    return _weighted(_saturate(grid, w.NEARBY_K), weights)[1:]


def _in_session(table: Table, uses: _Cells, weights: Column) -> Column:
    best = np.zeros((len(weights), len(table)), np.float32)
    np.maximum.at(best.ravel(), uses.terms * len(table) + table["session"].take(uses.rows), uses.values)
    return _weighted(best, weights).take(table["session"])


def _coverage(table: Table, question: Question, uses: _Cells, rarity: Column) -> Column:
    counts = table.frequencies([term for term in question.terms if ":" not in term])
    whole = max(float(_rarity(counts, len(table)).sum()), 1e-6)
    of_query = _by_row(table, uses.rows, rarity.take(uses.terms) / whole)
    of_passage = _by_row(table, uses.rows, w.PASSAGE_COVERAGE / np.maximum(table["length"].take(uses.rows), 2))
    return np.minimum(np.maximum(of_query, of_passage), 1)


def _count(table: Table, terms: Sequence[str]) -> Column:
    """The grid of how often each row uses each term."""
    which, rows = table.uses(terms)
    grid = np.zeros((len(terms), len(table)), np.float32)
    np.add.at(grid.ravel(), which * len(table) + rows, np.float32(1))
    return grid


def _cells(grid: Column) -> _Cells:
    places = (grid.ravel() > 0).nonzero()[0]
    terms = places // grid.shape[1]
    return _Cells(terms, places - terms * grid.shape[1], grid.take(places))


def _by_row(table: Table, rows: Column, values: Column) -> Column:
    """A column of the sums of these values."""
    sums = np.zeros(len(table), np.float32)
    np.add.at(sums, rows, values)
    return sums


def _weighted(grid: Column, weights: Column) -> Column:
    total: Column = np.einsum("t,tr->r", weights, grid)
    return total


def _rarity(uses: Column, size: int) -> Column:
    rarity: Column = np.log1p((np.maximum(size - uses, 0) + w.UNSEEN_PASSAGES + 0.5) / (uses + 0.5), dtype=np.float32)
    return rarity


def _saturate(frequency: Column, k: float) -> Column:
    return frequency * (k + 1) / (frequency + k)
