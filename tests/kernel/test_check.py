import pytest

from dormio import ConfigError, InputError, Memory, Policy, events
from dormio.testing import plugin

ANA = "user:ana"
CLAIM = "I have refunded your order."
ASKED = [{"role": "user", "content": "Refund my order"}]
TOOLS = [{"name": "refund", "description": "Refund an order.", "input_schema": {"type": "object"}}]


@pytest.mark.parametrize("failed", [False, True])
async def test_a_reply_is_judged_by_messages_in_any_providers_shape(memory, failed):
    call = {"type": "tool_use", "id": "t", "name": "refund", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Finished", "is_error": failed}
    messages = [*ASKED, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    assert [finding.kind for finding in await memory.check(ANA, CLAIM, messages, tools=TOOLS)] == ["action"] * failed


async def test_the_briefing_bears_out_an_identifier(memory):
    await memory.remember(ANA, "Their ticket number is TK-99817")
    reply, briefing = "Your ticket number is TK-99817.", await memory.briefing(ANA, "What is my ticket number?")
    assert await memory.check(ANA, reply, ASKED, tools=TOOLS)
    assert not await memory.check(ANA, reply, ASKED, tools=TOOLS, briefing=briefing)


@pytest.mark.parametrize(("may", "action"), [("observe", "observed"), ("refuse", "refused"), ("revise", "revised")])
async def test_the_policy_asks_no_more_than_the_caller_can_do_and_observers_hear_it(parts, may, action):
    class Listener:
        name = "listener"

        async def observe(self, event):
            heard.append(event)

    heard, config = [], {"plugins": {"grounding": {"mode": "revise"}}}
    async with Memory.open(**parts, config=config, plugins=[plugin("ears", observers=[Listener()])]) as memory:
        findings = await memory.check(ANA, CLAIM, ASKED, tools=TOOLS, may=may)
    assert (findings.action, findings.refusal) == (action, Policy.refusal * (action == "refused"))
    assert [(e.scope, e.action) for e in heard if isinstance(e, events.Fabrication)] == [(ANA, action)]


async def test_a_wrong_argument_is_named(memory):
    with pytest.raises(InputError, match="may is one of"):
        await memory.check(ANA, CLAIM, ASKED, may="block")
    with pytest.raises(ConfigError, match='detector "groundng"'):
        await memory.check(ANA, CLAIM, ASKED, modes={"groundng": "refuse"})
    with pytest.raises(InputError, match="message 0"):
        await memory.check(ANA, CLAIM, ["Hello"])
