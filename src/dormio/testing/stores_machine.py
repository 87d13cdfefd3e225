"""Conformance: whatever is done in whichever scopes, each holds exactly what was put in it."""

import asyncio
import uuid
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from dormio.contracts.records import Edge, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Store
from dormio.testing.stores_base import MODEL, Fixtures, bm25, note, put, scores, towards

T = TypeVar("T")

# Paths that a LIKE, a prefix, a case fold or a careless split would confuse. Each run puts its own kind before them.
_PATHS = [
    ":a_b",
    ":a-b",
    ":a_b2",
    ":a%",
    ":A_B",
    ":a_b/user:x",
    ":a_b%2Fuser:x",
    ":a_b/user:x0",
    ":a_b/user:x/device:é",
    ":a_b2/user:x",
]
_paths = st.sampled_from(_PATHS)
_ids = st.sampled_from("abc")
_texts = st.lists(st.sampled_from(["cat", "dog", "eel"]), min_size=1, max_size=4).map(" ".join)
_TERMS = {"cat": 1.0, "dog": 0.5, "eel": 2.0}


class Isolation(RuleBasedStateMachine):
    """Does the same to a store and to plain dictionaries, and compares the two after each step."""

    def __init__(self, store: Store, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self.store = store
        self.loop = loop
        kind = uuid.uuid4().hex
        self.scopes = {path: Scope(kind + path) for path in _PATHS}
        self.records: dict[str, dict[str, Record]] = {path: {} for path in _PATHS}
        self.edges: dict[str, set[tuple[str, str]]] = {path: set() for path in _PATHS}
        self.state: dict[str, dict[str, str]] = {path: {} for path in _PATHS}

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    @rule(paths=st.lists(_paths, min_size=1, max_size=4), id=_ids, text=_texts)
    def write(self, paths: list[str], id: str, text: str) -> None:
        for path in paths:
            draft = self.records[path].get(id, note(id)).replace(text=text)
            [record] = self.wait(put(self.store, self.scopes[path], draft))
            self.wait(self.store.attach(self.scopes[path], MODEL, [(record, towards(record.version))]))
            self.records[path][id] = record

    @rule(path=_paths, id=_ids)
    def delete(self, path: str, id: str) -> None:
        if record := self.records[path].pop(id, None):
            self.wait(self.store.apply(self.scopes[path], Batch(delete=[record])))
            self.edges[path] = {ends for ends in self.edges[path] if id not in ends}

    @rule(path=_paths, ends=st.tuples(_ids, _ids))
    def link(self, path: str, ends: tuple[str, str]) -> None:
        source, target = ends
        self.wait(self.store.apply(self.scopes[path], Batch(link=[Edge(source=source, relation="to", target=target)])))
        self.edges[path].add(ends)

    @rule(paths=st.lists(_paths, min_size=1, max_size=4), key=_ids, value=_texts)
    def keep(self, paths: list[str], key: str, value: str) -> None:
        for path in paths:
            self.wait(self.store.state.put(self.scopes[path], "notes", key, value))
            self.state[path][key] = value

    @rule(path=_paths)
    def erase(self, path: str) -> None:
        covered = [other for other, scope in self.scopes.items() if self.scopes[path].covers(scope)]
        counts = self.wait(self.store.erase(self.scopes[path]))
        assert counts["records"] == sum(len(self.records[other]) for other in covered)
        for other in covered:
            self.records[other], self.edges[other], self.state[other] = {}, set(), {}

    @invariant()
    def each_scope_sees_its_lineage_and_nothing_else(self) -> None:
        self.wait(self._compare())

    async def _compare(self) -> None:
        for path, scope in self.scopes.items():
            visible = [other for other in _PATHS if self.scopes[other] in scope.lineage]
            records = {(r.scope, r.id): r for other in visible for r in self.records[other].values()}
            found = await self.store.find(scope.lineage, Query())
            assert {(record.scope, record.id): record for record in found} == records
            matches = await self.store.matching(scope.lineage, _TERMS, Query(), 50)
            assert scores(matches) == pytest.approx(bm25(records.values(), _TERMS))
            matches = await self.store.nearest(scope.lineage, towards(0)[0], MODEL, Query(), 50)
            assert sorted((match.scope, match.id) for match in matches) == sorted(records)
            assert {(edge.source, edge.target) for edge in await self.store.edges([scope])} == self.edges[path]
            assert {entry.key: entry.value for entry in await self.store.state.scan(scope, "notes")} == self.state[path]


class IsolationSuite(Fixtures):
    async def test_no_sequence_of_work_lets_one_scope_see_or_change_another(self, db: Store) -> None:
        loop = asyncio.get_running_loop()
        quick = settings(
            max_examples=10,
            stateful_step_count=12,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        run: Callable[..., None] = run_state_machine_as_test
        await asyncio.to_thread(run, lambda: Isolation(db, loop), settings=quick)
