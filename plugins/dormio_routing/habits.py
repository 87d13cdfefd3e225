"""What a tenant's past calls teach: a softmax regression on top of the other signals, learned one call at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Set

from dormio.text import terms
from dormio_routing.situation import Situation, spoken, tool_terms

Habits = dict[str, dict[str, float]]
"""For each cue, what it adds to each tool's score."""

RATE = 0.2
# Together these keep a tenant's habits small, however many tools it has.
LEAST_SURPRISE = 0.02
TOOLS_PER_CUE = 16


def cues(names: Sequence[str], situation: Situation) -> dict[str, float]:
    """What is true of this moment, and how much each counts.

    All users of a tenant share its habits, so the only words that are cues are those of the tools' names.
    """
    known = frozenset[str]().union(*(tool_terms(spoken(name)) for name in names))
    called = [name for name in situation.called if name in names]  # an imported result may bear any name
    turn = "tool" if situation.result is not None else "yes" if situation.confirmed else "user"
    groups = {
        "always": {""},
        "turn": {turn},
        "after": {f"{''.join(called[-1:])}>{'tool' if turn == 'tool' else 'user'}"},
        "used": set(called),
        "said": known.intersection(terms(situation.said)),
        "reply": known.intersection(terms(situation.reply)),
    }
    return {f"{group}:{cue}": 1 / math.sqrt(len(each)) for group, each in groups.items() for cue in sorted(each)}


def habitual(names: Sequence[str], present: Mapping[str, float], habits: Habits) -> dict[str, float]:
    scores = dict.fromkeys(names, 0.0)
    for cue, strength in present.items():
        for name, weight in habits.get(cue, {}).items():
            if name in scores:
                scores[name] += strength * weight
    return scores


def learned(habits: Habits, present: Mapping[str, float], expected: Mapping[str, float], used: Set[str]) -> Habits:
    """The habits, moved towards the tools that were used from those that the scores in `expected` favoured."""
    top = max(expected.values())
    odds = {name: math.exp(score - top) for name, score in expected.items()}
    total = sum(odds.values())
    surprises = {name: (name in used) / len(used) - each / total for name, each in odds.items()}
    steps = {name: RATE * surprise for name, surprise in surprises.items() if abs(surprise) >= LEAST_SURPRISE}
    moved = {}
    for cue, strength in present.items():
        old = habits.get(cue, {})
        new = old | {name: round(old.get(name, 0) + strength * step, 3) for name, step in steps.items()}
        moved[cue] = dict(sorted(new.items(), key=lambda item: -abs(item[1]))[:TOOLS_PER_CUE])
    return habits | moved
