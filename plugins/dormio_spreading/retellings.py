"""What is told more than once: which tellings a question wants, and how many a prompt needs."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

from dormio import Edge, Hit, Host, Search, vocabulary
from dormio.text import Language, find_dates
from dormio_spreading.odds import odds, raised

# Sleep's links from a message to earlier ones on its subject, and what a message loses by being very like those.
REPETITION = {vocabulary.REVISITS: 1.2, "ECHOES": 0.8}
_UNRELATED = 0.25
_SUPPORT = 0.35
_MAX_QUERY = 1000

_LOOK_ALIKES = 3
_MAX_REMARK = 160
_WORD = re.compile(r"\w+")


class Gathering:
    """Tells whether a query asks for several things, as "Which cities have I been to?" does."""

    def __init__(self, host: Host[Any]) -> None:
        self._host = host

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        languages = (provided.item for provided in self._host.collect("languages"))
        return Language.patterns(languages, "spreading", ["gathers"])["gathers"]

    def __call__(self, query: str) -> bool:
        return bool(self._pattern.search(query[-_MAX_QUERY:]))


def gathered(hits: Sequence[Hit], edges: Sequence[Edge]) -> list[Hit]:
    """Favour a message whose subject the good hits share in other conversations, unless it only says the same again."""
    said = {hit.record.id: odds(hit) / odds(hits[0]) for hit in hits if _is_said(hit)}
    support, repeated = defaultdict[str, float](float), defaultdict[str, dict[str, float]](dict)
    for edge in edges:
        if edge.relation in REPETITION and edge.source in said:
            closest = repeated[edge.source]
            closest[edge.relation] = max(closest.get(edge.relation, 0), edge.weight - _UNRELATED)
            if edge.relation == vocabulary.REVISITS and edge.target in said:
                support[edge.source] += edge.weight * said[edge.target]
                support[edge.target] += edge.weight * said[edge.source]
    if not repeated:
        return list(hits)
    lifts = {
        id: _SUPPORT * math.log1p(support[id]) - sum(REPETITION[name] * by for name, by in repeated[id].items())
        for id in said
    }
    # Messages trade places among themselves, and as a whole keep their standing beside facts and documents.
    usual = fmean(lifts.values())
    return [raised(hit, "retelling", lifts[hit.record.id] - usual) if hit.record.id in lifts else hit for hit in hits]


class Routine:
    """Leaves a prompt the best few of the remarks that are worded alike, so that a daily habit does not fill it."""

    name = "routine"
    after = ("hybrid", "spreading")

    def __init__(self, gathers: Gathering) -> None:
        self._gathers = gathers

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if search.max_tokens is None or len(hits) <= _LOOK_ALIKES or self._gathers(search.text):
            return hits
        if not (spare := _spare(search.text, hits)):
            return hits
        periods = find_dates(search.text[-_MAX_QUERY:], search.now)
        return [
            hit
            for place, hit in enumerate(hits)
            if place not in spare or any(period.start <= hit.record.at < period.end for period in periods)
        ]


def _spare(query: str, hits: Sequence[Hit]) -> set[int]:
    """The places of the short messages that repeat enough better ones.

    The answer to a new question may be any of those that differ in a word, so they count as repeats only if the query
    is itself a routine remark.
    """
    remarks = {
        place: _words(hit.record.text)
        for place, hit in enumerate(hits)
        if hit.record.kind == "message" and len(hit.record.text) <= _MAX_REMARK
    }
    asked = _words(query[-_MAX_QUERY:])
    is_routine = any(_alike(asked, words) for words in remarks.values())
    groups: dict[frozenset[str], list[int]] = {}
    for place, words in remarks.items():
        like = next((other for other in groups if _alike(words, other)), words) if is_routine else words
        groups.setdefault(like, []).append(place)
    return {place for places in groups.values() for place in places[_LOOK_ALIKES:]}


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def _alike(first: frozenset[str], second: frozenset[str]) -> bool:
    return 2 * len(first & second) >= len(first | second)


def _is_said(hit: Hit) -> bool:
    return (hit.record.kind, hit.record.source) == ("message", "user") and not hit.outdated
