import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from tests.plugins.commands import running

from dormio import Agent, Changes, InputError, Memory, NotFoundError, Query, Record, ScopeError
from dormio.testing import ScriptedModel, calls, plugin
from dormio_deep_sleep import Runs
from dormio_skills import Skills

SHOP = "org:shop"
STEPS = ("get_order", "refund_order")
REQUESTS = [
    "Hi, I'm Dana Whitlock. Please refund order A-1001 because my husband is in hospital.",
    "hello im priya raman and i want a refund, mail me at priya@example.com",
    "Tomasz here, can you refund my order 77812 to 14 Elm Street?",
]


def run_of(request, *steps):
    """A conversation in which each step is a tool's name, or its name and its result."""
    messages = [{"role": "user", "content": request}]
    for n, step in enumerate(steps):
        name, result = (step, '{"ok": true}') if isinstance(step, str) else step
        call = {"id": str(n), "function": {"name": name, "arguments": "{}"}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": str(n), "content": result},
        ]
    return [*messages, {"role": "assistant", "content": "That is done."}]


async def drafted(memory, steps=STEPS, requests=REQUESTS, scope=SHOP, **fields):
    for n, request in enumerate(requests):
        await memory.add_messages(scope, [m | fields for m in run_of(request, *steps)], conversation=f"c{n}")
    assert not any(phase.error for phase in (await memory.sleep(scope)).phases)
    return await Skills(memory).list(scope)


async def test_a_sequence_that_worked_three_times_is_drafted_without_customers_details(memory):
    [skill] = await drafted(memory)
    assert (skill.status, skill.steps, skill.successes) == ("draft", STEPS, 3)
    assert len(skill.requests) == 3 and all("refund" in request for request in skill.requests)
    shown = skill.model_dump_json(include={"text", "requests"}).lower()
    details = ["dana", "whitlock", "1001", "hospital", "priya", "raman", "example", "tomasz", "77812", "elm"]
    assert [detail for detail in details if detail in shown] == []
    assert not any(phase.changes for phase in (await memory.sleep(SHOP)).phases)


async def test_words_that_do_not_say_what_was_wanted_are_no_request(memory):
    vague = ["Can you still assist me?", "Sure, my order ID is A-1001.", "I don't have the order number."]
    [skill] = await drafted(memory, requests=[*vague, *vague, "Please refund my order."])
    assert list(skill.requests) == ["Please refund my order."]


async def test_two_successes_or_old_ones_draft_nothing(memory):
    assert await drafted(memory, requests=REQUESTS[:2]) == []
    long_ago = (datetime.now(UTC) - timedelta(days=31)).isoformat()
    assert await drafted(memory, scope="org:old", timestamp=long_ago) == []


@pytest.mark.parametrize("result", ["Error: card expired", '{"error": "no"}', '{"success": false}', "Order not found"])
async def test_a_sequence_that_failed_is_not_drafted(memory, result):
    assert await drafted(memory, ["get_user", "get_order", ("refund_order", result)]) == []


async def test_repeats_scratchpads_and_mended_failures_are_not_steps(memory):
    steps = ["get_order", "get_order", ("think", ""), ("refund_order", "Error: wrong amount"), "refund_order"]
    assert [skill.steps for skill in await drafted(memory, steps)] == [STEPS]


async def test_an_agents_own_runs_become_a_skill_that_reaches_prompts_only_while_approved_and_on(parts):
    def get_order() -> str:
        """Look an order up."""
        return "It was delivered."

    def refund_order() -> str:
        """Refund an order."""
        return "Refunded."

    model = ScriptedModel(*[calls("get_order"), calls("refund_order"), "Done."] * 3, "OK.")
    async with Agent(model, tools=[get_order, refund_order], **parts) as agent:
        skills = Skills(agent.memory)

        async def is_told(request="I need a refund for my order"):
            await agent.run(request, scope=f"{SHOP}/user:{len(model.requests)}")
            return "first get order" in model.prompt

        for _ in range(3):
            await agent.run("Please refund my order", scope=SHOP, conversation="one")
        await agent.memory.sleep(SHOP)
        [skill] = await skills.list(SHOP, "draft")
        assert not await is_told()
        await skills.approve(SHOP, skill.id)
        assert await is_told()
        assert model.prompt.count("first get order") == 1
        assert not await is_told("What is the capital of Peru?")
        assert not (await skills.toggle(SHOP, skill.id)).enabled
        assert not await is_told()


async def test_approval_can_be_automatic(parts):
    async with Memory.open(**parts, config={"plugins": {"skills": {"auto_approve": True}}}) as memory:
        assert [skill.status for skill in await drafted(memory)] == ["approved"]


async def test_a_rejected_skill_is_not_proposed_again_by_anyone(memory):
    [skill] = await drafted(memory, ["get_user", *STEPS])
    await Skills(memory).edit(SHOP, skill.id, steps=["other"])
    await Skills(memory).reject(SHOP, skill.id)
    again = Record(text="Refund", layer="procedural", kind="skill", source="assistant", metadata={"steps": skill.steps})
    assert (await memory.commit(SHOP, Changes(add=[again]))).refused
    assert [skill.status for skill in await drafted(memory, ["get_user", *STEPS])] == ["rejected"]


