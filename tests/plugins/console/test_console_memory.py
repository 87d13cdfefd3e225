"""The vault, the graph, active memories, skills, reminders, sleep, export and erasure."""

import json
from datetime import timedelta

import pytest
from playwright.async_api import expect
from tests.plugins.console import sample
from tests.plugins.console.harness import NO_WEBGL, SCOPE

from dormio import Query
from dormio_active_memory import ActiveMemories
from dormio_reminders import Reminders
from dormio_skills import Skills

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def imported(start, name, text):
    console, memory = await start()
    await console.visit("vault")
    await console.drop(name, text)
    await console.click("Close")
    return console, memory


async def test_a_dropped_export_can_be_searched_and_viewed_as_of_a_date_with_sources_and_history(start):
    console, _ = await imported(start, "conversations.json", sample.chatgpt_export())
    rows = console.rows("Memories")
    await console.fill("Search memories", "satay sauce")
    await expect(rows.filter(has_text="satay")).to_contain_text("Keywords")
    await console.fill("Search memories", "")
    await console.page.get_by_role("button", name="Facts").click()
    await expect(rows.filter(has_text="Message")).to_have_count(0)
    home = rows.filter(has_text="home_city")
    await expect(home).to_contain_text("Lisbon")

    await console.fill("As of", "2024-03-02")
    await expect(home).to_contain_text("Oslo")
    await home.click()
    await expect(console.role("region", "History").get_by_role("listitem")).to_contain_text(["Lisbon", "Oslo"])
    await expect(console.role("region", "Source")).to_contain_text("Which houseplants")
    await console.role("link", "Open the conversation").click()
    await expect(console.page.get_by_role("log")).to_contain_text("A snake plant")


async def test_a_damaged_file_is_named_a_dry_run_stores_nothing_and_long_lists_have_pages(start):
    console, memory = await start()
    await console.visit("vault")
    await console.drop("broken.json", '{"results": [{"id": ')
    await expect(console.dialog.get_by_role("alert")).to_contain_text("broken.json")

    facts = json.dumps({"results": [{"id": str(n), "memory": f"Owns stamp number {n}"} for n in range(70)]})
    await console.page.get_by_label("Dry run").check()
    await console.drop("mem0.json", facts)
    await console.shows("Would add 70 records")
    assert await memory.find(SCOPE, Query()) == []

    await console.page.get_by_label("Dry run").uncheck()
    file = {"name": "mem0.json", "mimeType": "application/json", "buffer": facts.encode("utf-16")}
    await console.page.locator("input[type=file]").set_input_files(file)
    await console.shows("Added 70 records")
    await console.click("Close")
    await expect(console.rows("Memories")).to_have_count(50)
    await console.click("Show more")
    await expect(console.rows("Memories")).to_have_count(70)


async def test_a_different_file_of_the_same_name_replaces_the_first_only_when_asked_to(start):
    console, memory = await imported(start, "README.md", "Figs")
    for text, answer, shown, kept in (
        ("Boats", "Skip", None, ["Figs"]),
        ("Boats", "Replace", "Replaced the earlier README.md", ["Boats"]),
        ("Bees", "Keep both", "README (2).md", ["Boats", "README (2)\nBees"]),
    ):
        await console.drop("README.md", text)
        await console.shows("A different document has this name")
        await console.click(answer)
        await expect(console.dialog.get_by_text("A different document")).to_have_count(0)
        await expect(console.dialog.get_by_text("Importing…")).to_have_count(0)
        if shown:
            await console.shows(shown)
        assert [record.text for record in await memory.find(SCOPE)] == kept


async def test_a_file_that_is_not_unicode_is_pointed_out_and_its_encoding_can_be_named(start):
    console, memory = await start()
    await console.visit("vault")
    await console.click("Import")
    file = {"name": "README.md", "mimeType": "text/plain", "buffer": "Тверь".encode("cp1251")}
    await console.page.get_by_label("Dry run").check()
    await console.page.locator("input[type=file]").set_input_files(file)
    await console.shows("was read as Windows-1252")
    await console.page.get_by_label("Dry run").uncheck()
    await console.page.get_by_text("Encoding and dates").click()
    await console.fill("Encoding", "cp1251")
    await console.page.locator("input[type=file]").set_input_files(file)
    await console.shows("Added 1 record")
    assert [record.text for record in await memory.find(SCOPE)] == ["Тверь"]


async def test_a_memory_is_added_edited_pinned_and_forgotten(start):
    console, memory = await start()
    await console.visit("vault")
    await console.click("Add memory")
    await console.fill("Text", "Drinks tea")
    await console.click("Remember")
    await console.rows("Memories").click()
    await console.click("Edit")
    await console.fill("Text", "Drinks green tea")
    await console.click("Save")
    await console.click("Pin")
    await expect(console.role("button", "Unpin")).to_be_visible()
    assert [(r.text, r.pinned) for r in await memory.find(SCOPE, Query())] == [("Drinks green tea", True)]

    await console.click("Forget")
    await console.page.keyboard.press("Escape")
    await console.click("Forget")
    await console.click("Forget for good")
    await console.shows("Nothing is remembered yet")
    assert await memory.find(SCOPE, Query(history=True, hidden=True)) == []


