"""How one scope's facts and statements bear on each other: which say the same, and which have since changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from dormio import vocabulary

from .changes import replaced_by
from .table import Item, Table
from .traits import Column

RESTATES = 0.3
"""The share of a fact's terms that a statement of the same message must hold, to be taken as its source."""
_SAME_TURN = 120


class Knowledge:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items, self.table = items, Table(items)
        self.row = {item.record.id: row for row, item in enumerate(items)}
        self.said_in: defaultdict[str, list[int]] = defaultdict(list)
        """For a message's id, the rows made from it."""
        for row, item in enumerate(items):
            for id in item.record.derived_from:
                self.said_in[id].append(row)
        self.twins: defaultdict[int, list[int]] = defaultdict(list)
        """For a statement the facts that were filed from it, and for a fact that statement."""
        self.filed = np.zeros(len(items), np.float32)
        """For a statement, the share of its terms that those facts hold."""
        self.later: defaultdict[int, dict[int, float]] = defaultdict(dict)
        """For a row, the rows that may have ended it, and how likely that is."""
        self.stale = np.zeros(len(items), np.float32)
        """How likely each row is to be no longer true."""
        self._message = np.unique([item.message or item.record.id for item in items], return_inverse=True)[1]
        self._find_twins()
        self._follow_keys()
        self._follow_news()

    def best_of_message(self, values: Column) -> Column:
        """For each row, the highest value among the rows made from its message."""
        best = np.full(len(values), -np.inf)
        np.maximum.at(best, self._message, values)
        found: Column = best[self._message]
        return found

    def _find_twins(self) -> None:
        for rows in self.said_in.values():
            said = [row for row in rows if self.items[row].record.kind == vocabulary.STATEMENT]
            for statement, fact in product(said, set(rows) - set(said)):
                mine, theirs = self.items[statement].terms, self.items[fact].terms
                quoted = vocabulary.QUOTE_SPAN.of(self.items[fact].record)
                if not quoted and len(mine & theirs) >= (1 if len(said) == 1 else RESTATES * len(theirs)):
                    self.twins[statement].append(fact)
                    self.twins[fact].append(statement)
            for statement in filter(self.twins.get, said):
                mine = self.items[statement].terms
                held = mine & frozenset().union(*(self.items[fact].terms for fact in self.twins[statement]))
                self.filed[statement] = len(held) / max(len(mine), 1)

    def _follow_keys(self) -> None:
        """A fact that has been closed takes its statement with it. What was said when it closed tells why."""
        values: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for row in np.argsort(self.table.at, kind="stable").tolist():
            if key := (record := self.items[row].record).key:
                values[(record.subject or "").casefold(), key].append(row)
        following = {old: new for rows in values.values() for old, new in pairwise(rows)}
        for row, item in enumerate(self.items):
            if until := item.record.until:
                then = np.flatnonzero(abs(self.table.at - until.timestamp()) < _SAME_TURN).tolist()
                reasons = [following[row]] if row in following else [r for r in then[-1:] if r != row]
                for each in (row, *(self.twins.get(row, ()) if item.record.kind != vocabulary.STATEMENT else ())):
                    self.later[each] |= dict.fromkeys(reasons, 1.0)
                    self.stale[each] = 1

    def _follow_news(self) -> None:
        for row, item in enumerate(self.items):
            if item.replaces is None:
                item.replaces = replaced_by(item, self.table)
            for id, chance in item.replaces.items():
                if (old := self.row.get(id)) is not None:
                    self.stale[old] = max(self.stale[old], chance)
                    for each in (old, *self.twins.get(old, ())):
                        self.later[each][row] = max(chance, self.later[each].get(row, 0))
