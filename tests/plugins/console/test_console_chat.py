import pytest
from playwright.async_api import expect
from tests.plugins.console import sample
from tests.plugins.console.harness import SCOPE
from tests.service import NOON

from dormio.testing import calls

pytestmark = pytest.mark.asyncio(loop_scope="module")

BOOKING = calls(("book_table", {"restaurant": "Horta", "guests": 2}))


async def test_a_reply_shows_what_was_recalled_and_why_what_was_learned_and_what_was_made_up(start):
    console, memory = await start("No **peanuts**, then. I have sent the email, ref ZX-482913.", enable=["traces"])
    await memory.remember(SCOPE, "Is allergic to peanuts")
    await console.say("I live in Oslo. Am I allergic to peanuts?")

    async def explained():
        await expect(console.page.locator(".reply strong")).to_have_text("peanuts")
        await expect(console.role("region", "Recalled")).to_contain_text("Is allergic to peanuts")
        await expect(console.role("region", "Recalled")).to_contain_text("Keywords")
        await expect(console.role("region", "Learned")).to_contain_text("Lives in Oslo")
        await expect(console.role("region", "Possible fabrication")).to_contain_text("Identifier")

    await explained()
    await expect(console.role("region", "Possible fabrication")).to_contain_text("ZX-482913")
    await console.click("New chat")
    await expect(console.page.get_by_role("article")).to_have_count(0)
    await console.page.reload()
    await console.click("History")
    await console.page.get_by_role("option", name="I live in Oslo").click()
    await explained()

    await console.visit("traces")
    await console.rows("Traces").filter(has_text="I live in Oslo").click()
    await expect(console.role("region", "Steps")).to_contain_text("hydrate")
    await expect(console.role("region", "Recalled")).to_contain_text("Is allergic to peanuts")


async def test_a_tool_waits_for_approval_even_across_a_reload_and_can_be_edited_or_rejected(start):
    booked = []
    script = [BOOKING, "First.", BOOKING, "Second.", BOOKING, "Third."]
    tools = [sample.booking_tool(booked)]
    console, _ = await start(*script, tools=tools, interrupt_before_tools=["book_table"], trust_edits=True)
    card = console.role("region", "Approval needed")

    await console.say("Book a table")
    await console.page.reload()
    await expect(card).to_contain_text("Horta")
    assert booked == []
    await console.click("Approve")
    await console.shows("First.")

    await console.say("And another")
    await console.click("Edit")
    await console.fill("Arguments, as JSON", "{")
    await console.click("Approve")
    await expect(card.get_by_role("alert")).to_contain_text("not valid JSON")
    await console.fill("Arguments, as JSON", '{"restaurant": "Cais", "guests": 5}')
    await console.click("Approve")
    await console.shows("Second.")

    await console.say("One more")
    await console.click("Reject")
    await console.shows("Third.")
    await expect(console.page.locator("summary")).to_contain_text(["Ok", "Ok", "Rejected"])
    assert booked == [("Horta", 2), ("Cais", 5)]


async def test_two_waiting_calls_each_get_their_own_answer(start):
    booked = []
    question = ("ask_user", {"question": "Inside or out?", "options": ["Inside", "Outside"]})
    console, _ = await start(
        calls(question, ("book_table", {"restaurant": "Horta", "guests": 2})),
        lambda messages: "Heard: " + " / ".join(sorted(m.text for m in messages if m.type == "tool")),
        tools=[sample.booking_tool(booked)],
        enable=["ask_user"],
        interrupt_before_tools=["book_table"],
    )
    await console.say("Book a table")
    await console.click("Outside")
    await expect(console.role("region", "An answer is needed")).to_have_count(0)
    await expect(console.role("button", "Edit")).to_have_count(0)
    await console.click("Approve")
    await console.shows("Heard: Booked for 2. / Outside")
    assert booked == [("Horta", 2)]


async def test_with_no_model_the_chat_stores_and_recalls_and_says_that_it_is_no_model(start):
    console, _ = await start()
    await console.shows("No model is set")
    await console.say("I live in Oslo")
    await expect(console.role("region", "Learned")).to_contain_text("Lives in Oslo")
    await console.say("Where do I live?")
    await expect(console.page.get_by_role("article").last).to_contain_text("not a model's answer")
    await expect(console.role("region", "Recalled").last).to_contain_text("Oslo")


async def test_an_imported_conversation_names_its_speakers_and_shows_earlier_messages_in_place(start):
    console, memory = await start()
    messages = [
        {"role": "user", "name": ("Ana", "Bo")[n % 2], "content": f"Line {n}.", "timestamp": "2024-03-01T09:00:00Z"}
        for n in range(205)
    ]
    await memory.add_messages(SCOPE, messages, conversation="old")
    await console.visit("chat/old")
    turns = console.page.get_by_role("article")
    await expect(turns).to_have_count(200)
    await expect(turns.last).to_be_in_viewport()
    await expect(turns.first).to_have_text("Bo · Mar 1, 2024, 9:00 AMLine 5.")

    await console.page.get_by_role("button", name="Show earlier").scroll_into_view_if_needed()
    await console.click("Show earlier")
    await expect(turns).to_have_count(205)
    await expect(turns.nth(5)).to_be_in_viewport()
    await expect(turns.first).not_to_be_in_viewport()
    await expect(console.role("button", "Show earlier")).to_have_count(0)


async def test_the_keyboard_alone_sends_a_message_and_approves_its_tool_call(start):
    booked = []
    tools = [sample.booking_tool(booked)]
    console, _ = await start(BOOKING, "Done.", tools=tools, interrupt_before_tools=["book_table"])
    keyboard, box = console.page.keyboard, console.role("textbox", "Message")
    await expect(box).to_be_focused()
    await keyboard.type("Book a table")
    await expect(console.role("button", "Send")).to_be_enabled()
    await keyboard.press("Enter")
    await console.tab_to(console.role("button", "Approve"), "Shift+Tab")
    await keyboard.press("Enter")
    await expect(box).to_be_focused()
    assert booked == [("Horta", 2)]


async def test_usage_is_charted_and_a_message_past_the_budget_is_refused_but_not_lost(start):
    prices = {"budgets": {"prices": {"scripted": {"input": 3, "output": 15}}}}
    console, _ = await start("Hello.", enable=["budgets"], plugins=prices, now=NOON)
    await console.say("Hi")
    await console.visit("usage")
    await expect(console.role("region", "Tokens today")).to_contain_text("1 call")
    for chart in ("Tokens by day", "Cost by day"):
        today = console.role("figure", chart).get_by_role("listitem").last
        assert (await today.locator("i").first.bounding_box())["height"] > 40

    await console.click("Set budget")
    await console.fill("Tokens a day", "10")
    await console.click("Save")
    await expect(console.role("meter", "Tokens today")).to_have_attribute("aria-valuenow", "100")
    await console.visit("chat")
    await console.say("A long and careful question")
    await expect(console.page.get_by_role("alert")).to_contain_text("daily")
    await expect(console.page.get_by_role("alert")).to_contain_text("Try again in 12 hours, at 12:00")
    await expect(console.page.get_by_role("alert")).to_contain_text("Your message is stored")
    await console.shows("A long and careful question")
