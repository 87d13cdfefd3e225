"""Conformance: keyword and vector search, and the upkeep of their indexes."""

import random

import numpy as np
import pytest

from dormio.contracts.records import Query
from dormio.contracts.scope import Scope
from dormio.contracts.store import Batch, Store
from dormio.testing.stores_base import (
    ANA,
    BEN,
    MODEL,
    ORG,
    OTHER,
    Fixtures,
    bm25,
    ids,
    note,
    put,
    put_embedded,
    scores,
    towards,
)


async def _nearest(store: Store, scope: Scope = ANA, model: str = MODEL) -> list[str]:
    return ids(await store.nearest([scope], towards(0)[0], model, Query(), 10))


class SearchSuite(Fixtures):
    async def test_keyword_scores_are_bm25_over_the_given_scopes_alone(self, db: Store) -> None:
        chance = random.Random(2)
        words = ["cat", "cat", "cat", "dog", "花生", "😀", '"', "NEAR(", "--", "a,b", "{", "\\", "NULL", "1"]

        def text() -> str:
            return "\n".join(" ".join(chance.choices(words, k=chance.randint(0, 9))) for _ in range(3))

        for scope in (ORG, ANA, BEN, OTHER):
            written = await put(db, scope, *(note(f"r{n}", text()) for n in range(20)))
            await db.apply(scope, Batch(delete=written[:3]))
            await put(db, scope, *(record.replace(text=text()) for record in written[3:6]))
        terms = {word: chance.uniform(0.1, 2) for word in [*words, "absent"]}
        for scopes in ([ANA], [ORG, ANA], [ANA, OTHER]):
            matches = await db.matching(scopes, terms, Query(), 500)
            assert scores(matches) == pytest.approx(bm25(await db.find(scopes, Query()), terms))
            assert matches == sorted(matches, key=lambda match: -match.score)
            assert await db.matching(scopes, terms, Query(), 7) == matches[:7]

    async def test_no_terms_or_no_room_gives_no_matches(self, db: Store) -> None:
        await put_embedded(db, ANA, a=0)
        await put(db, BEN, note("blank", " "))
        assert await db.matching([ANA], {}, Query(), 5) == []
        assert await db.matching([ANA], {"note": 1}, Query(), 0) == []
        assert await db.matching([BEN], {"note": 1}, Query(), 5) == []
        assert await db.nearest([ANA], towards(0)[0], MODEL, Query(), 0) == []

    async def test_ties_go_to_the_deeper_scope_then_the_newer_record_then_the_earlier_passage(self, db: Store) -> None:
        for scope in (ANA, ORG):
            records = await put(db, scope, note("old", "cat\ncat"), note("new", "cat\ncat"))
            await db.attach(scope, MODEL, [(record, towards(0, 0)) for record in records])
        expected = [(scope, id, passage) for scope in (ANA, ORG) for id in ("new", "old") for passage in (0, 1)]
        assert list(scores(await db.matching([ORG, ANA], {"cat": 1}, Query(), 7))) == expected[:7]
        assert list(scores(await db.nearest([ORG, ANA], towards(0)[0], MODEL, Query(), 7))) == expected[:7]

    async def test_vector_scores_are_dot_products_of_each_passage(self, db: Store) -> None:
        [long] = await put(db, ANA, note("long", "one\ntwo\nthree"))
        await db.attach(ANA, MODEL, [(long, towards(90, 0, 180))])
        await put_embedded(db, ORG, short=60)
        await put_embedded(db, BEN, sibling=0)
        matches = await db.nearest([ORG, ANA], towards(0)[0], MODEL, Query(), 10)
        assert list(scores(matches)) == [(ANA, "long", 1), (ORG, "short", 0), (ANA, "long", 0), (ANA, "long", 2)]
        assert [match.score for match in matches] == pytest.approx([1, 0.5, 0, -1], abs=1e-5)
        stored = await db.vectors(ANA, ["long", "short", "missing"], MODEL)
        assert list(stored) == ["long"]
        assert np.allclose(stored["long"], towards(90, 0, 180))

    async def test_a_narrow_query_finds_matches_far_down_the_ranking(self, db: Store) -> None:
        rare = [note(f"rare{n}", "cat and many more words", layer="procedural") for n in range(5)]
        records = await put(db, ANA, *rare, *(note(f"r{n}", "cat") for n in range(300)))
        await db.attach(ANA, MODEL, [(record, towards(170 - n / 2)) for n, record in enumerate(records)])
        query = Query(layers=("procedural",), limit=1, offset=2)
        assert ids(await db.matching([ANA], {"cat": 1}, query, 3)) == ["rare4", "rare3", "rare2"]
        assert ids(await db.nearest([ANA], towards(0)[0], MODEL, query, 3)) == ["rare4", "rare3", "rare2"]

    async def test_a_small_tenant_among_nearer_vectors_gets_all_of_its_own(self, db: Store) -> None:
        await put_embedded(db, OTHER, **{f"r{n}": n / 100 for n in range(500)})
        await put_embedded(db, ANA, a=100, b=110, c=120, d=130, e=140)
        assert await _nearest(db) == list("abcde")

    async def test_a_put_without_passages_keeps_the_index_and_one_with_them_replaces_it(self, db: Store) -> None:
        [record] = await put_embedded(db, ANA, a=0)
        [record] = await db.apply(ANA, Batch(put=[(record.replace(importance=1), None)]))
        assert ids(await db.matching([ANA], {"note": 1}, Query(), 5)) == await _nearest(db) == ["a"]
        [record] = await put(db, ANA, record.replace(text="dog"))
        assert await db.matching([ANA], {"note": 1}, Query(), 5) == []
        assert await _nearest(db) == []
        assert ids(await db.matching([ANA], {"dog": 1}, Query(), 5)) == ["a"]
        await db.apply(ANA, Batch(put=[(record, [])]))
        assert await db.matching([ANA], {"dog": 1}, Query(), 5) == []

    async def test_unembedded_pages_by_version_through_what_lacks_the_models_vectors(self, db: Store) -> None:
        a, b, c, d, _ = await put(db, ANA, *map(note, "abcd"), note("unsearchable", ""))
        await db.attach(ANA, MODEL, [(b, towards(0))])
        await db.attach(ANA, "older", [(c, towards(0))])
        [a] = await db.apply(ANA, Batch(put=[(a, None)]))
        assert await db.unembedded(ANA, MODEL, 0, 10) == [c, d, a]
        assert await db.unembedded(ANA, MODEL, c.version, 1) == [d]
        assert await db.unembedded(BEN, MODEL, 0, 10) == []

    async def test_vectors_of_two_models_are_never_compared(self, db: Store) -> None:
        a, _ = await put_embedded(db, ANA, a=0, b=10)
        assert await _nearest(db) == ["a", "b"]
        heads = await db.heads([ANA])
        wide = np.eye(1, 8, dtype=np.float32)
        await db.attach(ANA, "wider", [(a, wide)])
        assert await _nearest(db) == ["b"]
        assert ids(await db.nearest([ANA], wide[0], "wider", Query(), 5)) == ["a"]
        assert await db.vectors(ANA, ["a"], MODEL) == {}
        assert await db.heads([ANA]) == heads

    async def test_late_vectors_reach_only_the_text_that_they_were_made_from(self, db: Store) -> None:
        names = ("touched", "rewritten", "deleted", "reborn")
        touched, rewritten, deleted, reborn = before = await put(db, ANA, *map(note, names))
        await db.apply(ANA, Batch(put=[(touched, None)], delete=[deleted, reborn]))
        await put(db, ANA, rewritten.replace(text="other"), note("reborn", "other"))
        await db.attach(ANA, MODEL, [(record, towards(0)) for record in before])
        await db.attach(BEN, MODEL, [(touched, towards(0))])
        assert await _nearest(db) == ["touched"]
        assert await _nearest(db, BEN) == []

    async def test_search_follows_what_another_handle_does(self, db: Store, replica: Store) -> None:
        [a] = await put_embedded(replica, ANA, a=20)
        [b] = await put(replica, ANA, note("b"))
        assert await _nearest(db) == ["a"]
        await replica.attach(ANA, MODEL, [(b, towards(10))])
        assert await _nearest(db) == ["b", "a"]
        await replica.attach(ANA, MODEL, [(b, towards(30))])
        assert await _nearest(db) == ["a", "b"]
        await replica.apply(ANA, Batch(delete=[a]))
        assert await _nearest(db) == ["b"]
        await replica.erase(ORG)
        await put(replica, ANA, note("b"))
        await put_embedded(replica, ANA, c=0)
        assert await _nearest(db) == ["c"]
