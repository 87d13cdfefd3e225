import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from dormio import DormioError, InputError, StoreError
from dormio.testing import ScriptedModel, calls
from dormio_langchain import DormioStore

ITEMS = {
    (("users", "ana"), "1"): {"text": "Plays the cello", "n": 1, "tags": ["a"], "about": {"kind": "music"}},
    (("users", "ana"), "2"): {"text": "Allergic to peanuts", "n": 5},
    (("users", "ana", "work"), "1"): {"text": "Tunes pianos", "n": 9, "about": {"kind": "music"}},
    (("users", "ana2"), "1"): {"text": "Plays the cello badly", "n": 2},
    (("users", "a/ns:b"), "k" * 300): {"n": 0},
    (("users",), "1"): {"text": "Everyone likes the cello", "n": 3},
}


@pytest.fixture
def items(parts):
    with DormioStore(parts["store"], embedder=parts["embedder"]) as store:
        yield store


def filled(store):
    for (namespace, key), value in ITEMS.items():
        store.put(namespace, key, value)
    return store


def contents(found):
    return {(item.namespace, item.key): item.value for item in found}


def test_it_answers_as_langgraphs_own_store_does(items):
    ours, theirs = filled(items), filled(InMemoryStore())
    filters = [
        None,
        {"n": 5},
        {"n": {"$gt": 1, "$lte": 5}},
        {"n": {"$ne": 1}},
        {"about": {"kind": "music"}},
        {"tags": ["a"]},
    ]
    for prefix in [(), ("users",), ("users", "ana"), ("users", "a"), ("nobody",)]:
        for filter in filters:
            assert contents(ours.search(prefix, filter=filter)) == contents(theirs.search(prefix, filter=filter))
    for options in [{}, {"max_depth": 2}, {"prefix": ("*", "ana")}, {"suffix": ("work",)}, {"limit": 2, "offset": 1}]:
        assert ours.list_namespaces(**options) == theirs.list_namespaces(**options)
    assert contents(item for page in range(3) for item in ours.search((), limit=2, offset=2 * page)) == ITEMS


def test_an_item_is_replaced_and_deleted(items):
    items.put(("a",), "k", {"v": 1})
    first = items.get(("a",), "k")
    items.put(("a",), "k", {})
    second = items.get(("a",), "k")
    assert (second.value, second.created_at) == ({}, first.created_at)
    assert second.updated_at > first.updated_at
    assert items.get(("a", "b"), "k") is None
    items.delete(("a",), "k")
    items.delete(("a",), "k")
    assert (items.get(("a",), "k"), items.list_namespaces()) == (None, [])


def test_a_query_ranks_within_the_prefix_and_the_filter(items):
    found = filled(items).search(("users", "ana"), query="cello")
    assert found[0].value["text"] == "Plays the cello"
    assert found[0].score > 0
    assert len(found) == 3
    assert [item.value["n"] for item in items.search(("users",), query="cello", filter={"n": {"$gt": 1}}, limit=2)] in (
        [2, 3],
        [3, 2],
    )


def test_only_the_indexed_fields_are_ranked(items):
    items.put(("a",), "hidden", {"text": "cello"}, index=False)
    items.put(("a",), "other", {"text": "cello", "title": "drum"}, index=["title"])
    items.put(("a",), "plain", {"text": "a cello and a bow"})
    found = items.search(("a",), query="cello")
    assert found[0].key == "plain"
    assert next(item.score for item in found if item.key == "hidden") is None


def test_an_item_lives_for_its_ttl_after_its_last_read(parts):
    now = [datetime(2030, 1, 1, tzinfo=UTC)]
    with DormioStore(parts["store"], embedder="off", clock=lambda: now[0]) as store:
        store.put(("a",), "k", {"v": 1}, ttl=10)
        alive = []
        for minutes in (8, 8, 11):
            now[0] += timedelta(minutes=minutes)
            alive.append(store.get(("a",), "k") is not None)
    assert alive == [True, True, False]


def test_threads_and_event_loops_share_one_store(items):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: items.put(("a",), str(n % 4), {"n": n}), range(16)))
    assert [len(asyncio.run(items.asearch(("a",)))) for _ in range(2)] == [4, 4]


async def test_it_can_borrow_an_open_memory_which_recalls_and_erases_its_items(memory):
    store = DormioStore(memory)
    await store.aput(("users", "ana"), "k", {"text": "Plays the cello"})
    assert (await asyncio.to_thread(store.get, ("users", "ana"), "k")).value == {"text": "Plays the cello"}
    with pytest.raises(DormioError, match="async"):
        store.get(("users", "ana"), "k")
    assert "cello" in await memory.context(store.scope_of(("users", "ana")), "cello")
    await memory.erase(store.scope_of(("users",)))
    assert await store.asearch(()) == []


async def test_a_store_does_not_see_one_rooted_below_it(memory):
    await DormioStore(memory, scope="org:a/user:ana").aput(("notes",), "k", {"v": 1})
    above = DormioStore(memory, scope="org:a")
    assert (await above.asearch(()), await above.alist_namespaces()) == ([], [])


def test_bad_input_and_a_bad_store_are_reported(items, tmp_path):
    with pytest.raises(InputError, match="JSON cannot"):
        items.put(("a",), "k", {"v": object()})
    (tmp_path / "junk.db").write_text("not a database" * 100)
    with DormioStore(str(tmp_path / "junk.db"), embedder="off") as store, pytest.raises(StoreError):
        store.get(("a",), "k")


def test_a_script_that_never_closes_it_exits_quietly_and_loses_nothing(store):
    script = (
        f"from dormio_langchain import *; s = DormioStore({store!r}, embedder='off'); s.put(('a',), 'k', {{'v': 1}})"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    with DormioStore(store, embedder="off") as again:
        assert again.get(("a",), "k").value == {"v": 1}


@pytest.mark.parametrize("way", ["sync", "async"])
def test_langmems_tools_work_on_it_unchanged(items, way):
    tools = [make(namespace=("memories", "{user}")) for make in (create_manage_memory_tool, create_search_memory_tool)]

    def use(user, name, **arguments):
        agent = create_agent(ScriptedModel(calls((name, arguments)), "OK."), tools, store=items)
        given = {"messages": "Go"}, {"configurable": {"user": user}}
        return (agent.invoke(*given) if way == "sync" else asyncio.run(agent.ainvoke(*given)))["messages"][-2].text

    def search(user):
        return [item["value"]["content"] for item in json.loads(use(user, "search_memory", query="theme"))]

    id = use("ana", "manage_memory", content="Prefers a dark theme").split()[-1]
    use("ana", "manage_memory", content="Has two cats")
    assert (search("ana")[0], search("bo")) == ("Prefers a dark theme", [])
    use("ana", "manage_memory", action="update", id=id, content="Prefers a light theme")
    assert search("ana") == ["Prefers a light theme", "Has two cats"]
    use("ana", "manage_memory", action="delete", id=id)
    assert search("ana") == ["Has two cats"]
