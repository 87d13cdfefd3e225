import pickle
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from dormio import Changes, Hit, InputError, Memory, Query, Record, Scope
from dormio.testing import plugin
from dormio.text import terms

ORG, ANA = "org:acme", "org:acme/user:ana"
METADATA = {
    "squash": {"topic": "sport", "tags": ["club", "Weekly"], "n": 3, "on": "2024-03-01T23:00:00-05:00", "ok": True},
    "poetry": {"topic": "Books\0", "tags": [], "n": 1.0, "on": "2024-03-02", "shelf": {"row": 2}, "ok": 1},
    "baking": {"topic": None, "n": "7", "a.b": "*"},
    "hiking": {},
}
CASES = [
    ({}, "squash poetry baking hiking"),
    ({"topic": "sport"}, "squash"),
    ({"topic": None}, "baking"),
    ({"topic": "*"}, "squash poetry"),
    ({"a.b": {"eq": "*"}}, "baking"),
    ({"topic": {"ne": "sport"}}, "poetry baking hiking"),
    ({"topic": {"in": ["sport", "food"]}}, "squash"),
    ({"topic": ["sport", "Books\0"]}, "squash poetry"),
    ({"topic": {"in": []}}, ""),
    ({"topic": {"nin": {"sport", None}}}, "poetry hiking"),
    ({"topic": {"contains": "ook"}}, "poetry"),
    ({"topic": {"contains": "book"}}, ""),
    ({"topic": {"icontains": "BOOK"}}, "poetry"),
    ({"topic": {"gte": "a"}}, "squash"),
    ({"tags": "club"}, "squash"),
    ({"tags": {"in": ["club", "other"]}}, "squash"),
    ({"tags": {"eq": []}}, "poetry"),
    ({"tags": {"contains": "club"}}, "squash"),
    ({"tags": {"contains": "clu"}}, ""),
    ({"tags": {"icontains": "weekly"}}, "squash"),
    ({"n": 1}, "poetry"),
    ({"n": {"gt": 1}}, "squash"),
    ({"n": {"gte": 1, "lt": 3}}, "poetry"),
    ({"ok": True}, "squash"),
    ({"ok": {"lte": 1}}, "poetry"),
    ({"on": {"gt": datetime(2024, 3, 2, 1, tzinfo=UTC)}}, "squash"),
    ({"shelf.row": 2}, "poetry"),
    ({"shelf": {"eq": {"row": 2.0}}}, "poetry"),
    ({"topic": "sport", "n": 1}, ""),
    ({"OR": [{"n": {"gt": 1}}, {"topic": None}]}, "squash baking"),
    ({"AND": [{"n": "*"}, {"NOT": [{"topic": "sport"}, {"n": 1}]}]}, "baking"),
    ({"NOT": {"n": {"gt": 1}}}, "poetry baking hiking"),
]


async def test_each_operator_means_the_same_in_a_list_a_search_and_matches(memory):
    records = [await memory.remember(ANA, f"Enjoys {name}", metadata=each) for name, each in METADATA.items()]
    for where, names in CASES:
        query, wanted = Query(where=where), [f"Enjoys {name}" for name in names.split()]
        assert [record.text for record in records if query.matches(record)] == wanted, where
        assert [record.text for record in await memory.find(ANA, query)] == wanted, where
        assert {hit.record.text for hit in await memory.recall(ANA, "enjoys", where=query)} == set(wanted), where


def nested(depth):
    return {"AND": [nested(depth - 1)]} if depth else {"n": 1}


