"""How one scope's facts and statements bear on each other: which say the same, and which have since changed."""

from __future__ import annotations

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise, product

import numpy as np

from dormio import Record, vocabulary

from .changes import replaced_by
from .claims import Claim, claim_of
from .table import Item, Table
from .traits import Column

RESTATES = 0.3
"""The share of a fact's terms that a statement of the same message must hold, to be taken as its source."""
_SAME_TURN = 120


class Knowledge:
    def __init__(self, items: Sequence[Item]) -> None:
        self.table = Table()
        self.items = self.table.items
        self.row: dict[str, int] = {}
        self.said_in: defaultdict[str, list[int]] = defaultdict(list)
        """For a message's id, the rows made from it."""
        self.twins: defaultdict[int, list[int]] = defaultdict(list)
        """For a statement the facts that were filed from it, and for a fact that statement."""
        self.filed = np.zeros(0)
        """For a statement, the share of its terms that those facts hold."""
        self.later: defaultdict[int, dict[int, float]] = defaultdict(dict)
        """For a row, the rows that may have ended it, and how likely that is."""
        self.stale = np.zeros(0)
        """How likely each row is to be no longer true."""
        self.claims: dict[int, Claim] = {}
        """For the rows that might stand in every briefing."""
        self.claimants: defaultdict[str, list[int]] = defaultdict(list)
        """Those rows by sort: the weakest claim first, and of equals the oldest."""
        self._message = np.zeros(0, np.intp)
        self._slots: set[tuple[str, str]] = set()
        self.extend(items)

    def can_add(self, record: Record) -> bool:
        """Whether `extend` would give what building anew does: it is later than all here, and alters none of it."""
        is_new = self.said_in.keys().isdisjoint(record.derived_from)
        is_latest = record.at.timestamp() > self.table.at.max()
        return is_new and is_latest and not record.until and _slot(record) not in self._slots

    def extend(self, items: Sequence[Item]) -> None:
        rows = range(len(self.items), len(self.items) + len(items))
        self.table.extend(items)
        self.filed, self.stale = (np.append(column, np.zeros(len(items))) for column in (self.filed, self.stale))
        first: dict[str, int] = {}
        for row, item in zip(rows, items, strict=True):
            self.row[item.record.id] = row
            first.setdefault(item.message or item.record.id, row)
            for id in item.record.derived_from:
                self.said_in[id].append(row)
            if claim := claim_of(item):
                self.claims[row] = claim
                insort(self.claimants[claim.sort], row, key=self._rank)
        self._message = np.append(self._message, [first[item.message or item.record.id] for item in items])
        self._find_twins({id for item in items for id in item.record.derived_from})
        self._follow_keys(rows)
        self._follow_news(rows)

    def best_of_message(self, values: Column) -> Column:
        """For each row, the highest value among the rows made from its message."""
        best = np.full(len(values), -np.inf)
        np.maximum.at(best, self._message, values)
        found: Column = best[self._message]
        return found

    def _rank(self, row: int) -> tuple[float, float]:
        return round(self.claims[row].strength, 2), self.table.at[row]

    def _find_twins(self, messages: Iterable[str]) -> None:
        for rows in sorted(self.said_in[id] for id in messages):
            said = [row for row in rows if self.items[row].record.kind == vocabulary.STATEMENT]
            for statement, fact in product(said, set(rows) - set(said)):
                if _restates(self.items[fact], self.items[statement], len(said) == 1):
                    self.twins[statement].append(fact)
                    self.twins[fact].append(statement)
            for statement in filter(self.twins.get, said):
                mine = self.items[statement].terms
                held = mine & frozenset().union(*(self.items[fact].terms for fact in self.twins[statement]))
                self.filed[statement] = len(held) / max(len(mine), 1)

    def _follow_keys(self, rows: range) -> None:
        """A fact that has been closed takes its statement with it. What was said when it closed tells why."""
        values: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for row in sorted(rows, key=self.table.at.__getitem__):
            if slot := _slot(self.items[row].record):
                values[slot].append(row)
        self._slots |= values.keys()
        following = {old: new for each in values.values() for old, new in pairwise(each)}
        for row in rows:
            if until := (record := self.items[row].record).until:
                reasons = [following[row]] if row in following else self._said_at(until, row)
                for each in (row, *(self.twins.get(row, ()) if record.kind != vocabulary.STATEMENT else ())):
                    self.later[each] |= dict.fromkeys(reasons, 1.0)
                    self.stale[each] = 1

    def _said_at(self, time: datetime, besides: int) -> list[int]:
        before = time.timestamp() - self.table.at
        return [row for row in np.flatnonzero((before >= 0) & (before < _SAME_TURN))[-1:].tolist() if row != besides]

    def _follow_news(self, rows: range) -> None:
        for row in rows:
            item = self.items[row]
            if item.replaces is None:
                item.replaces = replaced_by(item, self.table)
            for id, chance in item.replaces.items():
                if (old := self.row.get(id)) is not None:
                    self.stale[old] = max(self.stale[old], chance)
                    for each in (old, *self.twins.get(old, ())):
                        self.later[each][row] = max(chance, self.later[each].get(row, 0))


def _restates(fact: Item, statement: Item, is_only_one: bool) -> bool:
    quoted, said = (vocabulary.QUOTE_SPAN.of(each.record) for each in (fact, statement))
    if quoted and said:
        return quoted[0] < said[1] and said[0] < quoted[1]
    return len(fact.terms & statement.terms) >= (1 if is_only_one else RESTATES * len(fact.terms))


def _slot(record: Record) -> tuple[str, str] | None:
    return ((record.subject or "").casefold(), record.key) if record.key else None
