import asyncio
import dataclasses
import json
import subprocess
import sys
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from dormio import Agent, Contribution, Domain, InputError, Memory, Monitor, PluginError, Preference
from dormio.events import Remembered
from dormio.testing import ScriptedModel, plugin
from dormio_domains import Domains, ThresholdCrossed

ANA, BOB = "org:acme/user:ana", "org:acme/user:bob"


class Customer(BaseModel, frozen=True):
    plan: Literal["free", "pro"]
    seats: int = Field(gt=0, description="Paid seats")
    email: str | None = Field(default=None, alias="eMail")

    @field_validator("email")
    @classmethod
    def _has_an_at(cls, value):
        assert "@" in value
        return value


SHOP = {
    "profile": Customer,
    "required_labels": ["ACCOUNT"],
    "onboarding": {"plan": "Which plan?", "seats": "How many seats?", "ACCOUNT": "Your account number?"},
}


def shop(**fields):
    return {"plugins": [plugin(domains=[Domain(name="shop", **fields)])]}


def filing(key, value, **more):
    op = {"action": "upsert_node", "id": key, "properties": {"text": f"The {key} is {value}", "value": value, **more}}
    return f"Thanks.<MEMORY_EXTRACT>{json.dumps({'ops': [op]})}</MEMORY_EXTRACT>"


class Log(list):
    name = "log"

    async def observe(self, event):
        if isinstance(event, ThresholdCrossed):
            self.append(event)


def test_a_domain_is_frozen():
    labels = ["ACCOUNT"]
    domain = Domain(name="shop", required_labels=labels)
    labels.clear()
    assert domain.required_labels == ("ACCOUNT",)
    with pytest.raises(dataclasses.FrozenInstanceError):
        domain.guard = None


@pytest.mark.parametrize(
    "fields",
    [{"required_labels": "ACCOUNT"}, {"profile": dict}, {"preferences": ["Be kind"]}, {"triggers": {"pay": "bill"}}],
)
def test_a_malformed_domain_is_refused_by_field(fields):
    with pytest.raises(PluginError, match=next(iter(fields))):
        Domain(name="shop", **fields)


@pytest.mark.parametrize(("context", "kept"), [("stratified", 2000), ("jit", 400)])
async def test_a_long_description_is_cut_with_one_warning(parts, caplog, context, kept):
    model = ScriptedModel()
    async with Agent(model, **parts, **shop(description="§" * 2500), config={"context": context}) as agent:
        await agent.run("Hi", scope=ANA)
        await agent.run("Hi", scope=BOB)
    assert model.prompt.count("§") == kept
    assert caplog.text.count("is cut") == 1


async def test_a_tenant_can_raise_the_cap(parts, caplog):
    model, config = ScriptedModel(), {"tenants": {ANA: {"plugins": {"domains": {"max_description_chars": 3000}}}}}
    async with Agent(model, **parts, **shop(description="§" * 2500), config=config) as agent:
        await agent.run("Hi", scope=ANA)
    assert model.prompt.count("§") == 2500
    assert "is cut" not in caplog.text


@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_contributions_are_ordered_and_volatile_ones_leave_the_prefix_alone(parts, context):
    async def stock(scope, query):
        return f"stock for {query}"

    contributions = [
        Contribution(lambda scope, query: "second", "cached", order=2),
        Contribution(lambda scope, query: f"first of {scope}", "cached", order=1, header="Account"),
        Contribution(stock),
        Contribution(lambda scope, query: None, header="Empty"),
        Contribution(lambda scope, query: 1 / 0, header="Broken"),
    ]
    model = ScriptedModel()
    async with Agent(model, **parts, **shop(contributions=contributions), config={"context": context}) as agent:
        await agent.run("hats", scope=ANA)
        await agent.run("boots", scope=ANA)
    before, after = model.requests
    assert before[0].text == after[0].text
    assert "second" in after[0].text.partition(f"## Account\nfirst of {ANA}")[2]
    assert "stock for boots" in after[-1].text
    assert not any(word in model.prompt for word in ("stock for hats", "Empty", "Broken"))


async def test_hard_rules_come_before_guidance(parts):
    model, preferences = ScriptedModel(), [Preference("Be brief", 6), Preference("Never swear", 10)]
    async with Agent(model, **parts, **shop(preferences=preferences)) as agent:
        await agent.run("Hi", scope=ANA)
    assert "never break:\n- Never swear\n\nGuidance" in model.prompt
    assert "\n- Be brief" in model.prompt.partition("Guidance")[2]


