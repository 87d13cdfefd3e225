"""What must be shown beside an item, because it may have ended it."""

from __future__ import annotations

from collections.abc import Callable
from heapq import nlargest

from .knowledge import Knowledge

DOUBTED = 0.06
"""From this chance of having ended an item, what came later is shown with it."""
PROBABLE = 0.3
MOST_LATER = 2


def telling_of_change(knowledge: Knowledge, row: int, is_current: Callable[[int], bool]) -> dict[int, float]:
    """The current rows that may have ended this one, and those that probably ended them: one for each message.

    Each comes with the chance that it did.
    """
    found: dict[object, tuple[int, float]] = {}
    waiting, seen = [(row, DOUBTED, 1.0)], {row}
    for old, least, so_far in waiting:  # it grows meanwhile
        later = knowledge.later.get(old, {})
        for new in nlargest(MOST_LATER, later, key=later.__getitem__):
            if later[new] >= least and new not in seen:
                seen.add(new)
                waiting.append((new, PROBABLE, chance := min(so_far, later[new])))
                # A fact that was filed from a statement says the same in fewer words.
                facts = [each for each in knowledge.twins.get(new, ()) if is_current(each) and knowledge.filed[new]]
                shortest = facts[0] if len(facts) == 1 else new
                if is_current(shortest) and shortest != row:
                    found.setdefault(knowledge.items[new].message or new, (shortest, chance))
    return dict(found.values())
