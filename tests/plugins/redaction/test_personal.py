import pytest

from dormio import Agent, Memory, PluginError, Query
from dormio.testing import ScriptedModel

ANA = "user:ana"
KINDS = ["email", "phone", "iban", "national_id"]


def config(**settings):
    return {"plugins": {"redaction": {"personal": KINDS, "regions": ["US", "ES", "NL"], **settings}}}


@pytest.fixture(scope="module")
def redacted():
    async def through(text):
        async with Memory.open(":memory:", embedder="off", config=config()) as memory:
            return (await memory.remember(ANA, text, kind="note")).text

    return through


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Write to ana.o'neil+x@mail.example.co.uk.", "Write to [redacted email]."),
        ("Ring (212) 555-0142 or +44 20 7946 0958.", "Ring [redacted phone] or [redacted phone]."),
        ("Pay DE89 3704 0044 0532 0130 00 by May", "Pay [redacted IBAN] by May"),
        ("iban gb82west12345698765432, thanks", "iban [redacted IBAN], thanks"),
        ("Mine is 536-90-4399 I think", "Mine is [redacted national id] I think"),
        ("DNI 54362315K, BSN 111222333", "DNI [redacted national id], BSN [redacted national id]"),
        ("postgresql://app:s3cr!t-pw@db.example.com/x", "postgresql://app:[redacted password]@db.example.com/x"),
    ],
)
async def test_personal_data_is_replaced(redacted, text, left):
    assert await redacted(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "Order 111222333 of 2026-03-14 cost $1,234,567.89",
        "DE89 3704 0044 0532 0130 01 has a wrong check digit",
        "Version 1.2.3, flight BA2490 at 10:45, @ana",
        "Between 2019-2024 we sold 12345.6789 tonnes",
    ],
)
async def test_other_numbers_stay(redacted, text):
    assert await redacted(text) == text


async def test_it_is_off_by_default_and_then_holds_at_all_three_gates(parts):
    async with Memory.open(**parts) as memory:
        old = await memory.remember(ANA, "Email is ana@example.com", metadata={"value": "ana@example.com"})
        assert old.text == "Email is ana@example.com"
    async with Agent(model := ScriptedModel("OK"), **parts, config=config()) as agent:
        assert (await agent.memory.get(ANA, old.id)).metadata["value"] == "[redacted email]"
        await agent.run("Call me on +1 212 555 0142", scope=ANA)
        assert "phone numbers" in model.prompt
        stored = repr(await agent.memory.host("redaction").store.find([ANA], Query()))
        assert "0142" not in stored
        assert "ana@" not in repr([row async for row in agent.memory.export(ANA)])


async def test_a_tenant_has_its_own_choice(parts):
    tenants = {"org:bank": {"plugins": {"redaction": {"personal": ["email"]}}}}
    async with Memory.open(**parts, config={"tenants": tenants}) as memory:
        assert (await memory.remember("org:bank/user:a", "a@example.com")).text == "[redacted email]"
        assert (await memory.remember("org:shop/user:a", "a@example.com")).text == "a@example.com"


@pytest.mark.parametrize(
    ("settings", "cause"), [({"regions": ["UK"]}, "no region"), ({"regions": []}, "no national id")]
)
def test_a_setting_that_would_find_nothing_is_refused(settings, cause):
    with pytest.raises(PluginError, match=cause):
        Memory.open(config=config(**settings))
