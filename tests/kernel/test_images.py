import base64
import json
from pathlib import Path

import pytest

from dormio import Agent, InputError, Query
from dormio.testing import ScriptedModel, calls

ANA = "user:ana"
JPEG = b"\xff\xd8\xff\xe0" + bytes(range(60))
ENCODED = base64.b64encode(JPEG).decode()
DATA_URL = f"data:image/jpeg;base64,{ENCODED}"


def pay() -> str:
    """Pay the bill."""
    return "Paid."


async def test_the_model_sees_images_in_their_turn_and_memory_keeps_only_a_note(parts):
    Path("bill.jpg").write_bytes(JPEG)
    model, link = ScriptedModel("A bill."), "https://shop.example/bill.jpg"
    async with Agent(model, **parts) as agent:
        await agent.run("What is this?", scope=ANA, images=[JPEG, Path("bill.jpg"), DATA_URL, link])
        await agent.run("", scope=ANA, images=[JPEG])
        said = await agent.memory.find(ANA, Query(kinds=("message",), sources=("user",)))
        exported = json.dumps([row async for row in agent.memory.export(ANA)])
    assert [part["image_url"]["url"] for part in model.requests[0][-1].content[1:]] == [DATA_URL] * 3 + [link]
    assert str(model.requests[1]).count(ENCODED) == 1
    assert [record.text for record in said] == ["What is this?" + "\n[image]" * 4, "[image]"]
    assert ENCODED not in exported and link not in exported


@pytest.mark.parametrize(
    ("images", "fault"),
    [
        (["bill.jpg"], "a file needs a Path"),
        (["file:///bill.jpg"], "must start with"),
        (["data:image/png;base64,not base64!"], "not valid base64"),
        ([b"%PDF-1.7"], "PNG, JPEG"),
        ([Path("absent.png")], "absent.png"),
        ([JPEG + bytes(20_000_000)], "20,000,000 bytes"),
        (DATA_URL, "a list"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
async def test_what_is_no_image_is_refused_before_anything_is_stored(parts, images, fault):
    async with Agent(ScriptedModel("Hm."), **parts) as agent:
        with pytest.raises(InputError, match=fault):
            await agent.run("Look", scope=ANA, images=images)
        assert await agent.memory.find(ANA) == []


async def test_a_key_cannot_be_used_again_for_another_image(parts):
    async with Agent(ScriptedModel("A bill."), **parts) as agent:
        await agent.run("Look", scope=ANA, images=[JPEG], idempotency_key="k")
        with pytest.raises(InputError, match="another request"):
            await agent.run("Look", scope=ANA, images=[JPEG + b"x"], idempotency_key="k")


async def test_a_turn_that_is_not_to_be_remembered_stays_so_across_a_pause(parts):
    config = {"interrupt_before_tools": ["pay"]}
    async with Agent(ScriptedModel(calls("pay"), "Paid."), tools=[pay], config=config, **parts) as agent:
        [pause] = (await agent.run("I live in Oslo. Pay this.", scope=ANA, images=[JPEG], remember=False)).pauses
        await agent.resume(pause.token, "approve", scope=ANA)
        assert {record.layer for record in await agent.memory.find(ANA)} == {"working"}
