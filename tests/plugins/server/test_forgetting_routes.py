from tests.service import ANA, BEN, serving


async def test_a_topic_is_previewed_and_only_confirmed_ids_of_the_callers_own_go(parts):
    async with serving(parts) as client:
        memory, topic = client.agent.memory, {"topic": "my divorce"}
        own, _ = [await memory.remember(scope, "Divorce hearing is in May") for scope in (ANA, BEN)]
        others = await memory.remember(BEN, "Divorce is final")
        preview = (await client.post("/memories/forget/preview", json=topic)).json()
        assert ([record["id"] for record in preview["sure"]], preview["forgotten"]) == ([own.id], [])
        newer = await memory.remember(ANA, "Pays a divorce lawyer")
        assert (await client.post("/memories/forget/confirm", json=topic)).status_code == 422
        assert (await client.post("/memories/forget/confirm", json=topic | {"ids": []})).json()["forgotten"] == []
        done = await client.post("/memories/forget/confirm", json=topic | {"ids": [own.id, others.id]})
        assert done.json()["forgotten"] == [own.id]
        assert (await memory.find(ANA), len(await memory.find(BEN))) == ([newer], 2)