async def test_the_graph_shows_clusters_neighbourhoods_and_paths(start):
    console, _ = await imported(start, "memory.json", sample.mcp_memory())
    page, canvas = console.page, console.page.locator(".canvas")
    await console.visit("graph")
    await console.drawn()
    await expect(console.role("complementary", "Graph details")).to_contain_text("Tidewater")

    await console.click("Find")
    await page.keyboard.type("kyoto\n")
    await console.click("Neighbourhood")
    await expect(canvas).to_have_attribute("aria-label", "4 nodes, 3 links; selected: Kyoto")
    await console.drawn()
    await console.click("Clear the selection")
    await page.get_by_label("Depth").select_option("2")
    await console.shows("9 nodes")

    await console.click("Find")
    await page.keyboard.type("kyoto\n")
    await console.click("Path to…")
    await page.keyboard.type("cello\n")
    await expect(console.rows("Path 1")).to_contain_text(["Kyoto", "Japan trip", "Ana", "Ingrid", "Cello"])


async def test_with_no_webgl_the_graph_is_explored_as_lists(start):
    console, _ = await imported(start, "memory.json", sample.mcp_memory([("Ana", "plays", "Cello")]))
    await console.page.evaluate(f"() => {NO_WEBGL}")
    await console.visit("graph")
    await console.shows("This browser has no WebGL")
    details = console.role("complementary", "Graph details")
    await details.get_by_role("button").click()
    await console.click("Cello", details)
    await console.click("Neighbourhood")
    await expect(console.role("heading", "Neighbourhood")).to_be_visible()
    await expect(details.get_by_role("group", name="plays")).to_contain_text("Ana")


async def test_a_node_is_drawn_where_a_click_selects_it(start):
    console, memory = await start()
    await memory.remember(SCOPE, "Plays the cello")
    await console.visit("graph")
    await console.drawn()
    canvas = console.page.locator(".canvas")
    for _ in range(2):  # selecting must not move it away
        await canvas.click(delay=400)
        await expect(console.role("heading", "Plays the cello")).to_be_visible()
        await console.click("Clear the selection")
        await console.click("Fit to the window")


async def test_an_active_memory_is_made_from_a_template_edited_with_a_preview_and_deleted_by_its_title(start):
    console, memory = await start()
    notes = ActiveMemories(memory)
    await console.visit("active")
    await console.click("Browse the templates")
    await console.fill("Title", "Japan in April")
    await console.dialog.get_by_text("Trip", exact=True).click()
    await console.shows("The plan, day by day.")
    await console.click("Create")

    await console.click("Edit Itinerary")
    await console.fill("Markdown", "- **Kyoto**\n- Nara")
    await expect(console.role("region", "Preview").get_by_role("listitem")).to_have_text(["Kyoto", "Nara"])
    await console.click("Save")
    await expect(console.role("region", "Itinerary").locator("strong")).to_have_text("Kyoto")

    await console.click("Delete")
    await console.dialog.get_by_role("textbox").fill("Japan")
    await expect(console.role("button", "Delete for good")).to_be_disabled()
    await console.dialog.get_by_role("textbox").fill("Japan in April")
    await console.click("Delete for good")
    await console.shows("No active memories yet")
    assert await notes.list(SCOPE) == []


async def test_an_active_memory_is_renamed_and_gains_a_section_and_the_vault_lists_only_what_is_written(start):
    console, memory = await start()
    note = await ActiveMemories(memory).create(SCOPE, "Japan", "trip")
    await console.visit(f"active/{note.id}")
    await console.click("Rename")
    await console.fill("Title", "Japan in April")
    await console.click("Save")
    await expect(console.role("heading", "Japan in April")).to_be_visible()
    await console.click("Add section")
    await console.fill("Name", "Gifts")
    await console.fill("Markdown", "Tea for Ingrid")
    await console.page.keyboard.press("Control+Enter")
    await expect(console.role("region", "Gifts")).to_contain_text("Tea for Ingrid")

    await console.visit("vault")
    await expect(console.rows("Memories")).to_have_count(2)
    await expect(console.role("button", "Working 2")).to_be_visible()
    await console.rows("Memories").filter(has_text="Tea for Ingrid").click()
    await console.click("Edit")
    await expect(console.role("region", "Gifts")).to_be_visible()


