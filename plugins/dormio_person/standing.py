"""What applies to every answer: who the person is, what keeps them safe, and how they want to be answered.

The choice never depends on the message, so that it changes only when memory does.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from dormio import vocabulary

from .knowledge import Knowledge
from .table import Item

LIKELY, LIKELY_SAFETY = 0.4, 0.2
"""How likely a wording must be to be of each sort. A matter of safety gets the benefit of the doubt."""
REPLACED = 0.95
"""From this chance of having been ended, an item gives its place to what ended it, unless safety is at stake."""
_SPARE = 1.5
_WEIGHT = {"safety": 1.3, "instruction": 1.2, "profile": 1.0}
_BY_A_PERSON, _BY_A_MODEL = 3.0, 1.0
_EACH_FURTHER = 0.93
"""So that many of one sort leave room for the others."""


class Claim(NamedTuple):
    strength: float
    sort: str


def standing(knowledge: Knowledge, is_current: Callable[[int], bool], tokens: int, *, own: bool) -> dict[int, Claim]:
    """The rows that should stand, for a little more than `tokens`. If the scope is not `own`, only chosen ones."""
    items = knowledge.items
    every = ((row, _chosen(item) or (own and _by_wording(item))) for row, item in enumerate(items) if _may(item))
    claims = {row: claim for row, claim in every if claim and is_current(row)}
    for row, claim in sorted(claims.items(), key=lambda pair: knowledge.table.at[pair[0]]):
        if knowledge.stale[row] >= (1 if claim.sort == "safety" else REPLACED) and claim.strength < _BY_A_PERSON:
            del claims[row]
            later = knowledge.later.get(row, {})
            for heir in (heir for heir in later if later[heir] >= REPLACED and is_current(heir)):
                claims.setdefault(heir, claim._replace(strength=claim.strength / 2))
    for row in [row for row in claims if items[row].record.kind == vocabulary.STATEMENT]:
        if claims[row].strength < _BY_A_PERSON and any(twin in claims for twin in knowledge.twins.get(row, ())):
            del claims[row]
    varied, kept = _varied(claims, knowledge), {}
    room = _SPARE * tokens
    for row in sorted(varied, key=lambda row: -varied[row].strength):
        if room > 0:
            kept[row], room = varied[row], room - min(items[row].tokens, tokens / 4)
    return kept


def _may(item: Item) -> bool:
    """A quick test that most items fail."""
    record = item.record
    marked = vocabulary.ALWAYS in record.metadata or vocabulary.VITAL in record.metadata
    return marked or record.pinned or record.label == "PROFILE" or _is_likely(item)


def _is_likely(item: Item) -> bool:
    personal, instruction, profile, safety, *_ = item.traits
    return personal * safety >= LIKELY_SAFETY or personal * max(instruction, profile) >= LIKELY


def _chosen(item: Item) -> Claim | None:
    record = item.record
    if not (record.pinned or vocabulary.ALWAYS.of(record)):
        return None
    by_a_person = record.pinned or not record.derived_from or record.kind == vocabulary.STATEMENT
    strength, sort = _strongest(item)
    return Claim((_BY_A_PERSON if by_a_person else _BY_A_MODEL) + strength / 2, sort)


def _by_wording(item: Item) -> Claim | None:
    record = item.record
    if record.source != "user" or vocabulary.ALWAYS.of(record) is False or record.kind == "event":
        return None
    if vocabulary.VITAL.of(record):
        return Claim(_WEIGHT["safety"], "safety")
    if record.label == "PROFILE":
        return max(_strongest(item), Claim(0.8, "profile"))
    return _strongest(item) if _is_likely(item) else None


def _strongest(item: Item) -> Claim:
    return max(
        Claim(weight * item.traits.personal * getattr(item.traits, sort), sort) for sort, weight in _WEIGHT.items()
    )


def _varied(claims: dict[int, Claim], knowledge: Knowledge) -> dict[int, Claim]:
    kept: dict[int, Claim] = {}
    taken: Counter[str] = Counter()
    last_said: dict[frozenset[str], float] = {}
    items, at = knowledge.items, knowledge.table.at
    for row in sorted(claims, key=lambda row: (round(claims[row].strength, 2), at[row]), reverse=True):
        strength, sort = claims[row]
        if strength >= _BY_A_PERSON or at[row] > last_said.get(items[row].terms, -inf):
            last_said[items[row].terms] = at[row]
            kept[row] = Claim(strength * (_EACH_FURTHER ** taken[sort] if strength < _BY_A_PERSON else 1), sort)
            taken[sort] += 1
    return kept
