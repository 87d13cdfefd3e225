"""The chat says what is so: when a turn is stopped, fails, or outlasts the page."""

import asyncio

import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE, SECRET

from dormio import Query, tool
from dormio.testing import ScriptedModel, calls
from dormio_server import mint

pytestmark = pytest.mark.asyncio(loop_scope="module")


class SlowTool:
    def __init__(self):
        self.began, self.may_end = asyncio.Event(), asyncio.Event()

        @tool(always=True)
        async def book_flight() -> str:
            """Book."""
            self.began.set()
            await self.may_end.wait()
            return "Seat 14A"

        self.tool = book_flight


async def said(memory):
    return [(r.source, r.text) for r in await memory.find(SCOPE, Query(kinds=("message",), order="position"))]


async def send(console, text):
    await console.fill("Message", text)
    await console.click("Send")


async def is_the_same_after_a_reload(console):
    log = console.page.get_by_role("log")
    await expect(log).to_have_attribute("aria-busy", "false")
    before = await log.text_content()
    await console.page.reload()
    await expect(log).to_have_text(before)


async def test_stop_before_the_first_token_stops_and_the_message_is_retried_without_a_second_copy(start):
    asked, cancelled = asyncio.Event(), asyncio.Event()

    class HangsOnce(ScriptedModel):
        async def _astream(self, *arguments, **options):
            if not asked.is_set():
                asked.set()
                try:
                    await asyncio.Future()
                finally:
                    cancelled.set()
            async for chunk in super()._astream(*arguments, **options):
                yield chunk

    console, memory = await start(model=HangsOnce("Here I am."))
    await send(console, "Hello?")
    await asked.wait()
    await console.click_again()  # Stop is now where Send was
    await console.page.get_by_role("heading", name="Chat").click()
    assert not cancelled.is_set()
    await console.click("Stop")
    await console.shows("You stopped this reply. Your message is stored.")
    assert cancelled.is_set()
    await is_the_same_after_a_reload(console)
    await console.click("Retry")
    await console.shows("Here I am.")
    assert await said(memory) == [("user", "Hello?"), ("assistant", "Here I am.")]


async def test_a_message_whose_turn_failed_shows_as_stored_and_its_retry_repeats_no_action(start):
    flight = SlowTool()
    flight.may_end.set()
    script = [RuntimeError("down"), calls("book_flight"), RuntimeError("down"), "You have seat 14A."]
    console, memory = await start(*script, tools=[flight.tool])
    await console.say("Book a flight")
    await expect(console.page.get_by_role("alert")).to_contain_text("Your message is stored")
    await expect(console.role("textbox", "Message")).to_have_value("")
    await is_the_same_after_a_reload(console)
    await console.click("Retry")
    await expect(console.page.locator("summary")).to_contain_text("Ok")
    await console.click("Retry")
    await console.shows("You have seat 14A.")
    await expect(console.page.get_by_role("alert")).to_have_count(0)
    assert [source for source, _ in await said(memory)] == ["user", "assistant", "tool", "assistant"]


async def test_a_reload_while_a_tool_runs_still_gets_its_result(start):
    flight = SlowTool()
    console, _ = await start(calls("book_flight"), "You have seat 14A.", tools=[flight.tool])
    await send(console, "Book a flight")
    await flight.began.wait()
    await console.page.reload()
    try:
        await console.shows("Running")
    finally:
        flight.may_end.set()
    await console.shows("You have seat 14A.")
    await expect(console.role("button", "Send")).to_be_visible()


async def test_stop_after_a_reload_lets_the_running_tool_finish_and_asks_the_model_nothing_more(start):
    flight = SlowTool()
    model = ScriptedModel(calls("book_flight", text="One moment."))
    console, _ = await start(model=model, tools=[flight.tool])
    await send(console, "Book a flight")
    await console.shows("One moment.")
    await flight.began.wait()
    await console.page.reload()
    await console.click("Stop")
    await console.shows("A tool that has begun finishes first")
    flight.may_end.set()
    await console.shows("You stopped this reply")
    await expect(console.page.locator("details")).to_contain_text("Seat 14A")
    assert len(model.requests) == 1


async def test_a_reply_streams_and_what_it_had_written_stays_in_view_when_it_is_stopped(start):
    class Trails(ScriptedModel):
        async def _astream(self, *arguments, **options):
            yield await anext(super()._astream(*arguments, **options))
            await asyncio.Future()

    console, _ = await start(model=Trails("Let me think. " * 20, chunk_size=140))
    await send(console, "Why?")
    await console.shows("Let me think.")
    await console.click("Stop")
    await console.shows("Your message is stored, and the unfinished reply is not.")
    await console.shows("Let me think.")


