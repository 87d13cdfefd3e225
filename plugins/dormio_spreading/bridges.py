"""Questions whose answer is split between two records that name the same person or thing."""

from collections import defaultdict

from dormio import Edge, Hit, vocabulary
from dormio.text import query_terms, terms
from dormio_spreading.odds import odds, raised

_BRIDGES = 3
_LIFT = 1.5
# A name ties records together fully if this few mention it, and not at all if more than this many do.
_FEW_MENTIONS, _RARE_NAME = 3, 12
_MAX_READ = 2000


def bridged(query: str, hits: list[Hit], edges: list[Edge]) -> list[Hit]:
    """Raise a hit that shares a rare name with one of the best, and has words of the query which that one lacks.

    "My dentist is Noor" and "Noor grew up in Quito" each answer half of "Where did my dentist grow up?".
    """
    naming: defaultdict[str, set[str]] = defaultdict(set)
    for edge in edges:
        if edge.relation == vocabulary.MENTIONS and edge.weight == 1:  # sleep gives a common name less
            naming[edge.target].add(edge.source)
    rare = [ids for ids in naming.values() if 1 < len(ids) <= _RARE_NAME]
    if not rare:
        return hits
    asked = set(query_terms(query)) - set(terms(" ".join({hit.record.speaker or "" for hit in hits})))
    lifts: dict[str, float] = {}
    for first in hits[:_BRIDGES]:
        linked = {id: min(1, _FEW_MENTIONS / len(ids)) for ids in rare if first.record.id in ids for id in ids}
        open_terms = asked - set(terms(first.record.text[:_MAX_READ])) if linked else set()
        for hit in hits:
            id = hit.record.id
            if id in linked and not hit.outdated and open_terms.intersection(terms(hit.record.text[:_MAX_READ])):
                lifts[id] = max(lifts.get(id, 0), _LIFT * linked[id] * min(1, odds(first) / odds(hits[0])))
    return [raised(hit, "shared_name", lifts[hit.record.id]) if hit.record.id in lifts else hit for hit in hits]
