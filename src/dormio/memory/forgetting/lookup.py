"""Finding the few records and edges that a forgetting must look at, without reading the scope."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from dormio.contracts import vocabulary
from dormio.contracts.records import Edge, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Store
from dormio.memory.forgetting.claims import flat, may_hold
from dormio.memory.forgetting.wording import fragment_of, longest_words
from dormio.memory.plan import EVERYTHING, Plan
from dormio.text.analyser import marked_terms

MAX_MATCHES = 1_000_000
MAX_FRAGMENTS = 30
PAGE = 1000
_THOUSANDS = re.compile(r"\d{4,}")


async def holders(plan: Plan, words: Sequence[str], quotes: Sequence[str] = ()) -> list[Record]:
    """The records that may hold one of the words, and the tool results that may show a quote; oldest first."""
    # "4300" is indexed as "4" and "300" where it was written "4,300".
    spellings = [*words, *(word[-3:] for word in words if _THOUSANDS.fullmatch(word))]
    wanted = dict.fromkeys((term for word in spellings for term in marked_terms(word)), 1.0)
    matches = await plan.store.matching([plan.scope], wanted, EVERYTHING, MAX_MATCHES) if wanted else []
    await plan.load(ids := {match.id for match in matches})
    fragments = {fragment_of(word) for word in (*words, *(word for q in quotes for word in longest_words(q, 1)))}
    ids |= {record.id for record in plan.note(await unindexed(plan.store, plan.scope, fragments))}
    found = filter(None, map(plan.get, ids | {record.id for record in plan.written()}))
    return sorted(found, key=lambda record: (not record.position, record.position, record.id))


async def unindexed(store: Store, scope: Scope, fragments: Iterable[str]) -> list[Record]:
    """What the keyword index does not cover: records that are kept out of recall, and the arguments of calls."""
    fragments = sorted(fragments)
    if not fragments:
        return []
    if search := getattr(store, "unindexed", None):
        found: list[Record] = await search(scope, fragments if len(fragments) <= MAX_FRAGMENTS else [""])
        return found
    found, past = [], 0
    while page := await store.find([scope], EVERYTHING.model_copy(update={"past": past, "limit": PAGE})):
        past = page[-1].position
        hidden = (r for r in page if not r.searchable or r.kind == "skill" or vocabulary.TOOL_CALLS in r.metadata)
        found += [record for record in hidden if may_hold(flat(record), fragments)]
    return found


async def edges_from(store: Store, scope: Scope, ids: Sequence[str]) -> list[Edge]:
    """The edges that were derived from any of these records."""
    if not ids:
        return []
    search, wanted = getattr(store, "edges_from", None), set(ids)
    edges = await (search(scope, ids) if search else store.edges([scope]))
    return [edge for edge in edges if not wanted.isdisjoint(edge.derived_from)]
