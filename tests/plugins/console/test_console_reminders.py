from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE

from dormio.testing import ScriptedModel, calls
from dormio_reminders import Reminders

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARCH = datetime(2030, 3, 1, 6, tzinfo=UTC)


async def test_a_reminder_turns_due_on_the_open_page(start):
    now = [MARCH]
    console, memory = await start(clock=lambda: now[0])
    await console.page.clock.install(time=MARCH)
    await Reminders(memory).create(SCOPE, "Stretch", due=timedelta(minutes=5))
    await console.visit("reminders")
    await expect(console.rows("Reminders")).to_contain_text("Pending")
    now[0] += timedelta(minutes=5)
    await console.page.clock.fast_forward("05:00")
    await expect(console.rows("Reminders")).to_contain_text("Due")


async def test_done_skips_no_month_when_it_is_clicked_twice_or_on_a_page_that_is_out_of_date(start):
    console, memory = await start(now=MARCH)
    reminders, row = Reminders(memory), console.rows("Reminders")
    rent = await reminders.create(SCOPE, "Pay the rent", due="2030-03-01T05:00", repeat="monthly")
    await console.visit("reminders")
    await console.click("Done")
    await expect(row).to_contain_text("Apr 1")
    await console.click_again()

    await reminders.complete(SCOPE, rent.id)
    await console.click("Done")
    await expect(row).to_contain_text("May 1")
    assert (await reminders.get(SCOPE, rent.id)).due.month == 5


async def test_a_reminder_asked_for_in_chat_is_in_the_browsers_time_zone(start):
    model = ScriptedModel(calls(("set_reminder", {"text": "Call Bo", "due": "5 pm"})), "Set.")
    settings = {"reminders": {"timezone": "Europe/Oslo"}}
    console, _ = await start(model=model, now=MARCH, page={"timezone_id": "Asia/Kolkata"}, plugins=settings)
    await console.say("Remind me to call Bo at 5 pm")
    assert "11:30" in model.prompt
    await console.visit("reminders")
    await expect(console.rows("Reminders")).to_contain_text(["Mar 1, 2030, 5:00"])


async def test_a_month_given_as_a_topic_stays_a_topic(start):
    console, _ = await start("OK.", now=MARCH)
    await console.visit("reminders")
    await console.click("New reminder")
    await console.fill("Remind me to", "Book the cabin")
    await console.fill("Or when this comes up", "May")
    await console.click("Set reminder")
    await expect(console.rows("Reminders")).to_contain_text("When “May” comes up")
