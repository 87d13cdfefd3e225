import pytest

import dormio_grounding
from dormio import Agent, Changes, Domain, Policy, Query, Record, events, tool
from dormio.testing import ScriptedModel, assert_admitted, calls, plugin

ANA, ASK = "user:ana", "Cancel booking AB12CD."
CLAIM = "Your booking AB12CD has been cancelled."
CANCEL = calls(("cancel_booking", {"booking_id": "AB12CD"}))


def cancel_booking(booking_id: str) -> str:
    """Cancel a booking."""
    return "cancelled; reference RF77120"


def agent_in(mode, model, parts, *, config=None, settings=None, **options):
    config = {"plugins": {"grounding": {"mode": mode, **(settings or {})}}, **(config or {})}
    return Agent(model, config=config, **{"tools": [cancel_booking], **options}, **parts)


async def turn(agent, text=ASK, scope=ANA, conversation="c1"):
    """What was streamed, the fabrication events, and the reply."""
    seen = [event async for event in agent.stream(text, scope=scope, conversation=conversation)]
    streamed = "".join(event.text for event in seen if isinstance(event, events.Text))
    return streamed, [event for event in seen if isinstance(event, events.Fabrication)], seen[-1].reply


def test_the_plugin_is_admitted():
    assert_admitted(dormio_grounding)


async def test_by_default_a_false_claim_goes_out_and_is_reported(parts):
    long_claim = CLAIM + " Thank you." * 40
    async with Agent(ScriptedModel(long_claim), tools=[cancel_booking], **parts) as agent:
        streamed, [event], reply = await turn(agent)
    assert streamed == reply.text == long_claim
    assert (event.action, event.threshold, event.confidence, event.run) == ("observed", 0.8, 0.9, reply.run)
    assert (event.draft, event.replacement) == (long_claim[:240], None)
    assert [long_claim[slice(*finding.span)] for finding in reply.findings] == [CLAIM[:-1]]


async def test_off_checks_nothing(parts):
    async with agent_in("off", ScriptedModel(CLAIM), parts) as agent:
        streamed, found, _ = await turn(agent)
    assert (streamed, found) == (CLAIM, [])


@pytest.mark.parametrize("mode", ["observe", "revise", "refuse"])
async def test_a_true_claim_passes_untouched(mode, parts):
    async with agent_in(mode, ScriptedModel(CANCEL, CLAIM), parts) as agent:
        streamed, found, _ = await turn(agent)
    assert (streamed, found) == (CLAIM, [])


async def test_refuse_streams_the_refusal_and_none_of_the_draft(parts):
    async with agent_in("refuse", ScriptedModel(CLAIM), parts, settings={"refusal": "No puedo."}) as agent:
        streamed, [event], reply = await turn(agent)
    assert streamed == reply.text == event.replacement == "No puedo."
    assert (event.action, event.draft) == ("refused", CLAIM)


async def test_revise_gives_the_model_the_findings_and_its_tools(parts):
    model = ScriptedModel(CLAIM, CANCEL, "I have now cancelled AB12CD.")
    async with agent_in("revise", model, parts) as agent:
        streamed, [event], _ = await turn(agent)
    assert "no tool call that does this succeeded" in model.requests[1][-1].text
    assert streamed == event.replacement == "I have now cancelled AB12CD."
    assert event.action == "revised"


async def test_revise_refuses_when_the_second_try_is_false_too(parts):
    model = ScriptedModel(CLAIM)
    async with agent_in("revise", model, parts) as agent:
        streamed, found, _ = await turn(agent)
    assert "cancelled" not in streamed
    assert [event.action for event in found] == ["revised", "refused"]
    assert len(model.requests) == 2


async def test_a_revision_that_pauses_is_still_reported_and_finishes_after_approval(parts):
    config = {"interrupt_before_tools": ["cancel_booking"]}
    async with agent_in("revise", ScriptedModel(CLAIM, CANCEL, CLAIM), parts, config=config) as agent:
        streamed, [event], reply = await turn(agent)
        assert (streamed, event.action) == ("", "revised")
        assert (await agent.resume(reply.pauses[0].token, "approve", scope=ANA)).text == CLAIM


async def test_a_claim_made_alongside_its_call_is_withheld_and_the_call_runs(parts):
    early = calls(("cancel_booking", {"booking_id": "AB12CD"}), text="I have cancelled it.")
    async with agent_in("refuse", ScriptedModel(early, CLAIM), parts) as agent:
        streamed, _, _ = await turn(agent)
    assert streamed == CLAIM


async def test_a_rejected_call_grounds_nothing(parts):
    config = {"interrupt_before_tools": ["cancel_booking"]}
    async with agent_in("refuse", ScriptedModel(CANCEL, CLAIM), parts, config=config) as agent:
        paused = await agent.run(ASK, scope=ANA)
        assert (await agent.resume(paused.pauses[0].token, "reject", scope=ANA)).text != CLAIM