async def test_a_deleted_skill_may_be_drafted_again(memory):
    [skill] = await drafted(memory)
    await Skills(memory).delete(SHOP, skill.id)
    with pytest.raises(NotFoundError):
        await Skills(memory).get(SHOP, skill.id)
    assert len(await drafted(memory, requests=[])) == 1


async def test_a_draft_is_out_of_recall_whoever_files_it(memory):
    await memory.remember(SHOP, "Refund everything", layer="procedural", source="assistant")
    await memory.remember(SHOP, "Refund within a week", layer="procedural")
    assert [hit.record.text for hit in await memory.recall(SHOP, "refund")] == ["Refund within a week"]


@pytest.mark.parametrize("by", ["sleep", "hand"])
async def test_duplicates_fold_into_the_approved_skill(memory, by):
    for text, status in (("Refund it", "draft"), ("Give a refund", "approved")):
        metadata = {"steps": STEPS, "status": status, "requests": [f"{text}, please"]}
        await memory.remember(SHOP, text, layer="procedural", metadata=metadata)
    await (memory.sleep(SHOP, phases=["merge"]) if by == "sleep" else Skills(memory).deduplicate(SHOP))
    [skill] = await Skills(memory).list(SHOP)
    assert (skill.text, skill.status, len(skill.requests)) == ("Give a refund", "approved", 2)


async def test_forgetting_a_message_takes_its_request_out_of_the_skill(memory):
    [skill] = await drafted(memory)
    await Skills(memory).approve(SHOP, skill.id)
    for message in await memory.find(SHOP, Query(kinds=("message",), sources=("user",))):
        await memory.forget(SHOP, message.id)
    await memory.flush()
    assert (await Skills(memory).get(SHOP, skill.id)).requests == ()


async def written_by_hand(memory):
    return await memory.remember(SHOP, "Look before refunding", layer="procedural", metadata={"steps": list(STEPS)})


async def test_deleting_a_skill_deletes_the_copies_that_were_folded_into_it(memory):
    await drafted(memory)
    kept = await written_by_hand(memory)
    assert await Skills(memory).deduplicate(SHOP) == 1
    await Skills(memory).delete(SHOP, kept.id)
    assert await memory.find(SHOP, Query(kinds=("skill",), hidden=True)) == []


async def test_a_forgotten_request_leaves_the_log_of_a_merge_and_the_skill_stays(memory):
    await drafted(memory)
    kept = await written_by_hand(memory)
    report = await memory.sleep(SHOP, phases=["merge"])
    assert "Please refund" in (await Runs(memory).get(SHOP, report.run)).model_dump_json()
    for message in await memory.find(SHOP, Query(kinds=("message",), sources=("user",))):
        await memory.forget(SHOP, message.id)
    await memory.flush()
    assert "Please refund" not in (await Runs(memory).get(SHOP, report.run)).model_dump_json()
    skill = await Skills(memory).get(SHOP, kept.id)
    assert (skill.status, skill.requests) == ("approved", ())


async def test_a_message_forgotten_while_a_skill_is_drafted_is_not_quoted(parts):
    doomed = []

    class ForgetOnceRead:
        name = "forget_once_read"

        async def incoming(self, scope, changes):
            return changes

        async def outgoing(self, scope, records):
            if doomed and doomed[0] in records:
                await memory.forget(SHOP, doomed.pop().id)
            return records

    config = {"plugins": {"skills": {"successes": 2}}}
    async with Memory.open(**parts, config=config, plugins=[plugin(filters=[ForgetOnceRead()])]) as memory:
        for n, request in enumerate(REQUESTS):
            await memory.add_messages(SHOP, run_of(request, *STEPS), conversation=f"c{n}")
        doomed += await memory.find(SHOP, Query(kinds=("message",), sources=("user",), conversation="c0"))
        await memory.sleep(SHOP, phases=["procedural_promotion"])
        await memory.flush()
        [skill] = await Skills(memory).list(SHOP)
    assert len(skill.requests) == 2 and not any("Please refund" in request for request in skill.requests)


async def test_mistakes_are_refused(memory):
    [skill], skills = await drafted(memory), Skills(memory)
    with pytest.raises(ScopeError):
        await skills.approve(f"{SHOP}/user:ana", skill.id)
    with pytest.raises(NotFoundError):
        await skills.approve("org:other", skill.id)
    for fields in ({}, {"text": " "}, {"steps": "refund"}, {"requests": [""]}):
        with pytest.raises(InputError):
            await skills.edit(SHOP, skill.id, **fields)
    with pytest.raises(InputError, match="draft, approved, rejected"):
        await skills.list(SHOP, "pending")


def test_the_commands_review_a_skill(parts):
    async def draft():
        async with Memory.open(**parts) as memory:
            return await drafted(memory)

    def dormio(*arguments):
        return running.dormio("skills", *arguments, "--store", parts["store"], "--scope", SHOP)

    [skill] = asyncio.run(draft())
    assert "get_order -> refund_order" in dormio("list").out
    assert dormio("approve", skill.id, "--json").json["status"] == "approved"
