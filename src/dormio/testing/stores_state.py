"""Conformance: state."""

import asyncio
import random
from contextlib import suppress
from typing import Any

import pytest

from dormio.contracts.scope import Scope
from dormio.contracts.store import Entry, Store
from dormio.errors import ConflictError
from dormio.testing.stores_base import ANA, ORG, OTHER, Fixtures


class StateSuite(Fixtures):
    async def test_state_holds_any_json_value(self, db: Store, replica: Store) -> None:
        chance = random.Random(3)
        scope = Scope("user:" + chance.randbytes(997).hex())
        key = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(256))
        for value in (None, False, 2**70, 0.1, "nul\0 😀 \\u0000", {"b": [1, {}], "a\0": None}, "x" * 2_000_000):
            version = await db.state.put(scope, "notes", key, value)
            assert await replica.state.get(scope, "notes", key) == Entry(scope, key, value, version)

    async def test_state_is_kept_apart_by_scope_and_namespace(self, db: Store) -> None:
        await db.state.put(ORG, "one", "key", 1)
        assert await db.state.get(ANA, "one", "key") is None
        assert await db.state.get(ORG, "two", "key") is None
        assert not await db.state.delete(ANA, "one", "key")
        assert await db.state.scan(ANA, "one") == await db.state.scan(None, "two") == []

    async def test_a_put_or_delete_of_state_can_expect_a_version(self, db: Store) -> None:
        first = await db.state.put(ANA, "n", "k", 1, expect=0)
        second = await db.state.put(ANA, "n", "k", 2, expect=first)
        for stale in (0, first):
            with pytest.raises(ConflictError):
                await db.state.put(ANA, "n", "k", 3, expect=stale)
            assert not await db.state.delete(ANA, "n", "k", expect=stale)
        assert await db.state.delete(ANA, "n", "k", expect=second)
        with pytest.raises(ConflictError):
            await db.state.put(ANA, "n", "k", 3, expect=second)
        assert await db.state.put(ANA, "n", "k", 3, expect=0) not in (0, first, second)

    async def test_expired_state_is_as_good_as_absent(self, db: Store) -> None:
        await db.state.put(ANA, "n", "renewed", 1, ttl=0.05)
        await db.state.put(ANA, "n", "renewed", 1)
        await db.state.put(ANA, "n", "lasting", 1, ttl=3600)
        version = await db.state.put(ANA, "n", "brief", 1, ttl=0.05)
        await asyncio.sleep(0.1)
        assert await db.state.get(ANA, "n", "brief") is None
        assert [entry.key for entry in await db.state.scan(ANA, "n")] == ["lasting", "renewed"]
        assert not await db.state.delete(ANA, "n", "brief")
        with pytest.raises(ConflictError):
            await db.state.put(ANA, "n", "brief", 2, expect=version)
        assert await db.state.put(ANA, "n", "brief", 2, expect=0) != version

    async def test_a_scan_goes_by_code_point_in_either_direction(self, db: Store) -> None:
        keys = sorted(["", "B", "a", "a%", "a_1", "ab1", "a\uffff", "a\U0010ffff", "a\U0010ffffz", "b", "é", "😀"])
        for key in reversed(keys):
            await db.state.put(ANA, "n", key, key)

        async def scan(**options: Any) -> list[str]:
            return [entry.value for entry in await db.state.scan(ANA, "n", **options)]

        assert await scan() == keys
        assert await scan(limit=0) == []
        for prefix in ("a", "a%", "a_", "a\U0010ffff", "a\ud7ff", "\U0010ffff", "z"):
            assert await scan(prefix=prefix) == [key for key in keys if key.startswith(prefix)]
        assert await scan(after="", limit=2) == ["B", "a"]
        assert await scan(reverse=True, limit=2) == ["😀", "é"]
        assert await scan(prefix="a", after="a_1", reverse=True) == ["a%", "a"]

    async def test_a_scan_of_every_scope_goes_by_key_and_then_scope(self, db: Store) -> None:
        for scope, key in ((OTHER, "a"), (ANA, "b"), (ANA, "a"), (ORG, "a")):
            await db.state.put(scope, "n", key, None)
        found = [(entry.key, entry.scope) for entry in await db.state.scan(None, "n")]
        assert found == [("a", ORG), ("a", ANA), ("a", OTHER), ("b", ANA)]

    async def test_racing_counters_lose_no_count(self, db: Store, replica: Store) -> None:
        async def count(store: Store) -> None:
            while True:
                entry = await store.state.get(ANA, "n", "k") or Entry(ANA, "k", value=0, version=0)
                with suppress(ConflictError):
                    await store.state.put(ANA, "n", "k", entry.value + 1, expect=entry.version)
                    return

        await asyncio.gather(*map(count, [db, replica] * 8))
        assert [entry.value for entry in await db.state.scan(ANA, "n")] == [16]

    async def test_of_racing_deletes_one_claims_the_entry(self, db: Store, replica: Store) -> None:
        await db.state.put(ANA, "n", "k", 1)
        assert sum(await asyncio.gather(*(store.state.delete(ANA, "n", "k") for store in [db, replica] * 5))) == 1
