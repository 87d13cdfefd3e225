"""Which earlier things a later one ends: "sold the van" after "the van needs tyres", under any key or none."""

from __future__ import annotations

import math
from heapq import nlargest

import numpy as np

from .maps import predecessor
from .table import Item, Table
from .traits import Column, chances, standardised

NEWS = 0.03
"""How likely an item must be to tell of a change, for its earlier rivals to be looked for."""
POSSIBLE = 0.02
MOST_REPLACED = 4
_AT_ONCE = 600
"""Seconds within which a remark may correct the one before."""


def replaced_by(new: Item, table: Table) -> dict[str, float]:
    if new.traits.change < NEWS or new.record.source != "user":
        return {}
    if not len(rows := earlier_rows(new, table)):
        return {}
    found = chances("changes", new.mode, features(new, table, rows))
    best = nlargest(MOST_REPLACED, np.flatnonzero(found >= POSSIBLE).tolist(), key=found.__getitem__)
    rivals = ((table.items[rows[index]], float(found[index])) for index in best)
    return {old.record.id: chance for old, chance in rivals if old.message is None or old.message != new.message}


def earlier_rows(new: Item, table: Table) -> Column:
    """Messages that were added together share one time, so there the order of storing decides."""
    at = new.record.at.timestamp()
    tied = [
        row for row in np.flatnonzero(table.at == at).tolist() if table.items[row].record.position < new.record.position
    ]
    return np.concatenate([np.flatnonzero(table.at < at), np.array(tied, np.intp)])


def features(new: Item, table: Table, rows: Column) -> dict[str, Column | float]:
    old, shared = {name: column[rows] for name, column in table.traits.items()}, table.shared(new.terms)[rows]
    found: dict[str, Column | float] = {
        **{f"new {name}": _log_odds(getattr(new.traits, name)) for name in ("change", "personal")},
        "new episode": new.traits.episode,
        "rivals": math.log(len(rows)),
        "shared words": shared,
        "fewer shared words than the best": shared.max() - shared,
        "just before": new.record.at.timestamp() - table.at[rows] < _AT_ONCE,
        **{f"old {name}": old[name] for name in ("personal", "episode", "change", "instruction", "limit")},
        **{f"both {name}": old[name] * getattr(new.traits, name) for name in ("instruction", "safety", "home", "job")},
        **{f"one {name}": abs(old[name] - getattr(new.traits, name)) for name in ("instruction", "home")},
    }
    if new.vector is not None:
        fit = table.similarity(predecessor(new.vector) if new.mode == "learned" else new.vector)[rows]
        near = standardised(fit)
        found |= {"near": near, "less near than the best": near.max() - near}
        if new.mode == "learned":
            found |= {"similarity": fit, "less similar than the best": fit.max() - fit}
    return found


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return math.log(chance / (1 - chance))
