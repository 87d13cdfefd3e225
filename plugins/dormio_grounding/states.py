"""What sources other than the assistant say has happened to which objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from dormio_grounding import results
from dormio_grounding.calls import ids_in


class States:
    def __init__(self) -> None:
        self._by_id: defaultdict[str, set[str]] = defaultdict(set)
        self._anywhere: set[str] = set()
        self._unnamed: set[str] = set()

    def add(self, actions: Iterable[str], ids: Iterable[str]) -> None:
        actions, ids = set(actions), list(ids)
        self._anywhere |= actions
        if not ids:
            self._unnamed |= actions
        for key in ids if actions else ():
            self._by_id[key] |= actions

    def add_result(self, value: Any, depth: int = 0) -> set[str]:
        """Each object's identifiers get the states found in it or below it, and not those of its siblings."""
        found: set[str] = set()
        if isinstance(value, str):
            for line in value.splitlines():
                found |= (states := results.states(line))
                self.add(states, ids_in([line]))
        elif isinstance(value, list) and depth < results.MAX_DEPTH:
            found.update(*(self.add_result(item, depth + 1) for item in value))
        elif isinstance(value, dict) and depth < results.MAX_DEPTH:
            own = []
            for key, item in value.items():
                if isinstance(item, dict | list):
                    below = self.add_result(item, depth + 1)
                    self.add(below, ids_in([key]) or [""])
                    found |= below
                else:
                    found |= results.field_states(str(key), item)
                    own.append(item)
            if found:
                self.add(found, ids_in(own) or [""])
        return found

    def report(self, actions: Iterable[str], ids: Iterable[str]) -> bool:
        actions, ids = set(actions), list(ids)
        if not ids:
            return not actions.isdisjoint(self._anywhere)
        return any(actions & (self._by_id.get(key, set()) | self._unnamed) for key in ids)
