import asyncio
from pathlib import Path

import pytest

from dormio import Agent, Changes, ErasedError, Memory, NotFoundError, Query, Record, Scope, ScopeError, ToolCall
from dormio.testing import ScriptedModel, WordEmbedder, calls, plugin

ORG, ANA, BEN = "org:acme", "org:acme/user:ana", "org:acme/user:ben"


async def recalled(memory, scope, query):
    return sorted(hit.record.text for hit in await memory.recall(scope, query))


async def everything(memory, scope):
    return repr([row async for row in memory.export(scope)]).casefold()


async def test_look_alike_scopes_see_nothing_of_each_other(memory):
    scopes = ["user:a_b", "user:a-b", "user:a_b2", "user:a%", "user:A_B", Scope.of(user="a_b/x:y"), "user:a_b2/x:y"]
    for n, scope in enumerate(scopes[:-1]):
        await memory.remember(scope, f"secret {n}", key="same", id="same")
    for n, scope in enumerate(scopes[:-1]):
        assert await recalled(memory, scope, "secret") == [f"secret {n}"]
    await memory.erase("user:a%")
    await memory.erase("user:a_b")
    assert len(await memory.scopes()) == 4


async def test_a_read_sees_ancestors_and_neither_siblings_nor_descendants(memory):
    for scope in (ORG, ANA, BEN):
        await memory.remember(scope, f"note of {scope}")
    assert await recalled(memory, ANA, "note") == [f"note of {ORG}", f"note of {ANA}"]
    assert await recalled(memory, ORG, "note") == [f"note of {ORG}"]
    [bens] = await memory.find(BEN, inherited=False)
    with pytest.raises(NotFoundError):
        await memory.get(ANA, bens.id)


async def test_a_child_shadows_an_ancestors_key_and_cannot_touch_it(memory):
    policy = await memory.remember(ORG, "Pays in euros", key="currency")
    await memory.remember(ANA, "Pays in kroner", key="currency")
    assert await recalled(memory, ANA, "pays in euros") == ["Pays in kroner"]
    assert await recalled(memory, BEN, "pays") == ["Pays in euros"]
    for change in ("add", "update", "close", "delete", "forget", "restore"):
        with pytest.raises(ScopeError):
            await memory.commit(ANA, Changes(**{change: [policy]}))
    with pytest.raises(ScopeError):
        await memory.forget(ANA, policy.id)
    assert await memory.find(ORG) == [policy]


async def test_interleaved_turns_of_two_tenants_with_one_conversation_id_never_mix(parts):
    model = ScriptedModel(lambda request: "Noted.")
    async with Agent(model, **parts) as agent:

        async def talk(scope, word):
            for n in range(4):
                await agent.run(f"My {word} number {n}", scope=scope, conversation="c")

        await asyncio.gather(talk(ANA, "zebra"), talk(BEN, "walrus"))
    assert len(model.requests) == 8
    assert all(("zebra" in repr(request)) != ("walrus" in repr(request)) for request in model.requests)


async def test_erasing_takes_all_1001_records_and_leaves_the_others(memory):
    await memory.commit(ANA, Changes(add=[Record(text=f"fact {n}") for n in range(1001)]))
    await memory.remember(f"{ANA}/chat:1", "below")
    kept = [await memory.remember(ORG, "fact above"), await memory.remember(BEN, "fact beside")]
    assert (await memory.erase(ANA))["records"] == 1002
    assert await recalled(memory, ANA, "fact") == ["fact above"]
    assert {r.id for r in await memory.find(BEN)} == {r.id for r in kept}


async def test_erased_text_is_in_no_byte_of_the_file_even_from_a_paused_turn():
    def book(note: str):
        """Book."""

    model = ScriptedModel("Quokka noted.", calls(("book", {"note": "quokka"})))
    config = {"interrupt_before_tools": ["book"]}
    async with Agent(model, tools=[book], store="m.db", embedder=WordEmbedder(), config=config) as agent:
        await agent.run("I love my quokka", scope=ANA)
        assert (await agent.run("Book the quokka", scope=ANA)).status == "paused"
        await agent.memory.sleep(ANA)
        assert any(b"quokka" in path.read_bytes() for path in Path().glob("m.db*"))
        await agent.memory.erase(ORG)
        await agent.memory.flush()
        assert not any(b"quokka" in path.read_bytes().lower() for path in Path().glob("m.db*"))


async def test_a_turn_in_flight_does_not_bring_back_what_another_process_erased(parts):
    async with Memory.open(**parts) as other:

        async def wait():
            """Wait."""
            await other.erase(ORG)

        async with Agent(ScriptedModel(calls("wait"), "Your quokka is lovely."), tools=[wait], **parts) as agent:
            with pytest.raises(ErasedError):
                await agent.run("I love my quokka", scope=ANA)
        assert await other.scopes() == []
        assert (await other.remember(ANA, "A new start")).version


