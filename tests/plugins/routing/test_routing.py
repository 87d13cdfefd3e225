import json

import pytest

from dormio import Agent, Domain, Middleware, tool
from dormio.events import Request
from dormio.testing import ScriptedModel, calls, plugin
from dormio.text import count_tokens
from dormio_routing import Routed

ANA = "org:acme/user:ana"
DESCRIPTIONS = {
    "add_contact": "Add a person to the address book.",
    "book_room": "Reserve a meeting room.",
    "convert_currency": "Convert money between currencies.",
    "draw_chart": "Draw a chart from numbers.",
    "find_recipe": "Find a cooking recipe.",
    "get_weather": "Get the weather forecast for a city.",
    "play_music": "Play a song.",
    "translate_text": "Translate into another language.",
    "water_plants": "Start the garden sprinklers.",
    "wipe_disk": "Erase a drive.",
    "zap_invoice": "Void an invoice.",
}


def toolbox(**options):
    return [tool(lambda: "done", name=n, description=d, **options.get(n, {})) for n, d in DESCRIPTIONS.items()]


def routed(model, parts, tools=None, plugins=(), config=None, **settings):
    config = {"plugins": {"routing": {"mode": "enforce", **settings}}, **(config or {})}
    return Agent(model, **parts, tools=tools or toolbox(), plugins=plugins, config=config)


def chosen(model, request=-1):
    return set(model.offered[request]) & set(DESCRIPTIONS)


async def test_triage_tells_later_steps_the_intent_and_knows_the_tools_verbs(parts):
    class Notes(Middleware, list):
        name = "notes"

        async def step(self, step, proceed):
            if step.name == "hydrate":
                self.append(step.turn.intent)
            return await proceed()

    model, notes = ScriptedModel(), Notes()
    async with Agent(model, **parts, tools=toolbox(), plugins=[plugin(middleware=[notes])]) as agent:
        for text in ("Zap number 7", "What is it?", "Hm"):
            await agent.run(text, scope=ANA)
    assert notes == ["action", "knowledge", "ambiguous"]
    assert len(model.requests) == 3
    assert chosen(model) == set(DESCRIPTIONS)


@pytest.mark.parametrize("embedder", [{}, {"embedder": "off"}])
async def test_three_to_five_relevant_tools_are_offered_with_those_always_included(parts, embedder):
    model, tools = ScriptedModel(), toolbox(play_music={"always": True})
    async with routed(model, parts | embedder, tools, always=["draw_chart"]) as agent:
        await agent.run("Will the forecast bring rain?", scope=ANA)
    assert {"get_weather", "play_music", "draw_chart"} <= chosen(model)
    assert 3 <= len(chosen(model) - {"play_music", "draw_chart"}) <= 5


async def test_observing_reports_the_choice_and_changes_nothing(parts):
    model = ScriptedModel()
    async with routed(model, parts, mode="observe") as agent:
        [event] = [event async for event in agent.stream("Void the invoice", scope=ANA) if isinstance(event, Routed)]
    assert "zap_invoice" in event.offered and event.left_out
    assert chosen(model) == set(DESCRIPTIONS) and "find_tools" not in model.offered[0]


async def test_keywords_come_from_the_tool_or_from_a_domain(parts):
    model, domain = ScriptedModel(), Domain(name="home", triggers={"water_plants": ["dry lawn", "浇水"]})
    async with routed(model, parts, toolbox(wipe_disk={"triggers": ["nuke"]}), [plugin(domains=[domain])]) as agent:
        for number, text in enumerate(["Nuking time: my lawn is dry", "请给花浇水", "Hello"]):
            await agent.run(text, scope=ANA, conversation=str(number))
    assert {"wipe_disk", "water_plants"} <= chosen(model, 0)
    assert "water_plants" in chosen(model, 1)
    assert not {"wipe_disk", "water_plants"} & chosen(model, 2)


@pytest.mark.parametrize("yes", ["Yes, go ahead", "Sí, adelante", "Ja, bitte", "好的", "はい、お願いします"])
async def test_a_confirmation_keeps_the_tools_of_its_request(parts, yes):
    model = ScriptedModel("Are you sure?")
    async with routed(model, parts, toolbox(wipe_disk={"triggers": ["nuke"]})) as agent:
        for text in ("Void the invoice and nuke it", yes, yes):
            await agent.run(text, scope=ANA)
            assert {"zap_invoice", "wipe_disk"} <= chosen(model)


