"""Keyword and vector search. Every passage is scored, and only the best are checked against the query."""

from __future__ import annotations

import json
import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from dormio import Match, Query, Vectors
from dormio_sqlite.filters import filter_of, index_for
from dormio_sqlite.reading import KnownScope, known_scopes, vectors
from dormio_sqlite.sql import LOW_BITS, LOW_MASK, SQL, Integers, integers, listed
from dormio_sqlite.vectors import Block, VectorCache

Scores = NDArray[np.floating]
Scored = tuple[Integers, Scores]
"""The slots of one scope's passages, and their scores."""

K1 = 1.2
B = 0.75
_BLOCKS_A_THREAD = 4
_MOST_THREADS = 4
_GROUP = 64
_SPARE = 32
_CONVERTED = 512


def matching(
    db: Connection, scopes: Sequence[str], terms: Mapping[str, float], query: Query, limit: int
) -> list[Match]:
    known = [scope for scope in known_scopes(db, scopes) if scope.length]
    postings: dict[KnownScope, list[tuple[str, Integers, Integers]]] = defaultdict(list)
    holders: dict[str, int] = defaultdict(int)
    for scope in known:
        for term, joined, counts in db.execute(SQL["postings"], (scope.number, listed(terms))).fetchall():
            slots = integers(joined)
            postings[scope].append((term, slots, integers(counts)))
            holders[term] += len(slots)
    if not holders:
        return []
    total = sum(scope.passages for scope in known)
    mean_length = sum(scope.length for scope in known) / total
    weights = {term: terms[term] * math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    scored = {scope: _bm25(rows, weights, mean_length) for scope, rows in postings.items()}
    return _best(db, scored, query, limit)


def _bm25(postings: list[tuple[str, Integers, Integers]], weights: dict[str, float], mean_length: float) -> Scored:
    terms, slots, counts = zip(*postings, strict=True)
    packed = np.concatenate(counts)
    frequency, length = packed >> LOW_BITS, packed & LOW_MASK
    weight = np.repeat([weights[term] for term in terms], [len(each) for each in slots])
    shares = weight * frequency * (K1 + 1) / (frequency + K1 * (1 - B + B * length / mean_length))
    distinct, places = np.unique(np.concatenate(slots), return_inverse=True)
    # Rounding lets equal scores tie, in whatever order their shares were added.
    return distinct, np.bincount(places, shares).astype(float).round(9)


def nearest(
    db: Connection, cache: VectorCache, scopes: Sequence[str], vector: Vectors, model: str, query: Query, limit: int
) -> list[Match]:
    vector = np.asarray(vector, np.float32).ravel()
    cache.notice_wipes(db)
    scored: dict[KnownScope, Scored] = {}
    is_coarse = False
    for scope in known_scopes(db, scopes):
        cached, uncached = cache.blocks(db, scope, model, len(vector))
        is_coarse |= any(block.is_coarse for block in cached[:1])
        if parts := [*_scan(cached, vector), *(_products(block, vector) for block in uncached)]:
            slots, scores = zip(*parts, strict=True)
            scored[scope] = np.concatenate(slots), np.concatenate(scores)
    if is_coarse and limit > 0:
        return _exactly(db, _best(db, scored, query, 2 * limit + _SPARE), vector, model)[:limit]
    return _best(db, scored, query, limit)


def _exactly(db: Connection, matches: list[Match], vector: Vectors, model: str) -> list[Match]:
    """The matches by the scores of their stored vectors, best first."""
    stored = {
        scope: vectors(db, scope, [match.id for match in matches if match.scope == scope], model)
        for scope in {match.scope for match in matches}
    }
    known = (match for match in matches if match.id in stored[match.scope])
    exact = (m._replace(score=float(np.vecdot(stored[m.scope][m.id][m.passage], vector))) for m in known)
    return sorted(exact, key=lambda match: -match.score)


def _scan(blocks: Sequence[Block], vector: Vectors) -> list[Scored]:
    products = partial(_products, vector=vector)
    if (threads := min(len(blocks) // _BLOCKS_A_THREAD, os.cpu_count() or 1, _MOST_THREADS)) < 2:
        return list(map(products, blocks))
    with ThreadPoolExecutor(threads, "dormio-sqlite-scan") as pool:
        return list(pool.map(products, blocks))


def _products(block: Block, vector: Vectors) -> Scored:
    # A matrix product would start BLAS's threads, which on a busy machine cost far more than they save.
    if not block.is_coarse:
        return block.slots, np.vecdot(block.matrix, vector)
    # A few rows at a time, so that their floats stay in the processor's cache.
    parts = (block.matrix[start : start + _CONVERTED] for start in range(0, len(block.matrix), _CONVERTED))
    return block.slots, np.concatenate([np.vecdot(part.astype(np.float32), vector) for part in parts]) * block.scales


def _best(db: Connection, scored: dict[KnownScope, Scored], query: Query, limit: int) -> list[Match]:
    if limit <= 0:
        return []
    matches = [match for scope in reversed(scored) for match in _best_of_scope(db, scope, *scored[scope], query, limit)]
    if len(scored) > 1:
        matches.sort(key=lambda match: -match.score)
    return matches[:limit]


def _best_of_scope(
    db: Connection, scope: KnownScope, slots: Integers, scores: Scores, query: Query, limit: int
) -> list[Match]:
    # Most queries pass nearly every record, so a few more than the limit are usually enough.
    for count in (limit + limit // 8 + 8, 4 * limit + 32):
        matches = _check(db, scope, *_top(slots, scores, count), query)
        if len(matches) >= limit or count >= len(slots):
            return matches[:limit]
    conditions, values = filter_of(query)
    statement = SQL["all_matching"].format(index=index_for(query), conditions=conditions)
    allowed = integers(db.execute(statement, values | {"scope": scope.number}).fetchone()[0])
    kept = np.isin(slots >> LOW_BITS, allowed)
    return _check(db, scope, *_top(slots[kept], scores[kept], limit), query)


def _top(slots: Integers, scores: Scores, count: int) -> Scored:
    """The best first; of equals, the newer record and then its earlier passage."""
    if len(slots) > count:
        # With many scores, the best of each group stands in for it in finding a floor that enough of them reach.
        whole = len(scores) - len(scores) % _GROUP
        peaks = scores[:whole].reshape(_GROUP, -1).max(axis=0) if whole > 4 * _GROUP * count else scores
        kept = np.flatnonzero(scores >= np.partition(peaks, -count)[-count])
        slots, scores = slots[kept], scores[kept]
    order = np.lexsort((slots, -(slots >> LOW_BITS), -scores))[:count]
    return slots[order], scores[order]


def _check(db: Connection, scope: KnownScope, slots: Integers, scores: Scores, query: Query) -> list[Match]:
    numbers = (slots >> LOW_BITS).tolist()
    conditions, values = filter_of(query)
    values |= {"scope": scope.number, "numbers": listed(sorted(set(numbers)))}
    passed = db.execute(SQL["matching_among"].format(conditions=conditions), values).fetchone()
    ids = dict(zip(*map(json.loads, passed), strict=True))
    return [
        Match(scope.path, ids[number], passage, score)
        for number, passage, score in zip(numbers, (slots & LOW_MASK).tolist(), scores.tolist(), strict=True)
        if number in ids
    ]