async def test_onboarding_asks_only_what_is_missing_and_then_stops(parts):
    model = ScriptedModel(filing("plan", "pro"), filing("seats", 40), filing("account", "A7", label="ACCOUNT"), "Hi.")
    async with Agent(model, **parts, **shop(**SHOP)) as agent:
        asked = []
        for text in ("The plan is pro", "40 seats", "The account is A7", "Hello"):
            await agent.run(text, scope=ANA)
            asked.append([item for item, question in SHOP["onboarding"].items() if question in model.prompt])
        assert asked == [["plan", "seats", "ACCOUNT"], ["seats", "ACCOUNT"], ["ACCOUNT"], []]
        assert "Onboarding" not in model.prompt
        assert "seats: 40" in model.prompt and "Paid seats" in model.prompt
        assert await Domains(agent.memory).profile(ANA, "shop") == Customer(plan="pro", seats=40)
        assert (await Domains(agent.memory).status(ANA))["shop"].complete
        other = (await Domains(agent.memory).status(BOB))["shop"]
        assert (other.missing_fields, other.missing_labels) == (("plan", "seats"), ("ACCOUNT",))
        assert await Domains(agent.memory).profile(BOB, "shop") is None


@pytest.mark.parametrize(("key", "good", "bad"), [("seats", 4, -3), ("plan", "pro", "gold"), ("email", "a@b", "nope")])
async def test_an_invalid_value_is_refused_and_the_earlier_one_stands(parts, key, good, bad):
    async with Agent(ScriptedModel(filing(key, bad)), **parts, **shop(**SHOP)) as agent:
        await Domains(agent.memory).update_profile(ANA, "shop", **{key: good})
        events = [event async for event in agent.stream(f"The {key} is {bad}", scope=ANA)]
        assert (await Domains(agent.memory).status(ANA))["shop"].profile == {key: good}
    [refusal] = [reason for event in events if isinstance(event, Remembered) for reason in event.refused]
    assert key in refusal and str(bad) not in refusal


async def test_code_sets_all_of_the_fields_or_none(parts):
    async with Memory.open(**parts, **shop(**SHOP)) as memory:
        for bad in ({"seats": 0}, {"colour": "red"}):
            with pytest.raises(InputError, match=next(iter(bad))):
                await Domains(memory).update_profile(ANA, "shop", plan="pro", **bad)
        assert await memory.find(ANA) == []


async def test_a_user_inherits_the_organisations_fields_but_not_another_persons(parts):
    async with Memory.open(**parts, **shop(**SHOP)) as memory:
        await Domains(memory).update_profile("org:acme", "shop", plan="pro", seats=9)
        await Domains(memory).update_profile(ANA, "shop", seats=1)
        await memory.remember(ANA, "bob@acme.example", key="email", subject="Bob")
        assert (await Domains(memory).status(ANA))["shop"].profile == {"plan": "pro", "seats": 1}


async def test_a_monitor_raises_one_event_for_each_crossing_whichever_replica_sees_it(parts):
    levels = {"org:acme": 5, "org:globex": 50}
    options = shop(monitors=[Monitor("stock", levels.get, threshold=10, direction="below")])
    async with Memory.open(**parts, **options) as one, Memory.open(**parts, **options) as two:
        await one.remember(ANA, "Sells hats")
        await one.remember("org:globex", "Sells boots")
        [event] = await Domains(one).check_monitors()
        assert (event.scope, event.domain, event.monitor, event.value) == ("org:acme", "shop", "stock", 5)
        assert await Domains(two).check_monitors() == []
        levels["org:acme"] = 10
        assert await Domains(two).check_monitors() == []
        levels["org:acme"] = 9
        assert len(await Domains(two).check_monitors()) == 1


async def test_a_monitor_runs_on_its_interval_and_outlives_a_failing_metric(parts):
    readings, log = iter([RuntimeError(), "text", 10**400, 1, 99]), Log()

    async def metric(scope):
        if isinstance(reading := next(readings, 99), Exception):
            raise reading
        return reading

    domain = Domain(name="shop", monitors=[Monitor("queue", metric, threshold=10, interval=0.01, scopes=[ANA])])
    async with Memory.open(**parts, plugins=[plugin(domains=[domain], observers=[log])]), asyncio.timeout(20):
        while not log:
            await asyncio.sleep(0.02)
    assert [(event.scope, event.value) for event in log] == [(ANA, 99)]


async def test_a_process_where_nobody_listens_leaves_a_crossing_to_others(parts):
    monitor = Monitor("queue", lambda scope: 99, threshold=10, interval=0.01, scopes=[ANA])
    async with Memory.open(**parts, **shop(monitors=[monitor])) as memory:
        await asyncio.sleep(0.3)
        assert len(await Domains(memory).check_monitors()) == 1


def test_the_command_says_when_no_domain_wants_anything():
    shown = subprocess.run([sys.executable, "-m", "dormio", "domains", "--json"], capture_output=True, check=True)
    assert json.loads(shown.stdout) == []