@pytest.mark.parametrize("script", [["No **peanuts**. I have sent the email, ref ZX-482913."], []], ids=len)
async def test_a_reopened_chat_looks_as_it_did_with_or_without_a_model(start, script):
    console, memory = await start(*script)
    await memory.remember(SCOPE, "Is allergic to peanuts")
    await console.say("I live in Oslo. Am I allergic to peanuts?")
    await expect(console.role("region", "Learned")).to_contain_text("Lives in Oslo")
    await expect(console.role("region", "Recalled")).to_contain_text("Is allergic to peanuts")
    await is_the_same_after_a_reload(console)


async def test_an_unsent_message_outlasts_a_reload_a_lost_connection_and_an_expired_token(start):
    console, memory = await start("Noted.")
    page, box = console.page, console.role("textbox", "Message")
    await console.fill("Message", "A long thought")
    await page.reload()
    await expect(box).to_have_value("A long thought")

    await page.route("**/api/v1/stream/typed?*", lambda route: route.abort(), times=1)
    await console.click("Send")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await console.visit("reminders")
    await console.shows("No reminders")
    await console.visit("chat")
    await expect(box).to_have_value("A long thought")

    await console.expire_token("stream/typed?*")
    await console.click("Send")
    await console.fill("Token", mint(SECRET, SCOPE, subject="ana"))
    await console.click("Sign in")
    await expect(box).to_have_value("A long thought")

    await console.lose_next_answer()
    await console.click("Send")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await console.click("Send")
    await console.shows("Noted.")
    assert await said(memory) == [("user", "A long thought"), ("assistant", "Noted.")]


async def test_an_edit_reaches_the_next_chat_and_a_forgotten_fact_is_gone_from_every_screen(start):
    model = ScriptedModel("Noted.")
    console, _ = await start(model=model)
    page = console.page
    await console.say("I live in Oslo.")
    await console.role("region", "Learned").get_by_role("link", name="Lives in Oslo").click()
    await console.click("Edit")
    await console.fill("Text", "Lives in Bergen")
    await console.click("Save")
    await expect(console.role("region", "History")).to_contain_text("Bergen")

    await console.visit("chat")
    await console.say("Where do I live?")
    chat = page.url
    assert "Lives in Bergen" in model.prompt
    assert all("outdated" in line or "until" in line for line in model.prompt.splitlines() if "Oslo" in line)

    await console.role("region", "Recalled").get_by_role("link", name="Lives in Bergen").click()
    await console.click("Forget")
    await console.click("Forget for good")
    await console.shows("Forgotten for good")
    await expect(console.rows("Memories").filter(has_text="Bergen")).to_have_count(0)
    await page.goto(chat)
    await console.shows("Noted.")
    await expect(page.get_by_role("log")).not_to_contain_text("Bergen")
    await console.say("Where do I live now?")
    assert "Bergen" not in model.prompt
    assert "Bergen" not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_a_scope_with_others_below_it_warns_that_they_can_read_the_chat(start):
    console, memory = await start(signed_in=False)
    await memory.remember(SCOPE, "Likes jazz")
    await console.sign_in("org:acme")
    await console.shows("can be read by 1 scope below this one, user:ana.")
    await console.page.get_by_role("button", name="Switch scope").click()
    async with console.page.expect_response("**/tenants/me/scopes?*limit=101*"):
        await console.page.get_by_role("option", name=SCOPE).click()
    await console.say("Hello")
    await expect(console.page.get_by_text("can be read by")).to_have_count(0)


async def test_a_search_with_no_match_says_so(start):
    console, _ = await start("Noted.")
    await console.say("I play the cello")
    await console.click("History")
    await expect(console.page.get_by_role("option")).to_have_count(1)
    await console.role("combobox", "Conversations").fill("zebra")
    await console.shows("Nothing matches")
    await console.page.keyboard.press("Escape")
    await console.visit("vault")
    await console.fill("Search memories", "zebra")
    await console.shows("Nothing matches")


async def test_a_limit_is_told_in_plain_words_with_when_to_try_again(start):
    console, _ = await start()
    await console.visit("privacy")
    for _ in range(2):
        await expect(console.page.get_by_role("dialog")).to_have_count(0)
        await console.click("Erase…")
        await console.dialog.get_by_role("textbox").fill(SCOPE)
        await console.click("Erase for good")
    alert = console.dialog.get_by_role("alert")
    await expect(alert).to_contain_text("The limit on erasures, 1 an hour, is reached. Try again in 1 hour, at ")