@pytest.mark.parametrize(
    ("state", "used"),
    [({"status": "approved"}, True), ({"status": "draft"}, False), ({"status": "approved", "enabled": False}, False)],
)
async def test_only_an_approved_skill_brings_its_tools(parts, state, used):
    model, skill = ScriptedModel(), {"steps": ["wipe_disk", "zap_invoice"], "requests": ["offboard a leaver"], **state}
    async with routed(model, parts) as agent:
        await agent.memory.remember("org:acme", "Offboarding", layer="procedural", metadata=skill)
        await agent.run("Offboard Bob, who is a leaver", scope=ANA)
    assert ({"wipe_disk", "zap_invoice"} <= chosen(model)) == used


@pytest.mark.parametrize("query", ["water_plants", "start the sprinklers"])
async def test_the_model_can_ask_for_a_tool_and_keeps_it_through_a_pause(parts, query):
    model = ScriptedModel(calls(("find_tools", {"query": query})), calls("play_music"), "OK")
    async with routed(model, parts, config={"interrupt_before_tools": ["play_music"]}) as agent:
        [pause] = (await agent.run("Hello", scope=ANA)).pauses
        await agent.resume(pause.token, "approve", scope=ANA)
    assert ["water_plants" in offered for offered in model.offered] == [False, True, True]


async def test_asking_does_not_reveal_another_roles_tool(parts):
    model = ScriptedModel(calls(("find_tools", {"query": "wipe_disk"})), "OK")
    async with routed(model, parts, toolbox(wipe_disk={"roles": ["admin"]})) as agent:
        await agent.run("Erase the drive", scope=ANA)
    assert "wipe_disk" not in {*model.offered[0], *model.offered[1]}
    assert "wipe_disk" not in model.requests[-1][-1].text


async def test_the_manifest_keeps_within_its_budget(parts):
    class Sizes(list):
        name = "sizes"

        async def observe(self, event):
            if isinstance(event, Request):
                self.append(sum(count_tokens(json.dumps(spec)) for spec in event.tools))

    model, sizes = ScriptedModel(), Sizes()
    async with routed(model, parts, plugins=[plugin(observers=[sizes])], max_manifest_tokens=300) as agent:
        await agent.run("Void the invoice, play a song, draw a chart, find a recipe and book a room", scope=ANA)
    assert sizes[0] <= 300
    assert 1 <= len(chosen(model)) < 5


async def test_a_tenants_habits_bring_a_tool_that_no_word_suggests(parts):
    model = ScriptedModel(*[calls("wipe_disk"), "OK"] * 5, "OK")
    async with routed(model, parts) as agent:
        for number in range(5):
            await agent.run("The usual", scope=f"org:acme/user:{number}")
        await agent.memory.flush()
        await agent.run("The usual", scope=ANA)
        await agent.run("The usual", scope="org:globex/user:eve")
    assert ["wipe_disk" in chosen(model, request) for request in (0, -2, -1)] == [False, True, False]


async def test_a_result_brings_the_tool_whose_arguments_it_holds(parts):
    def yank(parcel_code: str) -> str:
        """Stop it."""
        return "done"

    find = tool(lambda: {"parcelCode": "X1"}, name="trace", description="Trace it.", always=True)
    model = ScriptedModel(calls("trace"), "OK")
    async with routed(model, parts | {"embedder": "off"}, [*toolbox(), find, yank]) as agent:
        await agent.run("Hello", scope=ANA)
    assert ["yank" in offered for offered in model.offered] == [False, True]


async def test_the_habits_that_a_tenant_shares_hold_no_words_of_its_users(parts):
    async with routed(ScriptedModel(calls("wipe_disk"), "OK"), parts) as agent:
        imported = [{"role": "user", "content": "Hi"}, {"role": "tool", "name": "zeppelin_log", "content": "ok"}]
        await agent.memory.add_messages(ANA, imported, conversation="default")
        await agent.run("Wipe the zeppelin files", scope=ANA)
        await agent.memory.flush()
        habits = str(await agent.memory.host("routing").state.scan(None))
    assert "wipe_disk" in habits and "zeppelin" not in habits
