"""Typed text is never lost or spliced, and nothing is done twice."""

import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE, SECRET

from dormio import Query
from dormio_active_memory import ActiveMemories
from dormio_server import mint
from dormio_skills import Skills

pytestmark = pytest.mark.asyncio(loop_scope="module")

OLD, THEIRS, MINE = "Budget: 100", "Budget: 1000", "Budget: 250"


async def section(console, memory):
    notes = ActiveMemories(memory)
    note = await notes.create(SCOPE, "Japan", content={"money": OLD})

    async def read():
        return (await notes.get(SCOPE, note.id)).sections["money"].content

    def write(text):
        return notes.update(SCOPE, note.id, [{"section": "money", "content": text}])

    await console.visit(f"active/{note.id}")
    return "Edit Money", "Markdown", read, write


async def title(console, memory):
    notes = ActiveMemories(memory)
    note = await notes.create(SCOPE, OLD)

    async def read():
        return (await notes.get(SCOPE, note.id)).title

    await console.visit(f"active/{note.id}")
    return "Rename", "Title", read, lambda text: notes.update(SCOPE, note.id, title=text)


async def fact(console, memory):
    record = await memory.remember(SCOPE, OLD)

    async def read():
        return (await memory.get(SCOPE, record.id)).text

    await console.visit(f"vault/{record.id}")
    return "Edit", "Text", read, lambda text: memory.update(SCOPE, record.id, text=text)


async def skill(console, memory):
    record = await memory.remember(SCOPE, OLD, layer="procedural", metadata={"status": "draft", "steps": ["pay"]})

    async def read():
        return (await Skills(memory).get(SCOPE, record.id)).text

    await console.visit("skills")
    return "Edit", "Description", read, lambda text: Skills(memory).edit(SCOPE, record.id, text=text)


async def closed(console, label):
    await expect(console.page.get_by_label(label, exact=True)).to_have_count(0)


@pytest.mark.parametrize("editor", [section, title, fact, skill])
async def test_a_conflict_shows_both_versions_and_the_person_chooses(start, editor):
    console, memory = await start()
    button, label, read, write = await editor(console, memory)

    for theirs, mine, choice, kept in [(THEIRS, MINE, "Save mine", MINE), ("Pay 5", "Pay 6", "Keep theirs", "Pay 5")]:
        await console.click(button)
        await console.fill(label, mine)
        await write(theirs)
        await console.click("Save")
        await expect(console.role("region", "Their version")).to_contain_text(theirs)
        await expect(console.role("region", "Your version")).to_contain_text(mine)
        assert await read() == theirs
        await console.click(choice)
        await closed(console, label)
        await expect(console.page.get_by_text(kept, exact=True).first).to_be_attached()
        assert await read() == kept


async def test_a_third_version_during_a_conflict_is_shown_too_and_other_fields_are_no_conflict(start):
    console, memory = await start()
    button, label, read, write = await fact(console, memory)
    await console.click(button)
    await console.fill(label, MINE)
    await write(THEIRS)
    await console.click("Save")
    await expect(console.role("region", "Their version")).to_contain_text(THEIRS)
    record = await write("Budget: 7")
    await console.click("Save mine")
    await expect(console.role("region", "Their version")).to_contain_text("Budget: 7")

    await memory.update(SCOPE, record.id, label="money")
    await console.click("Save mine")
    await closed(console, label)
    assert (await read(), (await memory.get(SCOPE, record.id)).label) == (MINE, "money")


async def test_a_new_section_does_not_overwrite_one_of_the_same_name(start):
    console, memory = await start()
    _, label, read, _ = await section(console, memory)
    await console.click("Add section")
    await console.fill("Name", "MONEY")
    await console.fill(label, MINE)
    await console.click("Save")
    await expect(console.role("region", "Their version")).to_contain_text(OLD)
    await console.click("Keep theirs")
    await closed(console, label)
    assert await read() == OLD


