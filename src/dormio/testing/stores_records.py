"""Conformance: writing records and edges, and finding them again."""

import asyncio
import random
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import pytest

from dormio.contracts.records import Edge, Query, Record
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Head, Store
from dormio.errors import ConflictError
from dormio.testing.stores_base import (
    ANA,
    BEN,
    MODEL,
    ORG,
    OTHER,
    Connect,
    Fixtures,
    day,
    ids,
    indexed,
    note,
    put,
    towards,
)

_AWKWARD = "nul\0 😀 שלום 花生 '\"; -- %_\\u0000\\"
_FIELDS: dict[str, list[Any]] = {
    "layer": ["semantic", "episodic", "working"],
    "kind": ["fact", "message", "summary"],
    "label": [None, "", "TICKET", "TICKET:7", "ticket", "T%", "T\U0010ffff"],
    "key": [None, None, "city", "job"],
    "source": ["user", "assistant"],
    "conversation": [None, "c1", "c2"],
    "derived_from": [(), ("a",), ("a", "b", "a"), ("c",)],
    "at": [day(0), day(1), day(2), day(4)],
    "until": [None, None, day(2), day(3)],
    "expires_at": [None, None, day(2), day(3)],
    "importance": [0, 0.3, 0.7],
    "archived": [False, False, True],
    "metadata": [{}, {"n": 1}, {"n": 1.0, "s": "a\0"}, {"n": None}, {"n": "1"}, {"n": [1, {"a": 1, "b": 2}]}],
}
_CONDITIONS: dict[str, list[Any]] = {
    "ids": [(), ("r1",), ("r1", "r2", "r2", "r30", "missing")],
    "layers": [(), ("episodic",), ("semantic", "working")],
    "kinds": [("fact",), ("message", "summary")],
    "keys": [(), ("city",), ("city", "job")],
    "sources": [("user",), ("user", "tool")],
    "label": ["", "T", "TICKET", "T%", "T_"],
    "conversation": ["c1", ""],
    "derived_from": [(), ("a",), ("a", "b", "c")],
    "metadata": [{}, {"n": 1}, {"n": None}, {"n": True, "s": "a\0"}, {"n": [1.0, {"b": 2, "a": 1}]}, {"n": [1]}],
    "min_importance": [0, 0.3, 0.7],
    "after": [day(1)],
    "before": [day(2)],
    "as_of": [day(1), day(3)],
    "since": [0, 20],
    "past": [0, 20],
    "offset": [1, 7],
    "limit": [0, 1, 9],
}


def _random_query(chance: random.Random) -> Query:
    fields = {name: chance.choice(_CONDITIONS[name]) for name in chance.sample(list(_CONDITIONS), chance.randint(0, 3))}
    order = chance.choice(["position", "-position", "at", "-at", "version"])
    flags = {"history": chance.random() < 0.5, "hidden": chance.random() < 0.5}
    return Query.model_validate({"now": day(2), "order": order, **flags, **fields})


def _expected(records: list[Record], query: Query) -> list[Record]:
    found = sorted(filter(query.matches, records), key=attrgetter("scope"))
    found.sort(key=attrgetter(query.order.lstrip("-"), "position"), reverse=query.order.startswith("-"))
    return found[query.offset :][: query.limit]


def _edge(source: str, target: str, **fields: Any) -> Edge:
    return Edge(source=source, relation="knows", target=target, **fields)


