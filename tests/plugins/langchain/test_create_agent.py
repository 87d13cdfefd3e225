import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from dormio import ConfigError, Finding, Policy, Query, hookimpl
from dormio.testing import ScriptedModel, calls
from dormio_langchain import DormioMiddleware

ANA = "user:ana"
CLAIM = "I have refunded your order."


def refund(order: str) -> str:
    """Refund an order."""
    if order == "bad":
        return "Error: no such order"
    return "Refunded."


@pytest.fixture(params=["sync", "async"])
def ask(request, parts):
    opened = []

    async def ask(model, text, /, *, scope=ANA, **options):
        opened.append(middleware := DormioMiddleware(parts["store"], embedder=parts["embedder"], **options))
        agent = create_agent(model, [refund], middleware=[middleware])
        given = {"input": {"messages": text}, "context": {"scope": scope}}
        state = await (asyncio.to_thread(agent.invoke, **given) if request.param == "sync" else agent.ainvoke(**given))
        return state["messages"]

    yield ask
    for middleware in opened:
        middleware.close()


async def stored(memory):
    return [record.text for record in await memory.find(ANA, Query(kinds=("message",)))]


async def test_what_a_user_said_is_recalled_for_them_alone_and_stays_out_of_the_state(ask):
    model = ScriptedModel("Noted.")
    await ask(model, "I am allergic to peanuts.")
    messages = await ask(model, [{"role": "user", "content": [{"type": "text", "text": "What am I allergic to?"}]}])
    assert "peanuts" in model.prompt
    assert "peanuts" not in str(messages)
    await ask(model, "What am I allergic to?", scope="user:bo")
    assert "peanuts" not in model.prompt


async def test_a_run_with_no_scope_is_refused(ask):
    with pytest.raises(ConfigError, match="whose memory"):
        await ask(ScriptedModel(), "Hello", scope=None)


async def test_a_threads_messages_are_stored_once_and_without_reasoning(memory):
    middleware = DormioMiddleware(memory, scope=lambda runtime: ANA)
    agent = create_agent(
        ScriptedModel("<think>Hm</think>One.", "Two."), middleware=[middleware], checkpointer=InMemorySaver()
    )
    for text in ("First", "Second"):
        await agent.ainvoke({"messages": text}, {"configurable": {"thread_id": 7}})
    assert await stored(memory) == ["First", "One.", "Second", "Two."]
    assert {record.conversation for record in await memory.find(ANA)} == {"7"}


async def test_the_users_words_outlast_a_failing_model(ask, memory):
    with pytest.raises(RuntimeError):
        await ask(ScriptedModel(RuntimeError("down")), "I moved to Oslo.")
    assert await stored(memory) == ["I moved to Oslo."]


async def test_by_default_a_false_claim_is_marked_and_not_remembered(ask, memory):
    reply = (await ask(ScriptedModel(CLAIM), "Refund my order"))[-1]
    assert (reply.text, reply.response_metadata["dormio_findings"][0]["kind"]) == (CLAIM, "action")
    assert await stored(memory) == ["Refund my order"]


async def test_a_revision_can_make_the_claim_true(ask):
    model = ScriptedModel(CLAIM, calls(("refund", {"order": "A1"})), CLAIM)
    messages = await ask(model, "Refund my order A1", check="revise")
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert messages[-1].text == CLAIM
    assert "dormio_findings" not in messages[-1].response_metadata


@pytest.mark.parametrize(
    ("check", "script"),
    [
        ("refuse", [CLAIM]),
        ("refuse", [calls(("refund", {"order": "bad"})), CLAIM]),
        ("revise", ["Your confirmation number is RF-83921."]),
    ],
)
async def test_a_claim_that_stays_false_is_withheld(ask, check, script):
    reply = (await ask(ScriptedModel(*script), "Refund my order", check=check))[-1]
    assert reply.text.startswith("I can't confirm")


@pytest.mark.parametrize(("check", "shown"), [("observe", True), ("revise", False), ("refuse", False)])
async def test_a_check_that_crashes_withholds_the_draft_only_if_it_enforces(ask, check, shown, monkeypatch):
    async def crash(self, draft):
        raise RuntimeError

    monkeypatch.setattr("dormio_grounding.Grounding.check", crash)
    reply = (await ask(ScriptedModel("Hello."), "Hi", check=check))[-1]
    assert (reply.text == "Hello.") is shown


async def test_a_recalled_request_is_not_taken_for_a_new_one(ask, memory):
    await memory.add_messages(ANA, [{"role": "user", "content": "Please refund my order"}])
    call = {"id": "c", "name": "refund", "args": {"order": "A1"}}
    earlier = [("user", "Refund it"), AIMessage("", tool_calls=[call]), ToolMessage("Refunded.", tool_call_id="c")]
    model = ScriptedModel(CLAIM)
    messages = await ask(model, [*earlier, ("ai", CLAIM), ("user", "Thanks for the order refund.")], check="refuse")
    assert "Please refund my order" in model.prompt
    assert messages[-1].text == CLAIM


class NoPromises:
    name = "no_promises"

    def __init__(self, policy):
        self.policy = lambda turn: policy

    async def check(self, draft):
        assert (draft.turn.scope, draft.turn.text) == (ANA, "Will it work?")
        return [Finding("promise", 1.0, draft.text, (0, len(draft.text)))] if "guarantee" in draft.text else []

    @hookimpl
    def dormio_detectors(self):
        return [self]


@pytest.mark.parametrize(
    ("policy", "shown", "marked"),
    [
        (Policy("off"), "I guarantee it.", False),
        (Policy("observe"), "I guarantee it.", True),
        (Policy("revise"), "It should.", False),
        (Policy("revise", refusal="No promises.", refuse_kinds=("promise",)), "No promises.", True),
    ],
)
async def test_every_enabled_detector_runs_under_its_own_policy(ask, policy, shown, marked):
    model = ScriptedModel("I guarantee it.", "It should.")
    reply = (await ask(model, "Will it work?", check="off", plugins=[NoPromises(policy)]))[-1]
    assert (reply.text, "dormio_findings" in reply.response_metadata) == (shown, marked)


async def test_the_critic_runs_when_the_memory_has_a_model(ask):
    config = {"enable": ["reflection"], "plugins": {"reflection": {"refusal": "No answer."}}}
    critic = ScriptedModel(calls(("Review", {"verdict": "refuse"})))
    assert (await ask(ScriptedModel("Oslo."), "Where do I live?", config=config, model=critic))[-1].text == "No answer."
    assert (await ask(ScriptedModel("Oslo."), "Where do I live?", config=config))[-1].text == "Oslo."
