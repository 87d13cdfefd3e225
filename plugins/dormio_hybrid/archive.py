"""The older part of a scope that is too large to hold whole, reached through the store's own indexes."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest

from dormio import Match, Query, Record, Search, Store, Vectors

from .keywords import MAX_TERMS
from .library import EVERYTHING, Holding
from .question import Question

_CANDIDATES = 16
_WITH_NEIGHBOURS = 4
_AFTERMATH = timedelta(days=14)


async def candidates(
    store: Store, holding: Holding, search: Search, question: Question, vector: Vectors | None, model: str | None
) -> list[Record]:
    """The store's best matches that are not held, with the messages around them and the facts made from them."""
    scopes, limit = [holding.scope], max(_CANDIDATES, search.limit)
    terms = dict.fromkeys(question.terms[: 8 * MAX_TERMS], 1.0)
    filters = [search.query, *_dated(search.query, question)]
    searches = [store.matching(scopes, terms, query, limit) for query in filters]
    if vector is not None and model is not None:
        searches += [store.nearest(scopes, vector, model, query, limit) for query in filters]
    ids = _in_turn(await asyncio.gather(*searches))
    if not (ids := tuple(id for id in ids if id not in holding.shelf.records)):
        return []

    found = await store.find(scopes, _stored(ids=ids))
    best = [record for record in found if record.id in ids[:_WITH_NEIGHBOURS] and record.kind == "message"]
    queries = [_stored(past=max(0, record.position - 3), limit=5) for record in best]
    queries.append(_stored(derived_from=ids + _origins(found), kinds=("fact",)))
    found += chain(*await asyncio.gather(*(store.find(scopes, query) for query in queries)))
    if replaced := tuple({record.key for record in found if record.key and record.until}):
        found += await store.find(scopes, Query(keys=replaced, as_of=search.query.as_of, now=search.query.now))
    return sorted((r for r in found if r.id not in holding.shelf.records), key=lambda record: record.position)


def _stored(**conditions: object) -> Query:
    return EVERYTHING.model_copy(update=conditions)


def _dated(query: Query, question: Question) -> list[Query]:
    """The query, narrowed to the first period that the question names and the days after it."""
    if not question.periods or query.after or query.before:
        return []
    try:
        start, end = (datetime.fromtimestamp(time, UTC) for time in question.periods[0])
        return [query.replace(after=start, before=end + _AFTERMATH)]
    except (OverflowError, ValueError, OSError):  # at the very edge of the calendar
        return []


def _in_turn(rankings: Iterable[list[Match]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(match.id for match in chain(*zip_longest(*rankings)) if match))


def _origins(records: list[Record]) -> tuple[str, ...]:
    return tuple(id for record in records if record.kind == "message" for id in record.derived_from)