class RecordsSuite(Fixtures):
    async def test_a_record_comes_back_whole_after_reopening(self, connect: Connect) -> None:
        record = Record(
            text=_AWKWARD,
            id="😀" * 256,
            layer="episodic",
            kind="message",
            label="😀" * 256,
            key="😀" * 256,
            subject="Ana",
            source="tool",
            speaker="Ben",
            conversation="😀" * 256,
            message_id="m1",
            derived_from=("b", "a"),
            at=datetime(1, 1, 2, 3, 4, 5, 6, tzinfo=UTC),
            until=datetime(9999, 1, 1, tzinfo=UTC),
            confirmed_at=day(1),
            expires_at=datetime(9999, 1, 1, tzinfo=UTC),
            importance=0.1,
            confidence=0.2,
            pinned=True,
            metadata={_AWKWARD: [_AWKWARD, None, 2**70, 0.1, True, {}], "none": None},
        )
        scope = Scope("user:" + random.Random(0).randbytes(997).hex())
        async with connect() as store:
            written = await store.apply(scope, Batch(put=[(record, None)]))
        async with connect() as store:
            assert await store.find([scope], Query()) == written == [record.replace(scope=scope, position=1, version=1)]

    async def test_find_and_both_searches_agree_with_query_matches(self, db: Store) -> None:
        chance = random.Random(1)
        scopes = [OTHER, ORG, ANA]
        records: list[Record] = []
        for scope in scopes:
            drafts = ({name: chance.choice(values) for name, values in _FIELDS.items()} for _ in range(40))
            first = await put(db, scope, *(note(f"r{n}", **fields) for n, fields in enumerate(drafts)))
            edits = [old.replace(**{name: chance.choice(_FIELDS[name]) for name in _FIELDS}) for old in first[:10]]
            records += first[10:] + await put(db, scope, *edits)
            await db.attach(scope, MODEL, [(record, towards(record.position)) for record in records[-40:]])
        for _ in range(250):
            query, visible = _random_query(chance), chance.sample(scopes, chance.randint(1, 3))
            seen = [record for record in records if record.scope in visible]
            assert await db.find(visible, query) == _expected(seen, query), query
            passing = {(record.scope, record.id) for record in seen if query.matches(record)}
            for matches in (
                await db.matching(visible, {"note": 1}, query, 200),
                await db.nearest(visible, towards(0)[0], MODEL, query, 200),
            ):
                assert sorted((match.scope, match.id) for match in matches) == sorted(passing), query

    async def test_nothing_is_found_in_no_scope_or_an_unknown_one(self, db: Store) -> None:
        await put(db, ANA, note("a"))
        for scopes in ([], [BEN]):
            assert await db.find(scopes, Query()) == []
            assert await db.edges(scopes) == []
            assert await db.matching(scopes, {"note": 1}, Query(), 5) == []
            assert await db.nearest(scopes, towards(0)[0], MODEL, Query(), 5) == []
            assert await db.heads(scopes) == [Head()] * len(scopes)

    async def test_an_update_keeps_the_position_and_takes_the_next_version(self, db: Store) -> None:
        a, _ = await put(db, ANA, note("a"), note("b"))
        [edited] = await put(db, ANA, a.replace(text="edited"))
        assert (edited.position, edited.version) == (1, 3)
        assert await db.heads([OTHER, ANA, ORG, ANA]) == [Head(), Head(3, 0, 0), Head(), Head(3, 0, 0)]

    async def test_positions_lists_those_that_the_scopes_records_still_hold(self, db: Store) -> None:
        a, b, *_ = await put(db, ANA, *map(note, "abcd"))
        await put(db, ORG, *map(note, "abcdef"))
        await db.apply(ANA, Batch(put=[indexed(a.replace(archived=True))], delete=[b]))
        assert sorted(await db.positions(ANA, 0)) == [1, 3, 4]
        assert await db.positions(ANA, 3) == [4]
        assert await db.positions(BEN, 0) == []

    async def test_heads_move_with_every_change_and_not_without_one(self, db: Store) -> None:
        a, b = await put(db, ANA, note("a"), note("b"))
        await db.apply(ANA, Batch())
        assert await db.heads([ANA]) == [Head(2, 0, 0)]
        await db.apply(ANA, Batch(link=[_edge("a", "b")]))
        [linked] = await db.heads([ANA])
        await db.apply(ANA, Batch(delete=[a, b]))
        [deleted] = await db.heads([ANA])
        await db.apply(ANA, Batch(purge=["a"]))
        [purged] = await db.heads([ANA])
        assert 2 < linked.revision == deleted.revision - 2
        assert 0 == linked.removals < deleted.removals < purged.removals

    async def test_a_failed_expectation_writes_nothing(self, db: Store) -> None:
        [stale] = await put(db, ANA, note("a", key="city"))
        current = await put(db, ANA, stale)
        await put(db, BEN, note("b"))
        for batch in (
            Batch(put=[indexed(stale)]),
            Batch(put=[indexed(note("a"))]),
            Batch(put=[indexed(note("b", version=1))]),
            Batch(put=[indexed(note("twice")), indexed(note("twice"))]),
            Batch(delete=[stale]),
            Batch(delete=[note("b")]),
            Batch(require=["a", "b"]),
            Batch(absent=[Query(keys=("job",)), Query(keys=("city",))]),
        ):
            batch.put.insert(0, indexed(note("new")))
            batch.link.append(_edge("a", "new"))
            with pytest.raises(ConflictError):
                await db.apply(ANA, batch)
        assert await db.find([ANA], Query()) == current
        assert await db.edges([ANA]) == []
        assert await db.heads([ANA]) == [Head(2, 0, 0)]

    async def test_expectations_that_hold_let_the_batch_through(self, db: Store) -> None:
        await put(db, ORG, note("theirs", key="city"))
        await put(db, ANA, note("a"))
        batch = Batch(put=[indexed(note("b", key="city"))], require=["a", "a"], absent=[Query(keys=("city",))])
        assert ids(await db.apply(ANA, batch)) == ["b"]

    async def test_of_racing_writers_that_expect_absence_one_wins(self, db: Store, replica: Store) -> None:
        taken = Query(keys=("k",), history=True)
        batches = [Batch(put=[indexed(note(f"r{n}", key="k"))], absent=[taken]) for n in range(20)]
        writes = (store.apply(ANA, batch) for store, batch in zip([db, replica] * 10, batches, strict=True))
        results = await asyncio.gather(*writes, return_exceptions=True)
        assert sum(isinstance(result, ConflictError) for result in results) == 19
        assert len(await db.find([ANA], Query())) == 1

    async def test_racing_writers_each_get_their_own_position(self, db: Store, replica: Store) -> None:
        await asyncio.gather(*(put(store, ANA, note(f"r{n}")) for n, store in enumerate([db, replica] * 15)))
        assert [record.position for record in await db.find([ANA], Query())] == list(range(1, 31))

    async def test_a_cancelled_write_is_whole_or_absent_and_blocks_nobody(self, db: Store, replica: Store) -> None:
        for n in range(20):
            pair = [indexed(note(f"{half}{n}")) for half in "ab"]
            task = asyncio.create_task(db.apply(ANA, Batch(put=[*pair], absent=[Query(keys=("k",))])))
            await asyncio.sleep(n * 0.0003)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        async with asyncio.timeout(120):
            await put(db, ANA, note("last"))
            await put(replica, ANA, note("later"))
        found = ids(await replica.find([ANA], Query()))
        assert all((f"a{n}" in found) == (f"b{n}" in found) for n in range(20))

    async def test_edges_come_back_whole_in_pages_by_id(self, db: Store) -> None:
        edges = [_edge("a", f"t{n}", pending=n < 2, weight=0.3, metadata={"note": _AWKWARD}) for n in range(6)]
        await db.apply(ANA, Batch(link=edges[:3]))
        await db.apply(OTHER, Batch(link=edges[3:]))
        stored = [edge.replace(scope=ANA if n < 3 else OTHER) for n, edge in enumerate(edges)]
        ordered = sorted(stored, key=attrgetter("id"))
        both = [ANA, OTHER]
        assert await db.edges(both) == ordered
        assert await db.edges(both, touching=["a", "t1"]) == ordered
        assert await db.edges(both, after=ordered[1].id, limit=3) == ordered[2:5]
        assert await db.edges(both, touching=["a"], after=ordered[1].id, limit=3) == ordered[2:5]
        assert await db.edges(both, pending=True) == [edge for edge in ordered if edge.pending]
        assert await db.edges(both, touching=["t1", "t4"], pending=False) == [stored[4]]
        assert await db.edges(both, touching=[]) == []

    async def test_a_link_replaces_its_edge_and_comes_after_unlinks(self, db: Store) -> None:
        await db.apply(ANA, Batch(link=[_edge("a", "b"), _edge("b", "a")]))
        await db.apply(ANA, Batch(link=[_edge("a", "b", weight=0.1), _edge("a", "b", weight=0.2)]))
        assert sorted(edge.weight for edge in await db.edges([ANA])) == [0.2, 1]
        await db.apply(ANA, Batch(unlink=[_edge("a", "b"), _edge("b", "a")], link=[_edge("a", "b", weight=0.3)]))
        assert [edge.weight for edge in await db.edges([ANA])] == [0.3]

    async def test_deleting_a_record_takes_its_own_scopes_edges(self, db: Store) -> None:
        [a] = await put(db, ORG, note("a"))
        await db.apply(ORG, Batch(link=[_edge("a", "b"), _edge("c", "a"), _edge("b", "c")]))
        await db.apply(ANA, Batch(link=[_edge("a", "d")]))
        await db.apply(ORG, Batch(delete=[a]))
        assert {(edge.source, edge.target) for edge in await db.edges([ORG, ANA])} == {("b", "c"), ("a", "d")}

    async def test_scopes_lists_those_that_hold_records_or_edges(self, db: Store) -> None:
        [gone] = await put(db, ORG, note("a"))
        await db.apply(ORG, Batch(delete=[gone]))
        await db.apply(BEN, Batch(link=[_edge("a", "b")]))
        for scope in (OTHER, ANA, Scope("org:acme2"), Scope("org:Z")):
            await put(db, scope, note("a"))
        assert await db.scopes() == ["org:Z", ANA, BEN, "org:acme2", OTHER]
        assert await db.scopes(ORG) == [ANA, BEN]
        assert [scope.root for scope in await db.scopes(ANA)] == [ORG]
