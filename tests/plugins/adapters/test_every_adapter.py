"""What holds for every library, streamed or not, blocking or not."""

import json

import pytest
from tests.plugins.adapters import agents_of as of
from tests.plugins.providers.fake_server import Answer

from dormio import Policy, Query, StoreError

ANA = "user:ana"
CLAIM = "I have refunded your order."
KINDS = [of.Chat, of.Responses, of.ChainedResponses, of.Claude, of.AgentsSdk, of.PydanticAi, of.PydanticAiOnClaude]
WAYS = {
    "async": (False, False),
    "blocking": (False, True),
    "streamed": (True, False),
    "streamed_blocking": (True, True),
}

every_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture
def way():
    return "async"


@pytest.fixture(params=KINDS)
def shop(request, server, memory, way):
    return lambda **options: request.param(server.url, memory, {"scope": ANA} | options, *WAYS[way])


async def stored(memory):
    return [(r.source, r.text) for r in await memory.find(ANA, Query(kinds=("message",))) if r.text]


def refunding(order="A1", text=""):
    return Answer(text, tool="refund", arguments={"order": order}, reasoning="Hm.")


@every_way
async def test_a_tool_loop_is_briefed_alike_throughout_and_stored_once(shop, server, memory):
    await memory.remember(ANA, "Pays for every order with a blue card")
    server.play(refunding(), Answer(CLAIM, reasoning="Done."), Answer("You are welcome."))
    found = []
    agent = shop(check="refuse", on_findings=found.extend)
    assert await agent.ask("Refund my order A1") == CLAIM
    assert await agent.ask("Thanks") == "You are welcome."

    first, second, _ = map(json.dumps, server.bodies)
    assert first.index("blue card") < first.index("Refund my order A1")
    assert "previous_response_id" in second or (second.count("blue card"), second.count("Refund my order")) == (1, 1)
    assert "blue card" not in str(agent.history) and not found
    said = ["Refund my order A1", "Refunded.", CLAIM, "Thanks", "You are welcome."]
    assert await stored(memory) == list(zip(["user", "tool", "assistant", "user", "assistant"], said, strict=True))
    assert len({record.conversation for record in await memory.find(ANA, Query(kinds=("message",)))}) == 1


async def test_what_a_user_said_reaches_their_next_chat_and_nobody_elses(shop, server):
    await shop().ask("I am allergic to peanuts.")
    await shop().ask("What am I allergic to?")
    await shop(scope="user:bo").ask("What am I allergic to?")
    assert ["peanuts" in json.dumps(body) for body in server.bodies[1:]] == [True, False]


async def test_a_standing_instruction_ends_the_system_text(shop, server, memory):
    await memory.remember(ANA, "Answer in metric units", always=True)
    await shop().ask("How far is the moon?")
    [body] = server.bodies
    system = json.dumps(body.get("system") or body.get("instructions") or body["messages"][:-1])
    assert system.index(of.SYSTEM) < system.index("metric units")


@every_way
async def test_a_false_claim_is_reported_and_not_remembered(shop, server, memory):
    server.play(refunding("bad"), Answer(CLAIM))
    found = []
    assert await shop(on_findings=found.extend).ask("Refund my order") == CLAIM
    assert [finding.kind for finding in found] == ["action"]
    assert ("assistant", CLAIM) not in await stored(memory)


@pytest.mark.parametrize("way", ["streamed", "streamed_blocking"])
@pytest.mark.parametrize("kind", [of.Chat, of.Responses, of.Claude])
async def test_a_clients_stream_is_held_back_while_its_reply_may_be_refused(server, memory, kind, way):
    server.play(refunding("bad", CLAIM), Answer(CLAIM))
    agent = kind(server.url, memory, {"scope": ANA, "check": "refuse"}, *WAYS[way])
    assert await agent.ask("Refund my order") == Policy.refusal
    assert "refunded your" not in str(agent.history) + str(agent.events) and "no such order" in str(agent.history)


@pytest.mark.parametrize("check", ["refuse", "revise"])
async def test_a_claim_that_stays_false_is_withheld(shop, server, check):
    server.play(Answer(CLAIM))
    agent = shop(check=check)
    assert (await agent.ask("Refund my order")).startswith("I can't confirm")
    assert CLAIM not in str(agent.history)


async def test_a_revision_can_make_the_claim_true(shop, server, memory):
    if isinstance(agent := shop(check="revise"), of.AgentsSdk):
        pytest.skip("its runner cannot ask again")
    server.play(Answer(CLAIM), refunding(), Answer(CLAIM))
    assert await agent.ask("Refund my order A1") == CLAIM
    assert [source for source, _ in await stored(memory)] == ["user", "tool", "assistant"]


async def test_a_claim_beside_a_call_is_dropped_and_the_call_runs(shop, server):
    server.play(refunding(text=CLAIM), Answer("All done."))
    agent = shop(check="refuse")
    assert await agent.ask("Refund my order A1") == "All done."
    assert CLAIM not in json.dumps(server.bodies[1]) and "Refunded." in json.dumps(server.bodies[1])


@every_way
async def test_with_memory_down_the_agent_answers_and_the_failure_is_reported(shop, memory, monkeypatch, caplog):
    async def down(*arguments, **options):
        raise StoreError("the store cannot be reached")

    for name in ("briefing", "check", "add_messages"):
        monkeypatch.setattr(memory, name, down)
    errors = []
    assert await shop(check="refuse", on_error=errors.append).ask("Hi") == "Hello there."
    assert [type(error) for error in errors] == [StoreError] * 2
    assert "the store cannot be reached" in caplog.text


async def test_the_users_words_outlast_a_failing_model_and_a_retry_stores_them_once(shop, server, memory):
    server.play(Answer(status=400), Answer("Noted."))
    with pytest.raises(Exception, match="400"):
        await shop(conversation="c").ask("I moved to Oslo.")
    assert await stored(memory) == [("user", "I moved to Oslo.")]
    await shop(conversation="c").ask("I moved to Oslo.")
    assert await stored(memory) == [("user", "I moved to Oslo."), ("assistant", "Noted.")]
