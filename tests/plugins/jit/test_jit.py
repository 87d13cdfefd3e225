from dormio import Agent
from dormio.testing import ScriptedModel, calls
from dormio.text import count_tokens

ANA = "user:ana"
BLOCK = '<MEMORY_EXTRACT>{"ops":[{"action":"upsert_node","id":"hobby","properties":{"text":"Keeps bees"}}]}'


async def test_the_prompt_is_small_and_it_still_remembers(parts):
    model = ScriptedModel(f"Nice. {BLOCK}", "Yes.")
    async with Agent(model, config={"context": "jit"}, **parts) as agent:
        await agent.run("Bees are what we keep here.", scope=ANA)
        await agent.run("Any bees?", scope=ANA, conversation="later")
    assert count_tokens(model.requests[0][0].text) <= 230
    assert "MEMORY_EXTRACT" in model.requests[0][0].text
    assert "Keeps bees" in model.requests[1][-1].text


async def test_with_no_preview_memory_comes_only_through_the_tool_and_only_from_this_scope(parts):
    model = ScriptedModel(calls(("hydrate_context", {"query": "bees"})), "On the roof.")
    async with Agent(model, config={"context": "jit", "plugins": {"jit": {"preview_tokens": 0}}}, **parts) as agent:
        await agent.memory.remember(ANA, "Keeps bees on the roof")
        await agent.memory.remember("user:bo", "Keeps bees in the cellar")
        await agent.run("Where are the bees?", scope=ANA)
    assert ["roof" in request[-1].text for request in model.requests] == [False, True]
    assert "cellar" not in model.prompt