@pytest.mark.parametrize(
    ("where", "fault"),
    [
        ({"n": {"between": [1, 2]}}, 'unknown operator "between"; there are eq, ne'),
        ({"n": {"$gt": 1}}, 'did you mean "gt"'),
        ({"XOR": [{"n": 1}]}, 'unknown operator "XOR"'),
        ({"OR": [{"n": 1}, {"or": [{"n": 2}]}]}, 'unknown operator "or"'),
        ({"OR": "sport"}, "OR takes a list of conditions"),
        ({"n": {}}, "needs a value"),
        ({"n": {"nin": "abc"}}, '"nin" takes a list'),
        ({"n": {"gt": None}}, "takes a number, a time or a string"),
        ({"n": {"icontains": 1}}, "takes a string"),
        ({"n": object()}, "which JSON cannot"),
        (nested(11), "at most 10 deep"),
        (nested(300), "nested more than"),
        ({"OR": [{"n": n} for n in range(256)]}, "at most 256 conditions"),
        ({"n": {"in": list(range(50_000))}}, "larger than 200,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_filter_is_refused_as_it_is_made(where, fault):
    with pytest.raises(ValidationError, match=fault):
        Query(where=where)
    with pytest.raises(InputError, match=fault):
        Query().replace(where=where)


def test_a_query_survives_pickling_and_json():
    query, record = Query(where=nested(10)), Record(text="One", metadata={"n": 1})
    for copy in (pickle.loads(pickle.dumps(query)), Query.model_validate_json(query.model_dump_json())):
        assert copy == query and copy.matches(record) and not copy.matches(record.replace(metadata={}))


async def test_the_store_is_read_on_until_enough_pass(memory):
    for scope in (ORG, ANA):
        rows = [Record(id=f"r{n}", text=f"Bee {n}", kind="note", metadata={"n": n, "in": scope}) for n in range(150)]
        await memory.commit(scope, Changes(add=rows))
    store, lineage = memory.host("hybrid").store, Scope(ANA).lineage
    rare = Query(where={"n": {"in": [0, 1, 148, 149]}, "in": ANA})
    assert [r.id for r in await memory.find(ANA, rare.replace(offset=1, limit=2))] == ["r1", "r148"]
    [vector] = await memory.host("hybrid").embed(["bee"], query=True)
    for found in (
        await store.matching(lineage, dict.fromkeys(terms("bee"), 1.0), rare, 5),
        await store.nearest(lineage, vector, memory.host("hybrid").embedder, rare, 5),
    ):
        assert sorted((match.scope, match.id) for match in found) == [(ANA, f"r{n}") for n in (0, 1, 148, 149)]


async def test_a_store_and_a_retriever_that_know_nothing_of_it_are_filtered_too(memory):
    class OldStore:
        def __getattr__(self, name):
            return getattr(memory.host("hybrid").store, name)

        async def find(self, scopes, query):
            return await memory.host("hybrid").store.find(scopes, query.replace(where=None))

    class OldRetriever:
        name = "old"

        async def retrieve(self, search, hits):
            return [*hits, Hit(record=Record(text="Enjoys golf", metadata={"n": 0}), score=1)]

    async with Memory.open(OldStore(), embedder="off", plugins=[plugin(retrievers=[OldRetriever()])]) as old:
        for name, metadata in METADATA.items():
            await old.remember(ANA, f"Enjoys {name}", metadata=metadata)
        query = Query(where={"n": 3})
        assert [record.text for record in await old.find(ANA, query)] == ["Enjoys squash"]
        assert [hit.record.text for hit in await old.recall(ANA, "enjoys", where=query)] == ["Enjoys squash"]
        assert isinstance(old.host("hybrid").store, OldStore)


async def test_what_is_learned_carries_its_messages_metadata_but_not_keys_that_would_change_its_meaning(memory):
    given = {"app": "web", "source": "signup", "value": "Paris", "ended": True, "direct": True}
    said = [
        {"role": "user", "content": "I live in Porto.", "metadata": given},
        {"role": "user", "content": "My name is Ana."},
    ]
    await memory.add_messages(ANA, said)
    [fact] = await memory.find(ANA, Query(kinds=("fact",), where={"app": "web", "source": "signup"}))
    assert fact.metadata["value"] == "Porto" and not {"ended", "direct"} & fact.metadata.keys()


async def test_so_does_what_is_learned_later_as_by_a_model_or_in_sleep(memory):
    said = [{"role": "user", "content": "The ferry, mostly.", "metadata": {"app": "web"}}]
    [message] = [record for record in (await memory.add_messages(ANA, said)).added if record.kind == "message"]
    later = [Record(text="Takes the ferry", kind=kind, derived_from=(message.id,)) for kind in ("fact", "statement")]
    summary = Record(text="They spoke of ferries", kind="summary", derived_from=(message.id,))
    added = (await memory.commit(ANA, Changes(add=[*later, summary]))).added
    assert [record.metadata.get("app") for record in added] == ["web", "web", None]
