import json
from itertools import pairwise

import pytest
from tests.service import ANA, BEN, ORG, bearer, serving

from dormio import LAYERS


@pytest.fixture
async def client(parts):
    async with serving(parts) as client:
        yield client


async def add(client, text, layer="semantic", headers=None, **fields):
    response = await client.post(f"/memories/{layer}", json={"text": text, **fields}, headers=headers)
    assert response.status_code == 201, response.text
    return response.json()["id"]


async def items(client, path, headers=None, **params):
    """Every item, two to a page."""
    found, cursor = [], ""
    while cursor is not None:
        page = await client.get(path, params={"limit": 2, "cursor": cursor, **params}, headers=headers)
        found, cursor = found + page.raise_for_status().json()["items"], page.json()["next"]
    return found


async def test_every_layer_is_written_listed_and_counted(client):
    for layer in LAYERS:
        await add(client, f"In the {layer} layer", layer)
    assert [item["layer"] for item in await items(client, "/memories")] == list(LAYERS[::-1])
    assert [item["layer"] for item in await items(client, "/memories", layer="working")] == ["working"]
    assert {layer["count"] for layer in (await client.get("/memories/status")).json()["layers"].values()} == {1}


async def test_a_fact_is_searched_edited_traced_back_and_forgotten(client):
    await add(client, "Lives in Oslo", key="home_city", at="2023-01-01")
    rome = await add(client, "Lives in Rome", key="home_city", at="2024-01-01")
    for as_of, city in (("", "Rome"), ("2023-06-01", "Oslo")):
        [hit] = await items(client, "/memories/search", q="where does she live", as_of=as_of)
        assert (hit["record"]["text"], bool(hit["why"])) == (f"Lives in {city}", True)
    edited = (await client.patch(f"/memories/{rome}", json={"pinned": True})).json()
    assert (edited["pinned"], edited["text"]) == (True, "Lives in Rome")
    assert len(await items(client, f"/memories/{rome}/history")) == 2
    assert (await client.delete(f"/memories/{rome}")).status_code == 204
    assert (await client.get(f"/memories/{rome}")).json()["error"]["code"] == "not_found"


async def test_an_ancestors_record_is_read_only_and_a_shadowed_one_does_not_end_the_list(client):
    policy = await add(client, "Returns take 30 days", headers=bearer(ORG))
    for key in "abc":
        await add(client, f"The organisation's {key}", key=key, headers=bearer(ORG))
    for key in "abc":
        await add(client, f"Her own {key}", key=key)
    assert [item["text"] for item in await items(client, "/memories")][2:] == ["Her own a", "Returns take 30 days"]
    assert (await client.delete(f"/memories/{policy}")).status_code == 403


async def test_skills_are_drafts_until_approved(client):
    one, other, _ = [await add(client, f"Skill {n}", "procedural", steps=[f"tool_{min(n, 1)}"]) for n in range(3)]
    assert (await items(client, "/procedures"), len(await items(client, "/procedures/drafts"))) == ([], 3)
    await client.post(f"/procedures/{one}/approve")
    await client.post(f"/procedures/{other}/reject")
    await client.patch(f"/procedures/{one}", json={"text": "Look it up"})
    assert (await client.post(f"/procedures/{one}/toggle")).json()["enabled"] is False
    assert (await client.post("/procedures/deduplicate")).json() == {"removed": 1}
    assert [skill["text"] for skill in await items(client, "/procedures")] == ["Look it up"]
    await client.delete(f"/procedures/{one}")
    assert [skill["status"] for skill in await items(client, "/procedures", status="all")] == ["rejected"]


async def test_sleep_runs_dry_then_for_real_and_is_undone(client):
    for text in ("Keeps bees", "Sells honey"):
        await add(client, text)
    assert (await client.post("/memory/consolidate", json={"dry_run": True})).json()["dry_run"]
    assert await items(client, "/edges") == await items(client, "/memory/runs") == []
    run = (await client.post("/memory/consolidate")).json()["run"]
    assert await items(client, "/edges")
    assert [each["run"] for each in await items(client, "/memory/runs")] == [run]
    assert (await client.post(f"/memory/runs/{run}/undo")).json()["reverted"]
    assert (await client.get(f"/memory/runs/{run}")).json()["undone_at"]
    assert await items(client, "/edges") == []


async def test_the_graph_has_neighbourhoods_paths_and_clusters(client):
    ids = [await add(client, f"Node {n}") for n in range(6)]
    for source, target in [*pairwise(ids[:4]), ids[4:]]:
        edge = (await client.post("/edges", json={"source": source, "target": target})).json()
    near = (await client.get(f"/graph/nodes/{ids[0]}/neighborhood", params={"depth": 2})).json()
    assert ([node["id"] for node in near["nodes"]], len(near["edges"])) == (ids[:3], 2)
    [path] = await items(client, "/graph/paths", source=ids[3], target=ids[0])
    assert [node["id"] for node in path["nodes"]] == ids[3::-1]
    assert await items(client, "/graph/paths", source=ids[0], target=ids[5]) == []
    assert sorted(ids[4:]) in [cluster["nodes"] for cluster in await items(client, "/graph/clusters")]
    assert (await client.get("/graph", params={"max_nodes": 5})).json()["truncated"]
    assert (await client.delete(f"/edges/{edge['id']}")).status_code == 204
    assert len(await items(client, "/edges")) == 3