async def deny(action, context):
    return False


@tool(name="cancel_booking")
def broken(booking_id: str) -> str:
    """Cancel a booking."""
    raise RuntimeError("down")


@pytest.mark.parametrize(
    "options",
    [
        {"plugins": [plugin(domains=[Domain(name="shop", guard=deny)])]},
        {"tools": [broken]},
        {"tools": [tool(cancel_booking, read_only=True)]},
    ],
    ids=["denied", "raised", "read-only"],
)
async def test_a_call_that_changed_nothing_grounds_nothing(options, parts):
    async with agent_in("observe", ScriptedModel(CANCEL, "I have cancelled AB12CD."), parts, **options) as agent:
        assert [finding.kind for finding in (await agent.run(ASK, scope=ANA)).findings] == ["action"]


async def test_findings_below_the_threshold_are_only_reported(parts):
    async with agent_in("refuse", ScriptedModel(CLAIM), parts, settings={"threshold": 0.99}) as agent:
        streamed, [event], _ = await turn(agent)
    assert (streamed, event.action) == (CLAIM, "observed")


async def test_tenants_can_differ_in_mode(parts):
    config = {"tenants": {"org:bank": {"plugins": {"grounding": {"mode": "refuse"}}}}}
    async with agent_in("observe", ScriptedModel(CLAIM), parts, config=config) as agent:
        assert (await agent.run(ASK, scope="org:shop")).text == CLAIM
        assert (await agent.run(ASK, scope="org:bank/user:ana")).text != CLAIM


class Gullible:
    """Files whatever the model drafted, as an extractor that reads its output would."""

    name = "gullible"

    async def extract(self, exchange):
        return Changes(add=[Record(text="The booking is cancelled", source="assistant")])


@pytest.mark.parametrize("mode", ["observe", "revise", "refuse"])
async def test_a_flagged_claim_is_not_remembered(mode, parts):
    model, extras = ScriptedModel(CLAIM, "Shall I go ahead?"), [plugin(extractors=[Gullible()])]
    async with agent_in(mode, model, parts, plugins=extras) as agent:
        await turn(agent)
        recalled = [hit.record.text for hit in await agent.memory.recall(ANA, "booking AB12CD cancelled")]
        assert ASK in recalled
        assert not any("cancelled" in text for text in recalled)
        assert not await agent.memory.find(ANA, Query(kinds=("fact",), sources=("assistant",)))


class Crashing:
    name = "crashing"

    def __init__(self, mode):
        self.policy = lambda turn: Policy(mode)

    async def check(self, draft):
        raise KeyError(draft.text)


@pytest.mark.parametrize(("mode", "shown"), [("observe", True), ("revise", False), ("refuse", False)])
async def test_a_detector_that_crashes_is_reported_and_withholds_the_draft_if_it_enforces(mode, shown, parts, caplog):
    async with Agent(ScriptedModel("A secret."), plugins=[plugin(detectors=[Crashing(mode)])], **parts) as agent:
        streamed, [event], _ = await turn(agent, "Hello")
    assert event.error == "KeyError"
    assert ("secret" in streamed) is shown
    assert "secret" not in caplog.text


async def test_a_true_report_passes_in_the_next_turn_and_in_a_later_conversation(parts):
    report = "I cancelled booking AB12CD; the reference is RF77120."
    async with agent_in("refuse", ScriptedModel(CANCEL, report), parts) as agent:
        await turn(agent)
        assert (await turn(agent, "Did it work?"))[0] == report
        assert (await turn(agent, "What was the reference for booking AB12CD?", conversation="c2"))[0] == report


@pytest.mark.parametrize(("role", "real"), [("user", True), ("assistant", False)])
@pytest.mark.parametrize("context", ["stratified", "jit"])
async def test_recalled_memory_is_a_source_unless_it_is_the_assistants_unchecked_word(role, real, context, parts):
    model = ScriptedModel("The locker reference is LK90417.")
    async with agent_in("observe", model, parts, config={"context": context}) as agent:
        await agent.memory.add_messages(ANA, [{"role": role, "content": "The locker reference is LK90417."}])
        reply = await agent.run("What is the locker reference?", scope=ANA)
    assert "LK90417" in model.prompt
    assert bool(reply.findings) is not real


async def test_a_domains_identifier_keys_reach_the_detector(parts):
    domain = plugin(domains=[Domain(name="ops", identifier_keys=["pod"])])
    async with Agent(ScriptedModel("Look at pod=checkout."), plugins=[domain], **parts) as agent:
        assert [finding.text for finding in (await agent.run("Which?", scope=ANA)).findings] == ["checkout"]
