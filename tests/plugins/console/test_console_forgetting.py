import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_topic_is_previewed_and_only_what_is_ticked_goes(start):
    console, memory = await start()
    for text in ("Divorce hearing is <b>in May</b>", "Pays a divorce lawyer", "Sister's divorce was hard"):
        await memory.remember(SCOPE, text)
    await console.visit("privacy")
    await console.page.get_by_label("What should be forgotten?").fill("my divorce")
    await console.click("Preview")
    await expect(console.dialog.get_by_role("checkbox", name="<b>in May</b>")).to_be_checked()
    await expect(console.dialog.get_by_role("checkbox", name="Sister's")).not_to_be_checked()
    await console.dialog.get_by_role("checkbox", name="lawyer").uncheck()
    assert len(await memory.find(SCOPE)) == 3
    await console.click("Forget 1 record for good")
    await console.shows("Deleted or cut 1 record.")
    assert [record.text for record in await memory.find(SCOPE)] == [
        "Pays a divorce lawyer",
        "Sister's divorce was hard",
    ]
