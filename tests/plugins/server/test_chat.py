import asyncio
from collections import Counter

import openai
import pytest
from tests.service import ANA, NOON, ORG, SECRET, bearer, sent_events, serving

from dormio import Agent
from dormio.testing import ScriptedModel, calls
from dormio_server import mint

PAUSING = {"interrupt_before_tools": ["refund"]}


def refund(amount: int):
    """Refund."""
    return f"refunded {amount}"


async def test_a_chat_is_answered_listed_read_and_traced(parts):
    async with serving(parts, "Hello.") as client:
        for conversation in ("a/b", "other", "a/b"):
            reply = (
                await client.post("/chat", json={"message": f"Hi from {conversation}", "conversation": conversation})
            ).json()
        assert (reply["text"], reply["status"], reply["conversation"]) == ("Hello.", "done", "a/b")
        first = (await client.get("/chats", params={"limit": 1})).json()
        second = (await client.get("/chats", params={"limit": 1, "cursor": first["next"]})).json()
        assert [page["items"][0]["title"] for page in (first, second)] == ["Hi from a/b", "Hi from other"]
        assert second["next"] is None
        messages = (await client.get("/chats/a/b/messages")).json()["items"]
        assert [message["source"] for message in messages] == ["user", "assistant"] * 2
        assert (await client.get("/traces")).json()["items"][0]["run"] == reply["run"]


async def test_the_streams_give_text_alone_or_every_event(parts):
    async with serving(parts, "A reply that comes in several chunks.") as client:
        plain = sent_events(await client.post("/stream", json={"message": "Hi"}))
        typed = sent_events(await client.post("/stream/typed", json={"message": "I live in Oslo."}))
    assert {event["type"] for event in plain} == {"text", "done"}
    assert "".join(event["text"] for event in plain[:-1]) == plain[-1]["reply"]["text"]
    assert {event["type"] for event in typed} == {"recalled", "text", "usage", "remembered", "done"}


async def test_a_pause_is_listed_and_answered_once(parts):
    async with serving(parts, calls(("refund", {"amount": 5})), "OK.", tools=[refund], config=PAUSING) as client:
        [pause] = (await client.post("/chat", json={"message": "Refund me"})).json()["pauses"]
        assert (await client.get("/chats/default/pauses")).json()["items"] == [pause]
        edit = await client.post("/resume", json={"token": pause["token"], "answer": "edit", "args": {"amount": 500}})
        assert edit.json()["error"]["code"] == "pause"
        answer = {"token": pause["token"], "answer": "approve"}
        streamed = sent_events(await client.post("/resume/typed", json=answer))
        assert [event["result"] for event in streamed if event["type"] == "tool_end"] == ["refunded 5"]
        assert (await client.post("/resume/typed", json=answer)).status_code == 409


async def test_a_failure_is_a_status_before_the_stream_and_an_event_within_it(parts):
    script = RuntimeError("sk-secret"), calls(("refund", {"amount": 5})), RuntimeError("sk-secret")
    async with serving(parts, *script, tools=[refund]) as client:
        before, within = [await client.post("/stream", json={"message": "Hi"}) for _ in range(2)]
    assert (before.status_code, within.status_code) == (502, 200)
    assert before.json()["error"] == sent_events(within)[-1]["error"]
    assert "sk-secret" not in before.text


