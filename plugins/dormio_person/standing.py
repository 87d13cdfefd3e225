"""What applies to every answer: who the person is, what keeps them safe, and how they want to be answered.

The choice never depends on the message, so that it changes only when memory does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from math import inf

from .claims import BY_A_PERSON, SORTS, Claim
from .knowledge import Knowledge

REPLACED = 0.95
"""From this chance of having been ended, an item gives its place to what ended it, unless safety is at stake."""
_SPARE = 1.5


def standing(knowledge: Knowledge, is_current: Callable[[int], bool], tokens: int, *, own: bool) -> dict[int, Claim]:
    """The rows that should stand, for a little more than `tokens`. If the scope is not `own`, only chosen ones."""

    def may_stand(row: int) -> bool:
        return row in knowledge.claims and (own or knowledge.claims[row].chosen) and is_current(row)

    queues = [
        _varied(knowledge, _up_to_date(knowledge, filter(may_stand, reversed(rows)), may_stand, is_current))
        for rows in knowledge.claimants.values()
    ]
    kept, room = {}, _SPARE * tokens
    for row, claim in merge(*queues, key=lambda pair: -pair[1].strength):
        if room <= 0:
            break
        kept[row], room = claim, room - min(knowledge.items[row].tokens, tokens / 4)
    return kept


def _up_to_date(
    knowledge: Knowledge, rows: Iterable[int], may_stand: Callable[[int], bool], is_current: Callable[[int], bool]
) -> Iterator[tuple[int, Claim]]:
    """Each row, or what has ended it. A statement gives way to a fact that was filed from it."""
    heirs: list[tuple[int, Claim]] = []
    for row in rows:
        claim = knowledge.claims[row]
        if claim.strength >= BY_A_PERSON:
            yield row, claim
        elif knowledge.stale[row] >= (1 if claim.sort == "safety" else REPLACED):
            later = (heir for heir, chance in knowledge.later.get(row, {}).items() if chance >= REPLACED)
            halved = claim._replace(strength=claim.strength / 2)
            heirs += [(heir, halved) for heir in later if is_current(heir) and not may_stand(heir)]
            if claim.sort == "instruction" and knowledge.stale[row] < 1:  # it may only have been softened
                heirs.append((row, halved))
        elif knowledge.table.is_fact[row] or not any(map(may_stand, knowledge.twins.get(row, ()))):
            while heirs and heirs[0][1].strength > claim.strength:
                yield heirs.pop(0)
            yield row, claim
    yield from heirs


def _varied(knowledge: Knowledge, claims: Iterable[tuple[int, Claim]]) -> Iterator[tuple[int, Claim]]:
    """Less what only says an earlier one again, and each further one weaker."""
    last_said: dict[frozenset[str], float] = {}
    share = 1.0
    for row, claim in claims:
        terms, at, is_fixed = knowledge.items[row].terms, knowledge.table.at[row], claim.strength >= BY_A_PERSON
        if is_fixed or at > last_said.get(terms, -inf):
            yield row, claim if is_fixed else claim._replace(strength=claim.strength * share)
            last_said[terms], share = at, share * SORTS[claim.sort].each_further
