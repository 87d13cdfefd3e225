"""How well each passage, and the talk around it, covers the query's words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .question import Question
from .table import ASKED, Column, Table, pick, session_max

MAX_TERMS = 24
# A few records say little about which words are rare, so every scope counts as this many passages larger.
_UNSEEN_PASSAGES = 100
# The share of a use that reaches the passages after it, and those before it: talk stays on a topic once it is raised.
_FORWARD = [0.8**step for step in range(1, 7)]
_BACKWARD = [0.6**step for step in range(1, 5)]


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
    coverage: Column
    """The share of the query that the passage holds, or of the passage that the query holds if that is more."""


def match_keywords(table: Table, question: Question) -> Keywords:
    size = len(table)
    brevity = 1 / (0.6 + 0.4 * table["length"] / max(table["length"].mean(), 1))
    stated, with_answer, nearby, session, covered, count = np.zeros((6, size), np.float32)
    total = 0.0
    for term in _telling(table, question):
        uses = _uses(table, term)
        weight = _rarity(np.count_nonzero(uses) or 3, size)
        total += weight if term in table.postings else weight / 2
        loose = np.maximum(uses, _related_uses(table, question.related[term], weight))
        nearby += weight * _saturate(_spread(table, loose * brevity), 0.6)
        session += weight * session_max(table, np.minimum(loose, 1))
        if term in table.postings:
            asked = _uses(table, ASKED + term) * brevity
            own = np.maximum(uses * brevity - 0.7 * asked, 0)
            stated += weight * _saturate(own, 1.2)
            with_answer += weight * _saturate(own + pick(asked, table["answers"]), 1.2)
            covered += weight * (uses > 0)
            count += uses > 0
    minor = np.zeros(size, np.float32)
    for term in table.postings.keys() & question.minor_terms[:MAX_TERMS]:
        present = _uses(table, term) > 0
        minor += np.float32(_rarity(np.count_nonzero(present), size)) * present
    scale = 1 / math.sqrt(max(total, 3))
    whole = sum(_rarity(len(table.postings.get(term, "")), size) for term in question.terms if ":" not in term)
    coverage = np.maximum(covered / max(whole, 1e-6), count / np.maximum(table["length"], 2) / 2).clip(max=1)
    answered = with_answer - stated
    return Keywords(stated * scale, answered * scale, nearby * scale, session * scale, minor * scale, coverage)


def _telling(table: Table, question: Question) -> Iterable[str]:
    """The query's terms that can match anything here; of a long query, the rarest."""
    known = table.postings.keys()
    usable = [term for term in question.terms if term in known or not known.isdisjoint(question.related[term])]
    return sorted(usable, key=lambda term: len(table.postings.get(term, "")) or math.inf)[:MAX_TERMS]


def _rarity(uses: int | np.integer[Any], size: int) -> float:
    return math.log(1 + (max(size - int(uses), 0) + _UNSEEN_PASSAGES + 0.5) / (uses + 0.5))


def _saturate(frequency: Column, k: float) -> Column:
    return frequency * (k + 1) / (frequency + k)


def _uses(table: Table, term: str) -> Column:
    if term not in table.postings:
        return np.zeros(len(table), np.float32)
    return np.bincount(table.postings[term], minlength=len(table)).astype(np.float32)


def _related_uses(table: Table, related: dict[str, float], weight: float) -> Column:
    """A related word is worth less if it is commoner than the query's own."""
    best = np.zeros(len(table), np.float32)
    for term, share in related.items():
        if (rows := table.postings.get(term)) is not None:
            best[rows] = np.maximum(best[rows], share * min(1, _rarity(len(rows), len(table)) / weight))
    return best


def _spread(table: Table, frequency: Column) -> Column:
    spread = frequency.copy()
    origins = np.flatnonzero(frequency > 0)
    for link, shares in (("after", _FORWARD), ("before", _BACKWARD)):
        rows, values = origins, frequency[origins]
        for share in shares:
            rows = table[link][rows]
            linked = rows >= 0
            rows, values = rows[linked], values[linked]
            spread[rows] += share * values
    return spread