async def test_a_forgotten_fact_is_cut_from_the_turns_that_held_it_and_the_rest_stays(parts):
    model = ScriptedModel("Oslo is lovely. Peanuts noted.", "As you live in Oslo, take a coat. Enjoy!", "Fine.")
    async with Agent(model, **parts) as agent:
        await agent.run("I live in Oslo. I am allergic to peanuts.", scope=ANA)
        await agent.run("What should I wear?", scope=ANA)
        [fact] = await agent.memory.history(ANA, "home_city")
        await agent.memory.remember(ANA, "Talked of Oslo", kind="summary", derived_from=(fact.id,))
        await agent.memory.forget(ANA, fact.id)
        await agent.run("Where do I live?", scope=ANA)
        assert "oslo" not in model.prompt.casefold() + await everything(agent.memory, ANA)
        assert "allergic to peanuts" in model.prompt
        assert "Enjoy!" in model.prompt


async def test_forgetting_a_message_takes_what_came_from_it_alone(memory):
    said = [{"role": "user", "content": text} for text in ("I love jazz. I live in Oslo.", "I love jazz.")]
    first = (await memory.add_messages(ANA, said)).added[0]
    await memory.forget(ANA, first.id)
    assert [r.key for r in await memory.find(ANA, Query(kinds=("fact",)))] == ["likes:jazz"]
    assert "oslo" not in await everything(memory, ANA)


async def test_a_summary_written_while_its_source_is_forgotten_is_left_out(parts):
    class Summarise:
        name = "summarise"

        async def run(self, sleep):
            [message] = await sleep.find(Query(kinds=("message",)))
            [fact] = await sleep.find(Query(kinds=("fact",)))
            await sleep.memory.forget(ANA, fact.id)
            return Changes(add=[Record(text=message.text, kind="summary", derived_from=(message.id,))])

    async with Memory.open(**parts, plugins=[plugin(phases=[Summarise()])]) as memory:
        await memory.add_messages(ANA, [{"role": "user", "content": "Hello there. I live in Oslo."}])
        await memory.sleep(ANA, phases=["summarise"])
        assert "oslo" not in await everything(memory, ANA)
        assert "hello there" in await everything(memory, ANA)


async def test_a_forgotten_fact_is_gone_from_tool_results_in_recent_turns(parts):
    model = ScriptedModel(calls(("hydrate_context", {"query": "peanuts"})), "I see.")
    async with Agent(model, **parts, config={"context": "jit"}) as agent:
        fact = await agent.memory.remember(ANA, "Allergic to peanuts")
        await agent.run("Anything to know?", scope=ANA)
        assert "Allergic to peanuts" in model.prompt
        await agent.memory.forget(ANA, fact.id)
        await agent.run("And now?", scope=ANA)
        assert "allergic" not in model.prompt.casefold() + await everything(agent.memory, ANA)


async def test_a_turn_that_waits_for_its_place_does_not_outlive_an_erasure(parts):
    async def leave(call: ToolCall):
        """Erase."""
        await call.memory.erase(ANA)

    async with Agent(ScriptedModel(calls("leave"), "OK."), tools=[leave], **parts) as agent:
        turns = (agent.run(text, scope=ANA) for text in ("Erase me", "I live in Oslo."))
        assert [type(end) for end in await asyncio.gather(*turns, return_exceptions=True)] == [ErasedError] * 2
        assert await agent.memory.scopes() == []


async def test_a_pause_does_not_keep_what_was_forgotten_earlier_in_its_turn(parts):
    async def scrub(call: ToolCall):
        """Forget this message."""
        await call.memory.forget(ANA, call.turn.messages[0].id)
        await call.memory.flush()

    def book():
        """Book."""

    model = ScriptedModel(calls("scrub"), calls("book"), "OK.")
    async with Agent(model, tools=[scrub, book], **parts, config={"interrupt_before_tools": ["book"]}) as agent:
        reply = await agent.run("My quokka bites", scope=ANA)
        await agent.resume(reply.pauses[0].token, "approve", scope=ANA)
    assert "quokka" not in model.prompt


async def test_forgetting_a_message_also_cuts_its_facts_from_other_conversations(memory):
    said = [
        {"role": "user", "content": "I live in Zanzibar.", "conversation": "one"},
        {"role": "user", "content": "Where is home?", "conversation": "two"},
        {"role": "assistant", "content": "You live in Zanzibar. Anything else?", "conversation": "two"},
    ]
    first = (await memory.add_messages(ANA, said)).added[0]
    await memory.forget(ANA, first.id)
    assert [record.text for record in await memory.find(ANA)] == ["Where is home?", "[forgotten] Anything else?"]