async def test_faulty_yaml_is_explained_and_kept_for_mending(start):
    console, _ = await start()
    await console.visit("active")
    await console.click("New active memory")
    await console.fill("Title", "Paper mill")
    await console.click("From YAML")
    await console.fill("Template, as YAML", "sections:\n  terms: [")
    await console.click("Create")
    await expect(console.dialog.get_by_role("alert")).to_contain_text("YAML")
    await console.fill("Template, as YAML", "sections:\n  terms: Prices and notice.")
    await console.click("Create")
    await expect(console.role("region", "Terms")).to_contain_text("Prices and notice.")


async def test_skills_are_reviewed_and_reminders_set_and_completed(start):
    console, memory = await start()
    for text in ("Refund an order", "Close every ticket"):
        await memory.remember(SCOPE, text, layer="procedural", metadata={"status": "draft", "steps": [text[:5]]})
    await console.visit("skills")
    for text, verdict in [("Refund", "Approve"), ("Close", "Reject")]:
        await console.click(verdict, console.page.get_by_role("article").filter(has_text=text))
    await console.shows("Nothing to review")
    statuses = {skill.text: skill.status for skill in await Skills(memory).list(SCOPE)}
    assert statuses == {"Refund an order": "approved", "Close every ticket": "rejected"}

    await console.visit("reminders")
    await console.click("New reminder")
    await console.fill("Remind me to", "Renew the passport")
    await console.click("Set reminder")
    await expect(console.dialog.get_by_role("alert")).to_contain_text("needs a time")
    await console.fill("Time", "2099-03-01T09:30")
    await console.click("Set reminder")
    await expect(console.rows("Reminders")).to_contain_text("Mar 1, 2099, 9:30")
    await console.click("Done")
    await console.shows("No reminders")
    assert [reminder.status for reminder in await Reminders(memory).list(SCOPE, finished=True)] == ["completed"]


async def test_a_skill_is_edited_switched_off_and_deleted(start):
    console, memory = await start()
    skills = Skills(memory)
    await memory.remember(SCOPE, "Refund", layer="procedural", metadata={"status": "approved", "steps": ["refund"]})
    await console.visit("skills")
    await console.page.get_by_role("button", name="Approved").click()
    await console.click("Edit")
    await console.fill("Description", "Refund an order")
    await console.fill("Steps", "find_order\n\n refund ")
    await console.click("Save")
    await expect(console.rows("Steps")).to_have_text(["find_order", "refund"])
    await console.click("Switch off")
    await expect(console.role("button", "Switch on")).to_be_visible()
    assert [(skill.text, skill.enabled) for skill in await skills.list(SCOPE)] == [("Refund an order", False)]

    await console.click("Delete")
    await console.click("Delete for good")
    await console.shows("No approved skills")
    assert await skills.list(SCOPE) == []


async def test_a_due_reminder_is_snoozed_and_cancelled(start):
    console, memory = await start()
    await Reminders(memory).create(SCOPE, "Water the fern", due=timedelta(milliseconds=1))
    await console.visit("reminders")
    await console.click("Snooze")
    await console.shows("Snoozed until")
    await console.click("Cancel")
    await console.shows("No reminders")
    await console.page.get_by_label("Include finished").check()
    await expect(console.rows("Reminders")).to_contain_text("Cancelled")


async def test_sleep_is_rehearsed_run_read_and_undone(start):
    console, memory = await imported(start, "conversations.json", sample.chatgpt_export())

    async def held():
        return sorted((r.text, r.importance) for r in await memory.find(SCOPE, Query())), await memory.edges(SCOPE)

    before = await held()
    await console.visit("sleep")
    await console.click("Dry run")
    await expect(console.dialog).to_contain_text('fact "Is allergic to peanuts"')
    assert await held() == before

    await console.click("Sleep now", console.dialog)
    await expect(console.role("dialog", "Sleep run")).to_contain_text('fact "Is allergic to peanuts"')
    assert await held() != before
    await console.click("Undo")
    await console.click("Undo the run")
    await console.shows("This run was undone")
    assert await held() == before


async def test_an_export_restores_what_was_erased_and_the_audit_log_names_both(start):
    console, memory = await start()
    await memory.remember(SCOPE, "Plays the cello")
    await memory.remember("org:acme/user:bo", "Plays the drums")
    await console.visit("privacy")
    async with console.page.expect_download() as download:
        await console.click("Download")
    export = (await (await download.value).path()).read_text()
    assert "drums" not in export

    await console.click("Erase…")
    await console.dialog.get_by_role("textbox").fill(SCOPE)
    await console.click("Erase for good")
    await console.shows("Erased 1 record and 0 links in 1 scope.")
    assert await memory.scopes("org:acme") == ["org:acme/user:bo"]
    await memory.flush()
    await console.visit("audit")
    await expect(console.rows("Entries").filter(has_text="by ana")).to_contain_text(["Erase", "Export"])

    await console.visit("vault")
    await console.drop("dormio-export.jsonl", export)
    assert [record.text for record in await memory.find(SCOPE, Query())] == ["Plays the cello"]