async def test_active_memories_and_reminders(client):
    assert "task" in [template["name"] for template in await items(client, "/active-memories/templates")]
    id = (await client.post("/active-memories", json={"title": "Roof", "template": "task"})).json()["id"]
    edited = await client.patch(
        f"/active-memories/{id}", json={"updates": [{"section": "tiles", "content": "Order slate"}]}
    )
    assert edited.json()["sections"]["tiles"]["content"] == "Order slate"
    assert (await client.get("/active-memories/search", params={"q": "slate"})).json()["passages"]
    await client.delete(f"/active-memories/{id}")
    assert await items(client, "/active-memories") == []

    id = await add(client, "Call the roofer", "prospective", due="2999-01-01T09:00:00Z")
    assert [reminder["status"] for reminder in await items(client, "/reminders")] == ["pending"]
    assert (await client.post(f"/reminders/{id}/complete")).json()["status"] == "completed"


async def test_an_export_imports_whole_and_is_limited_to_five_a_day(client):
    await add(client, "Keeps bees\u2028and hens")
    exports = [await client.get("/tenants/me/export") for _ in range(6)]
    assert [response.status_code for response in exports] == [200] * 5 + [429]
    imported = await client.post("/memories/import", content=exports[0].content, headers=bearer(BEN))
    assert imported.json()["added"] == 1
    assert [item["text"] for item in await items(client, "/memories", bearer(BEN))] == ["Keeps bees\u2028and hens"]
    damaged = await client.post("/memories/import", params={"name": "mine.json"}, content=b'{"messages": [}')
    assert damaged.json()["error"]["message"].startswith("mine.json")


@pytest.mark.parametrize(("role", "erased", "exported"), [(None, 1, 5), ("owner", 2, 7)])
async def test_a_token_gains_no_erasures_or_exports_by_narrowing_its_scope(client, monkeypatch, role, erased, exported):
    monkeypatch.setattr("dormio_server.routes.tenants.SCOPES_SERVED", 2)
    token, narrowed = bearer(ORG, role=role), [{"scope": f"{ORG}/user:{n}"} for n in range(7)]
    exports = [await client.get("/tenants/me/export", params=scope, headers=token) for scope in narrowed]
    erasures = [
        await client.delete("/tenants/me/data", params=scope | {"confirmation": f"DELETE-{n}"}, headers=token)
        for n, scope in enumerate(narrowed)
    ]
    assert [response.status_code for response in exports] == [200] * exported + [429] * (7 - exported)
    assert [response.status_code for response in erasures] == [200] * erased + [429] * (7 - erased)


async def test_erasure_needs_confirming_is_audited_and_does_not_reset_its_own_limit(client):
    await add(client, "Has a quokka")
    await add(client, "Ben's own", headers=bearer(BEN))
    statuses = [
        (await client.delete("/tenants/me/data", params={"confirmation": word})).status_code
        for word in ("DELETE-acme", "DELETE-ana", f"DELETE-{ANA}")
    ]
    assert statuses == [422, 200, 429]
    assert await client.agent.memory.scopes() == [BEN]
    await client.agent.memory.flush()
    log = await items(client, "/admin/audit", bearer(ORG, role="owner"))
    assert [(entry["action"], entry["actor"]) for entry in log] == [
        ("erase", ANA),
        ("remember", BEN),
        ("remember", ANA),
    ]
    assert "quokka" not in json.dumps(log)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"x" * 4_000_001, 413),
        (b"[" * 100_000, 422),
        (b'{"text": "x", "metadata": {"a": ' + b"[" * 40 + b"]" * 40 + b"}}", 422),
        (b'{"text": ', 400),
        (b'{"text": "x", "importance": NaN}', 400),
        (b'{"text": "x", "at": "soon"}', 422),
        (b'{"text": "nul \\u0000 half \\ud800"}', 201),
        ('{"text": "Café"}'.encode("utf-16"), 201),
    ],
    ids=range(8),
)
async def test_bodies_have_limits_and_any_encoding(client, body, status):
    assert (await client.post("/memories/semantic", content=body)).status_code == status


async def test_requests_have_a_rate_limit_for_each_token_scope(parts):
    async with serving(parts, config={"plugins": {"server": {"requests_per_minute": 2}}}) as client:
        statuses = [(await client.get("/memories", params={"scope": f"{ANA}/x:{n}"})).status_code for n in range(3)]
        assert statuses == [200, 200, 429]
        assert (await client.get("/memories", headers=bearer(BEN))).status_code == 200


async def test_an_unknown_route_has_the_same_error_shape(client):
    assert (await client.get("/nothing")).json()["error"]["code"] == "not_found"
