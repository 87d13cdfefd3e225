import json

import pytest

from dormio import Agent, InputError, NotFoundError
from dormio.events import Text, Usage
from dormio.testing import ScriptedModel, calls, plugin
from dormio_agents import Agents, OutputError

ACME, ANA = "org:acme", "org:acme/user:ana"
TICKET = {"type": "object", "properties": {"subject": {"type": "string"}}, "required": ["subject"]}
GRADE = {"type": "object", "properties": {"urgency": {"enum": ["low", "high"]}}, "required": ["urgency"]}


def refund() -> str:
    return "refunded"


def look_up() -> str:
    return "found"


async def test_an_agent_outlasts_a_restart_with_its_prompt_and_tools(parts):
    model, options = ScriptedModel("Hello."), {"tools": [refund, look_up], "config": {"instructions": "Be general."}}
    async with Agent(model, **parts, **options) as agent:
        await Agents(agent).register(ACME, "clerk", description="Looks up.", prompt="Be a clerk.", tools=["look_up"])
    async with Agent(model, **parts, **options) as agent:
        assert [each.description for each in await Agents(agent).list(ANA)] == ["Looks up."]
        assert (await Agents(agent).call(ANA, "clerk", "Hi")).output == "Hello."
    assert "Be a clerk." in model.prompt and "Be general." not in model.prompt
    assert model.offered == [["look_up"]]


async def test_a_tool_that_was_not_chosen_does_not_run(parts):
    model = ScriptedModel(calls("refund"), "Sorry.")
    async with Agent(model, **parts, tools=[refund]) as agent:
        await Agents(agent).register(ACME, "clerk", tools=[])
        await Agents(agent).call(ANA, "clerk", "Refund me")
    assert "no such tool" in model.requests[-1][-1].text


async def test_agents_belong_to_their_tenant_and_go_with_it(parts):
    async with Agent(ScriptedModel(), **parts) as agent:
        agents = Agents(agent)
        await agents.register(ACME, "clerk", prompt="shared")
        assert await agents.list("org:globex") == []
        with pytest.raises(NotFoundError):
            await agents.call("org:globex", "clerk", "Hi")
        with pytest.raises(NotFoundError):
            await agents.remove(ANA, "clerk")
        await agents.register(ANA, "clerk", prompt="own")
        assert [each.prompt for each in await agents.list(ANA)] == ["own"]
        await agents.remove(ANA, "clerk")
        assert (await agents.get(ANA, "clerk")).prompt == "shared"
        await agent.memory.erase(ACME)
        assert await agents.list(ANA) == []


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("two words", {}, "name"),
        ("clerk", {"promt": "x"}, "promt"),
        ("clerk", {"tools": ["refnud"]}, "refnud"),
        ("clerk", {"input_schema": {"type": "thing"}}, "not a JSON Schema"),
        ("clerk", {"input_schema": {"pattern": "("}}, "must be a regular expression"),
        ("clerk", {"output_schema": {"$ref": "other.json"}}, "same schema"),
        ("clerk", {"output_schema": {"$ref": "#/$defs/missing"}}, "same schema"),
        ("clerk", {"output_schema": json.loads('{"items":' * 40 + "{}" + "}" * 40)}, "nested"),
    ],
)
async def test_a_bad_definition_is_refused_with_its_cause(parts, name, fields, cause):
    async with Agent(ScriptedModel(), **parts, tools=[refund]) as agent:
        with pytest.raises(InputError, match=cause):
            await Agents(agent).register(ACME, name, **fields)
        assert await Agents(agent).list(ACME) == []


@pytest.mark.parametrize("bad", [{}, {"subject": 7}, "text", {"subject": object()}])
async def test_bad_input_is_refused_before_any_model_call(parts, bad):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        await Agents(agent).register(ACME, "grader", input_schema=TICKET)
        with pytest.raises(InputError):
            await Agents(agent).call(ANA, "grader", bad)
    assert not model.requests


@pytest.mark.parametrize("answer", ['{"urgency": "high"}', 'Here:\n```json\n{"urgency": "high"}\n```'])
async def test_output_comes_back_as_a_value(parts, answer):
    model = ScriptedModel(answer)
    async with Agent(model, **parts) as agent:
        await Agents(agent).register(ACME, "grader", input_schema=TICKET, output_schema=GRADE)
        assert (await Agents(agent).call(ANA, "grader", {"subject": "Fire"})).output == {"urgency": "high"}
    assert len(model.requests) == 1
    assert "Fire" in model.prompt and '"urgency"' in model.prompt


