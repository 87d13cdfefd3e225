"""What is known of a person: their screen, and a speaker in the graph."""

import re

import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE

from dormio import Query

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def acquainted(start, **options):
    console, memory = await start(**options)
    said = {"2024-03-01": "I live in Oslo.", "2025-05-20": "I live in Lisbon now.", "2025-06-01": "I love chess."}
    for day, text in said.items():
        await memory.add_messages(SCOPE, [{"role": "user", "content": text, "timestamp": f"{day}T12:00:00Z"}])
    await memory.remember(SCOPE, "Answer in metric units", always=True)
    await memory.remember(SCOPE, "The vet sees the dog in spring", always=False)
    await console.visit("person")
    return console, memory


async def test_what_every_answer_gets_is_set_apart_and_the_rest_is_by_topic_with_source_and_history(start):
    console, memory = await acquainted(start)
    await expect(console.rows("In every answer")).to_contain_text(["metric units", "Lives in Lisbon"])
    standing = [hit.record.text for hit in (await memory.briefing(SCOPE)).hits if hit.part == "standing"]
    assert await console.rows("In every answer").count() == len(standing)
    home = console.rows("In every answer").filter(has_text="Lives in Lisbon")
    await expect(home).to_contain_text("Until May 20, 2025: Lives in Oslo")
    await expect(home).to_contain_text("From what they said, May 20, 2025")
    await expect(console.rows("Pets")).to_contain_text("Added directly")
    await expect(console.rows("Interests")).to_contain_text("chess")

    await home.get_by_role("link").click()
    await expect(console.role("region", "Source")).to_contain_text("I live in Lisbon now.")
    await expect(console.role("region", "History")).to_contain_text("Lives in Oslo")
    await console.click("Close")
    await console.fill("Find in what is known", "zeppelin")
    await console.shows("Nothing that is known has those words.")


async def test_an_edit_and_a_forgetting_on_the_screen_reach_the_next_briefing(start):
    console, memory = await acquainted(start)
    await console.rows("In every answer").filter(has_text="metric").get_by_role("link").click()
    await console.click("Edit")
    await console.fill("Text", "Answer in imperial units")
    await console.click("Save")
    await expect(console.role("region", "History")).to_contain_text("Answer in metric units")
    await console.click("Close")
    await expect(console.rows("In every answer").filter(has_text="imperial")).to_contain_text(": Answer in metric")

    await console.rows("Interests").get_by_role("link").click()
    await console.click("Forget")
    await console.click("Forget for good")
    await expect(console.role("list", "Interests")).to_have_count(0)
    told = await memory.briefing(SCOPE, "chess units")
    assert "imperial" in told.standing
    assert "metric" not in told
    assert "chess" not in told


async def test_a_fact_is_added_given_to_every_answer_and_taken_out(start):
    console, memory = await start()
    await console.visit("person")
    await console.shows("Nothing is known of this person yet")
    await console.click("Add")
    await console.fill("Text", "The dog is <b>deaf</b>")
    await console.click("Remember")
    await expect(console.rows("In every answer")).to_contain_text("The dog is <b>deaf</b>")

    await console.click("Take out of every answer")
    await expect(console.rows("Pets")).to_have_count(1)
    assert not (await memory.briefing(SCOPE)).standing
    await console.click("Give to every answer")
    await expect(console.rows("In every answer")).to_have_count(1)
    assert "deaf" in (await memory.briefing(SCOPE)).standing


async def test_a_typed_message_shows_its_briefing_and_is_not_stored(start):
    console, memory = await acquainted(start, max_memory_tokens=120)
    for number in range(30):
        await memory.remember(SCOPE, f"Shelf {number} of the archive holds ledger number {number + 100}", always=False)
    await console.page.reload()
    await console.fill("Try a message", "when does the vet see the dog?")
    await console.click("Show the briefing")
    await expect(console.rows("Likely to bear on it").first).to_contain_text("The vet sees the dog")
    told = await memory.briefing(SCOPE, "when does the vet see the dog?", max_tokens=120)
    assert await console.role("region", "Briefing").locator("pre").text_content() == told

    await console.page.get_by_label("Why is something left out?").select_option(index=1)
    await expect(console.role("region", "Briefing").get_by_role("status")).to_contain_text("Left out")
    assert len(await memory.find(SCOPE, Query(kinds=("message",)))) == 3


async def test_what_an_organisation_holds_is_marked_and_another_user_is_not_shown(start):
    console, memory = await start()
    await memory.remember("org:acme", "Sign off as Acme", always=True)
    await memory.remember("org:acme/user:bo", "Plays the drums", always=True)
    await console.visit("person")
    await expect(console.rows("In every answer")).to_contain_text(["from org:acme"])
    await expect(console.role("button", "Take out of every answer")).to_have_count(0)
    await expect(console.page.get_by_role("main")).not_to_contain_text("drums")


async def test_a_speakers_node_lists_their_own_facts_and_words_with_speaker_and_date(start):
    console, memory = await start()
    lines = [("Isadora", "Hi Robert! I live in Porto now.")]
    for number in range(12):
        lines += [
            ("Robert", f"Hey Isa, well done {number}! I am so glad that it went well."),
            ("Isadora", f"I rowed for {number + 20} minutes today."),
        ]
    chat = [
        {"role": "user", "name": name, "content": text, "timestamp": "2025-05-20T12:00:00Z"} for name, text in lines
    ]
    await memory.add_messages(SCOPE, chat, conversation="c")
    await memory.sleep(SCOPE, phases=["entity_links"])
    await console.visit("graph")
    await console.click("Isadora", console.role("group", "Speakers"))
    await expect(console.role("group", "Facts about them")).to_have_text("Lives in Porto Isadora · May 20, 2025")
    await console.click("Show more")
    await expect(console.role("group", "In their own words").get_by_role("button")).to_have_count(13)
    await expect(console.role("complementary", "Graph details")).not_to_contain_text(re.compile("well done|Hi Robert"))
    await console.click("Clear the selection")
    await expect(console.role("group", "Speakers")).to_have_text("Isadora")
