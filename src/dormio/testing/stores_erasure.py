"""Conformance: erasing, purging, and the fence that keeps late writes out."""

import asyncio
from itertools import count

import pytest

from dormio.contracts.records import Edge, Query
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Fence, Head, Store
from dormio.errors import ErasedError
from dormio.testing.stores_base import (
    ANA,
    BEN,
    MODEL,
    ORG,
    OTHER,
    Fixtures,
    ids,
    indexed,
    note,
    put,
    put_embedded,
    towards,
)


class ErasureSuite(Fixtures):
    async def test_erase_takes_a_scope_and_all_below_it_and_counts_them(self, db: Store) -> None:
        below = ANA.child("device", 1)
        spared = [ORG, Scope(f"{ANA}-2"), Scope(f"{ANA}0"), BEN]
        for scope in (ANA, below, *spared):
            await put_embedded(db, scope, a=0)
            await db.apply(scope, Batch(link=[Edge(source="a", relation="is", target="a")]))
        await put(db, ANA, *(note(f"r{n}") for n in range(1000)))
        assert await db.erase(ANA) == {"scopes": 2, "records": 1002, "edges": 2}
        everywhere = [ANA, below, *spared]
        for found in (
            await db.find(everywhere, Query()),
            await db.edges(everywhere),
            await db.matching(everywhere, {"note": 1}, Query(), 10),
            await db.nearest(everywhere, towards(0)[0], MODEL, Query(), 10),
        ):
            assert sorted(each.scope for each in found) == spared
        assert await db.erase(ANA) == {"scopes": 0, "records": 0, "edges": 0}

    async def test_counters_only_grow_across_an_erasure(self, db: Store) -> None:
        [before] = await put(db, ANA, note("a"))
        await db.erase(ORG)
        await db.erase(OTHER)
        org, ana, other = await db.heads([ORG, ANA, OTHER])
        assert (org.erasures, ana.erasures, other) == (1, 0, Head(0, 0, 1))
        assert ana.revision > before.version
        assert ana.removals > 0
        [after] = await put(db, ANA, note("a"))
        assert after.position == ana.revision + 1

    async def test_erase_spares_only_state_without_content(self, db: Store) -> None:
        for scope in (ORG, ANA, ANA.child("device", 1), Scope(f"{ANA}2")):
            await db.state.put(scope, "n", "words", "said")
        await db.state.put(ANA, "n", "usage", 5, content=False)
        await db.erase(ANA)
        left = [(entry.scope, entry.key) for entry in await db.state.scan(None, "n")]
        assert left == [(ANA, "usage"), (ORG, "words"), (f"{ANA}2", "words")]

    async def test_a_purge_takes_the_state_about_its_records(self, db: Store) -> None:
        await db.state.put(ANA, "one", "both", 1, about=["a", "b"])
        await db.state.put(ANA, "one", "other", 1, about=["b"])
        await db.state.put(ANA, "one", "rewritten", 1, about=["a"])
        await db.state.put(ANA, "one", "rewritten", 2)
        await db.state.put(ANA, "two", "alone", 1, about=["a"])
        await db.state.put(BEN, "two", "alone", 1, about=["a"])
        await db.apply(ANA, Batch(purge=["a"]))
        assert [entry.key for entry in await db.state.scan(ANA, "one")] == ["other", "rewritten"]
        assert [entry.scope for entry in await db.state.scan(None, "two")] == [BEN]

    async def test_a_fence_stops_writes_that_began_before_an_erasure_above_them(self, db: Store) -> None:
        await db.erase(BEN)
        await db.apply(ANA, Batch(put=[indexed(note("early"))], fence=Fence(ANA, 0)))
        await db.erase(ORG)
        await db.erase(ANA)
        with pytest.raises(ErasedError):
            await db.apply(ANA, Batch(put=[indexed(note("late"))], require=["early"], fence=Fence(ANA, 1)))
        with pytest.raises(ErasedError):
            await db.state.put(ORG, "n", "late", 1, fence=Fence(ANA, 0))
        assert await db.state.scan(None, "n") == []
        await db.state.put(ANA, "n", "new", 1, fence=Fence(ANA, 2))
        await db.apply(ANA, Batch(put=[indexed(note("new"))], fence=Fence(ANA, 2)))
        assert ids(await db.find([ANA], Query())) == ["new"]

    async def test_no_fenced_write_in_flight_survives_an_erasure(self, db: Store, replica: Store) -> None:
        async def write(user: int) -> None:
            for n in count():
                scope = ORG.child("user", f"{user}-{n}")
                if user % 2:
                    await replica.state.put(scope, "n", "k", 1, fence=Fence(scope, 0))
                else:
                    await replica.apply(scope, Batch(put=[indexed(note("a"))], fence=Fence(scope, 0)))

        async with asyncio.timeout(120):
            writers = asyncio.gather(*map(write, range(6)), return_exceptions=True)
            while not await db.scopes():
                await asyncio.sleep(0.01)
            await db.erase(ORG)
            assert all(isinstance(result, ErasedError) for result in await writers)
        assert await db.scopes() == []
        assert await db.state.scan(None, "n") == []