async def test_bad_output_is_retried_once_unseen_and_paid_for(parts):
    class Log(list):
        name = "log"

        async def observe(self, event):
            self.append(event)

    model, log = ScriptedModel('{"urgency": "dire"}', '{"urgency": "high"}'), Log()
    async with Agent(model, **parts, plugins=[plugin(observers=[log])]) as agent:
        await Agents(agent).register(ACME, "grader", output_schema=GRADE)
        assert (await Agents(agent).call(ANA, "grader", "Fire")).output == {"urgency": "high"}
    assert "$.urgency" in model.requests[1][-1].text
    assert "".join(event.text for event in log if isinstance(event, Text)) == '{"urgency": "high"}'
    assert sum(isinstance(event, Usage) for event in log) == 2


@pytest.mark.parametrize("answer", ["It is urgent.", "", '{"urgency": NaN}'])
async def test_output_that_is_bad_twice_is_an_error(parts, answer):
    model = ScriptedModel(answer)
    async with Agent(model, **parts) as agent:
        await Agents(agent).register(ACME, "grader", output_schema=GRADE)
        with pytest.raises(OutputError):
            await Agents(agent).call(ANA, "grader", "Fire")
    assert len(model.requests) == 2


async def test_the_schema_still_holds_after_a_pause(parts):
    model = ScriptedModel(calls("refund"), "Prose.", '{"urgency": "low"}')
    async with Agent(model, **parts, tools=[refund], config={"interrupt_before_tools": ["refund"]}) as agent:
        await Agents(agent).register(ACME, "grader", output_schema=GRADE)
        result = await Agents(agent).call(ANA, "grader", "Refund me")
        assert result.output is None
        assert (await agent.resume(result.reply.pauses[0].token, "approve", scope=ANA)).text == '{"urgency": "low"}'


async def test_agents_in_one_scope_share_its_memory(parts):
    model = ScriptedModel()
    async with Agent(model, **parts) as agent:
        agents = Agents(agent)
        for name in ("sales", "travel"):
            await agents.register(ACME, name)
        await agents.call(ANA, "sales", "I live in Tromsø.")
        await agents.call(ANA, "travel", "Where do I live?")
        assert "Tromsø" in model.prompt
        await agents.call("org:acme/user:bob", "travel", "Where do I live?")
        assert "Tromsø" not in model.prompt


DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {"type": "null"}}


@pytest.mark.parametrize(
    ("schema", "input", "cause"),
    [
        ({"pattern": "^(a+)+$"}, "a" * 100 + "!", "breaks the rule: pattern"),
        ({"$defs": DOUBLING, "$ref": "#/$defs/d0"}, "a", "takes more than 1 second"),
        ({"uniqueItems": True}, [{"n": n % 50_000} for n in range(50_001)], "uniqueItems"),
        ({"pattern": r"(a)\1"}, "aa", "without look-around"),
        ({"patternProperties": {"^(a+)+$": {}}}, {}, "not supported"),
    ],
    ids=["pattern", "anyOf", "uniqueItems", "back-reference", "patternProperties"],
)
async def test_no_schema_can_stall_the_other_tenants(schema, input, cause):
    async with Agent(ScriptedModel(), embedder="off") as agent:
        with pytest.raises(InputError, match=cause):
            await Agents(agent).register(ACME, "slow", input_schema=schema)
            await Agents(agent).call(ACME, "slow", input)


async def test_an_answer_that_the_fabrication_check_withholds_is_not_blamed_on_the_input(parts):
    model = ScriptedModel(json.dumps({"urgency": "low", "note": "Done. I have refunded your order ORD-58213."}))
    config = {"plugins": {"grounding": {"mode": "refuse"}}}
    async with Agent(model, **parts, tools=[refund], config=config) as agent:
        await Agents(agent).register(ACME, "clerk", output_schema=GRADE)
        with pytest.raises(OutputError, match="refused"):
            await Agents(agent).call(ANA, "clerk", "Refund me")