async def test_past_its_budget_a_tenant_gets_429_until_an_owner_lifts_it(parts):
    owner = bearer(ORG, role="owner")
    async with serving(parts, clock=lambda: NOON) as client:
        await client.post("/chat", json={"message": "Hi"})
        used = (await client.get("/billing/usage")).json()["today"]
        assert (used["calls"], used["cost"]) == (1, None)
        await client.post(
            "/admin/tenants/acme/budget", json={"daily_tokens": used["input_tokens"] * 3 // 2}, headers=owner
        )
        assert (await client.get("/billing/limits")).json()["inherited"][ORG]["daily_tokens"]
        for path in ("/chat", "/stream"):
            response = await client.post(path, json={"message": "Hi", "conversation": path})
            assert (response.status_code, response.json()["error"]["code"]) == (429, "budget")
            assert response.headers["Retry-After"] == str(12 * 3600)
        await client.post("/admin/tenants/acme/budget/reset", headers=owner)
        assert (await client.post("/chat", json={"message": "Hi", "conversation": "new"})).status_code == 200


async def test_reading_with_the_model_is_held_to_a_size_and_to_the_budget(parts):
    def reading(count, text):
        return {"messages": [{"role": "user", "content": f"{n} {text}"} for n in range(count)], "with_model": True}

    async with serving(parts, calls(("Memories", {"memories": []})), clock=lambda: NOON) as client:
        refused = await client.post("/memory/messages", json=reading(101, "ferries"))
        assert (refused.status_code, await client.agent.memory.find(ANA)) == (422, [])
        assert "at most 100 messages" in refused.json()["error"]["message"]
        assert (await client.post("/memory/messages", json=reading(100, "ferries"))).status_code == 200
        assert (await client.get("/billing/usage")).json()["today"]["calls"] == 4
        await client.post("/admin/tenants/acme/budget", json={"daily_tokens": 10}, headers=bearer(ORG, role="owner"))
        spent = await client.post("/memory/messages", json=reading(1, "buses"))
        assert (spent.status_code, spent.json()["error"]["code"], len(client.model.requests)) == (429, "budget", 4)


async def test_with_no_model_the_chat_says_so_and_still_remembers(parts):
    async with serving(parts, model=None) as client:
        await client.post("/chat", json={"message": "My boat is called Petrel."})
        reply = (await client.post("/chat", json={"message": "What is my boat called?"})).json()
    assert reply["stopped"] == "no_model"
    assert "No chat model" in reply["text"]
    assert "Petrel" in reply["text"]


async def test_with_no_model_the_chat_answers_from_what_stands_and_says_what_it_knows(parts):
    async with serving(parts, model=None) as client:
        said = ["I live in Oslo.", "I am allergic to peanuts.", "Where do I live?", "What do you know about me?"]
        answers = [(await client.post("/chat", json={"message": text})).json()["text"] for text in said]
    shown = [("Oslo" in answer, "peanuts" in answer) for answer in answers]
    assert shown == [(False, False), (False, False), (True, False), (True, True)]


class Stalling(ScriptedModel):
    async def _astream(self, *args, **options):
        async for chunk in super()._astream(*args, **options):
            yield chunk
            if chunk.text == "Stall":
                await asyncio.Event().wait()


async def test_a_client_that_leaves_mid_stream_leaks_no_task_or_connection(parts):
    async def settled():
        await client.agent.memory.flush()
        # By name, because the plugins' timers replace their own tasks as they tick.
        names = (task.get_coro().__qualname__ for task in asyncio.all_tasks())
        return Counter(name for name in names if name != "_shutdown_watcher")

    async with serving(parts, model=Stalling("Warm", *["Stall"] * 12, "Back.")) as client:
        client.headers["Connection"] = "close"
        await client.post("/stream", json={"message": "Hi"})
        before = await settled()
        completion = (
            f"{client.url}/v1/chat/completions",
            {"messages": [{"role": "user", "content": "Hi"}], "stream": True},
        )
        for path, body in [("/stream/typed", {"message": "Hi"}), completion] * 6:
            async with client.stream("POST", path, json=body) as response:
                await anext(response.aiter_lines())
        for _ in range(600):
            if not (left := [*(await settled() - before), *client.server.server_state.connections]):
                break
            await asyncio.sleep(0.05)
        assert left == []
        assert (await client.post("/chat", json={"message": "Again"})).json()["text"] == "Back."


async def test_shutdown_finishes_the_turn_under_way(parts):
    async def slow():
        """Take a while."""
        client.server.should_exit = True
        while client.server.servers[0].is_serving():
            await asyncio.sleep(0.01)

    async with serving(parts, calls("slow"), "Finished.", tools=[slow]) as client:
        assert sent_events(await client.post("/stream/typed", json={"message": "Go"}))[-1]["type"] == "done"
    async with Agent(**parts) as agent:
        assert (await agent.memory.find(ANA))[-1].text == "Finished."


async def test_a_named_agent_is_registered_called_and_removed(parts):
    schema = {"type": "object", "required": ["n"]}
    async with serving(parts, '{"n": 2}') as client:
        await client.post("/agents", json={"name": "double", "input_schema": schema, "output_schema": schema})
        assert [agent["name"] for agent in (await client.get("/agents")).json()["items"]] == ["double"]
        assert (await client.post("/agents/double/call", json={"input": {}})).status_code == 422
        assert (await client.post("/agents/double/call", json={"input": {"n": 1}})).json()["output"] == {"n": 2}
        await client.delete("/agents/double")
        assert (await client.get("/agents/double")).status_code == 404


def openai_client(client, token=None):
    return openai.AsyncOpenAI(base_url=f"{client.url}/v1", api_key=token or mint(SECRET, ANA), max_retries=0)


async def test_an_openai_client_gets_memory_by_changing_its_base_url(parts):
    async with serving(parts, "Noted.", "It is called Petrel, of course.") as client, openai_client(client) as api:
        [model] = (await api.models.list()).data
        first = await api.chat.completions.create(
            model=model.id, messages=[{"role": "user", "content": "My boat is called Petrel."}]
        )
        assert (first.choices[0].message.content, first.choices[0].finish_reason) == ("Noted.", "stop")
        messages = [
            {"role": "system", "content": "Speak like a sailor."},
            {"role": "user", "content": "Ahoy"},
            {"role": "assistant", "content": "Ahoy there"},
            {"role": "user", "content": [{"type": "text", "text": "What is my boat called?"}]},
        ]
        options = {"stream": True, "stream_options": {"include_usage": True}, "temperature": 0}
        chunks = [chunk async for chunk in await api.chat.completions.create(model="any", messages=messages, **options)]
        assert "".join(c.choices[0].delta.content or "" for c in chunks[:-1]) == "It is called Petrel, of course."
        assert chunks[-1].usage.total_tokens > 0
        assert all(text in client.model.prompt for text in ("like a sailor", "Ahoy there", "Petrel"))
        with pytest.raises(openai.AuthenticationError):
            await openai_client(client, "wrong").models.list()


async def test_an_openai_clients_own_tools_are_called_back(parts):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    script = calls(("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})), "Rain, then sun."
    async with serving(parts, *script) as client, openai_client(client) as api:
        messages = [{"role": "user", "content": "Weather?"}]
        asked = (await api.chat.completions.create(model="dormio", messages=messages, tools=tools)).choices[0].message
        messages += [
            asked,
            *({"role": "tool", "tool_call_id": c.id, "content": c.function.arguments} for c in asked.tool_calls),
        ]
        answer = await api.chat.completions.create(model="dormio", messages=messages, tools=tools)
        assert answer.choices[0].message.content == "Rain, then sun."
        assert [m.text for m in client.model.requests[-1][-2:]] == ['{"city": "Oslo"}', '{"city": "Rome"}']
