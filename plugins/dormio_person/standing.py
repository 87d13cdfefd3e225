"""What applies to every answer: who the person is, what keeps them safe, and how they want to be answered.

The choice never depends on the message, so that it changes only when memory does.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from math import inf

from dormio import vocabulary

from .claims import BY_A_PERSON, Claim
from .knowledge import Knowledge

REPLACED = 0.95
"""From this chance of having been ended, an item gives its place to what ended it, unless safety is at stake."""
_SPARE = 1.5
_EACH_FURTHER = 0.93
"""So that many of one sort leave room for the others."""


def standing(knowledge: Knowledge, is_current: Callable[[int], bool], tokens: int, *, own: bool) -> dict[int, Claim]:
    """The rows that should stand, for a little more than `tokens`. If the scope is not `own`, only chosen ones."""
    items, at = knowledge.items, knowledge.table.at
    claims = {row: claim for claim, row in reversed(knowledge.claims) if own or claim.chosen}
    taken: Counter[str] = Counter()
    used: Counter[str] = Counter()
    last_said: dict[frozenset[str], float] = {}
    varied: dict[int, Claim] = {}

    def cost(row: int) -> int:
        return min(items[row].tokens, tokens // 4)

    for claimant, claim in claims.items():
        if used[claim.sort] > _SPARE * tokens or not is_current(claimant):
            continue
        if claim.strength >= BY_A_PERSON:
            varied[claimant] = claim
            last_said[items[claimant].terms] = at[claimant]
            taken[claim.sort] += 1
            continue
        for row, strength in _in_its_place(knowledge, claimant, claims, is_current):
            if at[row] > last_said.get(items[row].terms, -inf):
                last_said[items[row].terms] = at[row]
                varied[row] = claim._replace(strength=strength * _EACH_FURTHER ** taken[claim.sort])
                taken[claim.sort] += 1
                used[claim.sort] += cost(row)
    kept, room = {}, _SPARE * tokens
    for row in sorted(varied, key=lambda row: -varied[row].strength):
        if room > 0:
            kept[row], room = varied[row], room - cost(row)
    return kept


def _in_its_place(
    knowledge: Knowledge, row: int, claims: dict[int, Claim], is_current: Callable[[int], bool]
) -> Iterator[tuple[int, float]]:
    """The row itself, or what has ended it; and nothing if a fact that was filed from it stands."""
    claim = claims[row]
    if knowledge.stale[row] >= (1 if claim.sort == "safety" else REPLACED):
        heirs = (heir for heir, chance in knowledge.later.get(row, {}).items() if chance >= REPLACED)
        yield from ((heir, claim.strength / 2) for heir in heirs if heir not in claims and is_current(heir))
    elif knowledge.items[row].record.kind != vocabulary.STATEMENT or not any(
        twin in claims and is_current(twin) for twin in knowledge.twins.get(row, ())
    ):
        yield row, claim.strength
