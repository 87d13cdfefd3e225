"""The little that is held in memory of one scope, and which queries it can answer. It does no I/O."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from operator import attrgetter

from dormio.contracts.records import Query, Record
from dormio.contracts.store import Head, Vectors

MOST_RECENT = 64
MOST_IN_VIEW = 128
MOST_VIEWS = 32
_RECORD_BYTES = 2000  # beside its text and metadata
_SELECTING = ("kinds", "keys", "conversation", "layers", "sources", "label", "min_importance")
_key = attrgetter(*_SELECTING)


@dataclass
class View:
    """The newest records that a selection matches, in order of position; all of them if it is `whole`."""

    selection: Query
    records: dict[str, Record]
    whole: bool

    def take(self, record: Record) -> None:
        oldest = next(iter(self.records.values()), None)
        if not self.selection.matches(record):
            self.records.pop(record.id, None)
        elif self.whole or (oldest and record.position >= oldest.position):
            held = sorted((self.records | {record.id: record}).values(), key=attrgetter("position"))
            self.whole &= len(held) <= MOST_IN_VIEW
            self.records = {each.id: each for each in held[-MOST_IN_VIEW:]}

    def answer(self, query: Query) -> list[Record] | None:
        if query.order != "-position" or query.limit is None:
            return list(filter(query.matches, self.records.values())) if self.whole else None
        wanted = query.offset + query.limit
        newest = list(islice(filter(query.matches, reversed(self.records.values())), wanted))
        return newest if self.whole or len(newest) == wanted else None


class Mirror:
    """A scope as it stood at `head`: its latest writes, and a view for each selection that turns ask for."""

    def __init__(self) -> None:
        self.size = 0
        """The bytes that it ever took in. That is more than it holds, and far simpler to count."""
        self.restart(Head())

    def restart(self, head: Head) -> None:
        self.head = head
        self._start = head.revision
        self._recent: dict[str, Record] = {}  # every record written after the revision `_start`, by version
        self._vectors: dict[str, tuple[str, Vectors]] = {}  # what this process gave to those, with the model
        self._views: dict[Hashable, View] = {}  # the least recently used first

    def advance(self, head: Head, written: Iterable[Record]) -> None:
        """`written` is all that changed since the last head, by version. Nothing was removed."""
        for record in written:
            self._drop_recent(record.id)
            self._recent[record.id] = record
            self.size += _size(record)
            for view in self._views.values():
                view.take(record)
        while len(self._recent) > MOST_RECENT:
            oldest = next(iter(self._recent.values()))
            self._start = oldest.version
            self._drop_recent(oldest.id)
        self.head = head

    def answer(self, query: Query) -> list[Record] | None:
        """In any order, records that the query matches, with all that it would return among them. None if unknown."""
        if not self.head.revision:
            return []
        if query.since is not None and query.since >= self._start:
            newer = takewhile(lambda record: record.version > (query.since or 0), reversed(self._recent.values()))
            return list(filter(query.matches, newer))
        if view := self._views.pop(key := _key(query), None):
            self._views[key] = view
        return view.answer(query) if view else None

    def selection_for(self, query: Query) -> Query | None:
        """What to read for a view that may answer this query from then on, if it is worth one and has none."""
        is_indexed = query.kinds or query.keys or query.conversation
        is_one_off = any(each is not None for each in (query.ids, query.derived_from, query.since, query.past))
        is_a_load = query.history and query.hidden  # by a cache or a commit, which keeps what it reads
        if not is_indexed or is_one_off or is_a_load or _key(query) in self._views:
            return None
        limit = min(2 * query.limit, MOST_IN_VIEW) if query.limit and query.order == "-position" else MOST_IN_VIEW
        conditions = {name: getattr(query, name) for name in _SELECTING}
        return Query(**conditions, history=True, hidden=True, order="-position", limit=limit)

    def add_view(self, selection: Query, found: Sequence[Record]) -> None:
        records = {record.id: record for record in reversed(found)}
        self._views[_key(selection)] = View(selection, records, whole=len(found) != selection.limit)
        self.size += _RECORD_BYTES + sum(map(_size, found))
        if len(self._views) > MOST_VIEWS:
            del self._views[next(iter(self._views))]

    def add_vectors(self, record: Record, model: str, rows: Vectors) -> None:
        if (held := self._recent.get(record.id)) and held.version == record.version:
            self._vectors[record.id] = model, rows.copy()
            self.size += rows.nbytes

    def vectors(self, ids: Iterable[str], model: str) -> dict[str, Vectors]:
        return {id: held[1].copy() for id in ids if (held := self._vectors.get(id)) and held[0] == model}

    def _drop_recent(self, id: str) -> None:
        self._recent.pop(id, None)
        self._vectors.pop(id, None)


def _size(record: Record) -> int:
    return _RECORD_BYTES + len(record.text) + len(str(record.metadata))