@pytest.mark.parametrize("editor", [section, fact, skill])
async def test_a_draft_outlasts_a_failed_save_back_a_reload_escape_and_an_expired_token(start, editor):
    console, memory = await start()
    page = console.page
    page.on("dialog", lambda dialog: dialog.accept())
    button, label, read, _ = await editor(console, memory)
    box = page.get_by_label(label, exact=True)
    await console.click(button)
    await console.fill(label, MINE)

    await page.route("**/api/v1/**", lambda route: route.abort())
    await console.click("Save")
    await expect(console.dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.unroute("**/api/v1/**")
    await page.go_back()
    await expect(console.role("textbox", "Message")).to_be_visible()
    await page.go_forward()
    await expect(box).to_have_value(MINE)
    await page.reload()
    await expect(box).to_have_value(MINE)
    await page.keyboard.press("Escape")
    await closed(console, label)
    await console.click(button)

    await console.expire_token()
    await console.click("Save")
    await console.fill("Token", mint(SECRET, SCOPE, subject="ana"))
    await console.click("Sign in")
    await expect(box).to_have_value(MINE)
    await console.click("Save")
    await closed(console, label)
    assert await read() == MINE


async def test_a_draft_is_never_shown_in_another_scope_or_to_another_person_and_ends_with_signing_out(start):
    console, memory = await start(signed_in=False)
    page = console.page
    await memory.remember(SCOPE, "Likes jazz")

    async def switch(scope):
        await page.get_by_role("button", name="Switch scope").click()
        await page.get_by_role("option").get_by_text(scope, exact=True).click()
        await expect(console.role("button", f"Switch scope: {scope}")).to_be_visible()

    async def type_a_draft():
        await console.visit("vault")
        await console.click("Add memory")
        await console.fill("Text", "A private thought")
        await page.keyboard.press("Escape")

    async def holds(text):
        await console.visit("vault")
        await console.click("Add memory")
        await expect(page.get_by_label("Text", exact=True)).to_have_value(text)
        await page.keyboard.press("Escape")

    async def come_back_as(subject):
        await console.expire_token()
        await console.visit("reminders")
        await console.fill("Token", mint(SECRET, "org:acme", subject=subject))
        await console.click("Sign in")

    await console.sign_in("org:acme")
    await switch(SCOPE)
    await type_a_draft()
    await switch("org:acme")
    await holds("")
    await switch(SCOPE)
    await come_back_as("ana")
    await holds("A private thought")

    await come_back_as("bo")
    await switch(SCOPE)
    await holds("")
    await type_a_draft()
    await console.click("Sign out")
    assert await page.evaluate("JSON.stringify([sessionStorage, localStorage])") == "[{},{}]"


@pytest.mark.parametrize(
    ("screen", "button", "typed", "submit", "kind"),
    [
        ("vault", "Add memory", {"Text": "Flew to Rome"}, "Remember", "event"),
        ("active", "New active memory", {"Title": "Rome"}, "Create", "active_memory"),
        ("reminders", "New reminder", {"Remind me to": "Pack", "Repeat": "daily"}, "Set reminder", "reminder"),
    ],
)
async def test_what_is_sent_again_after_a_lost_answer_is_stored_once(start, screen, button, typed, submit, kind):
    console, memory = await start()
    await console.visit(screen)
    await console.click(button)
    for label, text in typed.items():
        await console.fill(label, text)
    if kind == "event":
        await console.click("An event")
    await console.lose_next_answer()
    await console.click(submit)
    await expect(console.dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    await console.click(submit)
    await expect(console.page.get_by_role("dialog")).to_have_count(0)
    assert len(await memory.find(SCOPE, Query(kinds=(kind,)))) == 1


async def test_the_second_half_of_a_double_click_does_nothing_to_what_has_come_under_it(start):
    console, memory = await start()
    for text in ("Refund an order", "Close every ticket"):
        await memory.remember(SCOPE, text, layer="procedural", metadata={"status": "draft", "steps": [text[:5]]})
    await console.visit("skills")
    await console.role("button", "Approve").first.click()
    await expect(console.page.get_by_role("article")).to_have_count(1)
    await console.click_again()
    await console.click("Reject")
    await console.shows("Nothing to review")
    assert sorted(skill.status for skill in await Skills(memory).list(SCOPE)) == ["approved", "rejected"]

    await console.visit("vault")
    await console.rows("Memories").first.click(position={"x": 30, "y": 10})
    await expect(console.role("dialog", "Memory")).to_be_visible()
    await console.click_again()
    await expect(console.role("region", "Details")).to_be_visible()
