"""Signing in, scopes, the keyboard, a phone, and text that tries to be markup."""

import json

import pytest
from fastapi import FastAPI
from playwright.async_api import expect
from tests.plugins.console import sample
from tests.plugins.console.harness import SCOPE, SECRET, serving

from dormio.testing import calls
from dormio_active_memory import ActiveMemories
from dormio_console import console_router
from dormio_reminders import Reminders
from dormio_server import create_app, create_router, mint

pytestmark = pytest.mark.asyncio(loop_scope="module")

SCREENS = {
    "Person": "Nothing is known of this person yet",
    "Vault": "Nothing is remembered yet",
    "Graph": "There is nothing to draw yet",
    "Active memories": "No active memories yet",
    "Skills": "Nothing to review",
    "Reminders": "No reminders",
    "Sleep": "This scope has not slept yet",
    "Usage": "The budgets plugin is off",
    "Traces": "The traces plugin is off",
    "Audit log": "This needs the role owner or admin",
    "Export and erase": "Export and erase cover",
}


async def test_the_links_token_leaves_the_address_and_lasts_until_signing_out(start):
    console, _ = await start()
    page = console.page
    assert page.url == f"{console.url}/"
    await page.reload()
    await console.click("Sign out")
    await page.reload()

    for pasted, fault in [("not a tøken", "That is not a token"), (mint(SECRET, SCOPE, hours=-1), "was refused")]:
        await console.fill("Token", pasted)
        await console.click("Sign in")
        await expect(page.get_by_role("alert")).to_contain_text(fault)
    await console.fill("Token", f" {console.url}/#token={mint(SECRET, 'user:bo')} ")
    await page.keyboard.press("Enter")
    await expect(console.role("button", "Switch scope: user:bo")).to_be_visible()


async def test_under_a_prefix_on_a_phone_each_screen_fits_and_says_why_it_is_empty(start):
    def mounted(agent, verifier):
        app = FastAPI(lifespan=create_app(agent, verifier).router.lifespan_context)
        for router in (create_router(agent, verifier), console_router()):
            app.include_router(router, prefix="/tools/memory")
        return app

    phone = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
    console, _ = await start(app=mounted, prefix="/tools/memory", page=phone, signed_in=False)
    await console.sign_in(role=None)
    for screen, explanation in SCREENS.items():
        await console.click("Menu")
        await console.role("link", screen).click()
        await console.shows(explanation)
        assert await console.page.locator("main").evaluate("main => main.scrollWidth") == 360, screen


async def test_switching_scope_shows_that_scopes_memories_and_never_a_siblings(start):
    console, memory = await start(signed_in=False)
    for scope, text in [("org:acme", "Opens at nine"), (SCOPE, "Likes jazz"), ("org:acme/user:b&o#1", "Likes folk")]:
        await memory.remember(scope, text)
    await console.sign_in("org:acme")
    await console.visit("vault")
    rows = console.rows("Memories")
    await expect(rows).to_have_count(1)

    for scope, text in [(SCOPE, "Likes jazz"), ("org:acme/user:b&o#1", "Likes folk")]:
        await console.page.get_by_role("button", name="Switch scope").click()
        await console.page.get_by_role("option", name=scope).click()
        await expect(rows).to_contain_text([text, "Opens at nine"])
        await expect(rows).to_have_count(2)
    await console.page.reload()
    await expect(rows.first).to_contain_text("Likes folk")
    await rows.last.click()
    await expect(console.dialog).to_contain_text("from org:acme")
    await expect(console.role("button", "Forget")).to_have_count(0)


async def test_the_keyboard_alone_finds_a_memory_and_gets_the_focus_back(start):
    console, memory = await start()
    await memory.remember(SCOPE, "Plays the cello")
    await memory.remember(SCOPE, "Rows on Sundays")
    keyboard, row = console.page.keyboard, console.page.get_by_role("link", name="Plays the cello")
    await keyboard.press("Control+k")
    await expect(console.role("combobox", "Go to")).to_be_focused()
    await keyboard.type("vau\n")
    await expect(console.rows("Memories").first).to_contain_text("Rows")
    await keyboard.press("/")
    await keyboard.insert_text("cello")
    await expect(console.rows("Memories").first).to_contain_text("cello")
    assert "cello" not in console.page.url

    await console.tab_to(row)
    await keyboard.press("Enter")
    await expect(console.dialog).to_contain_text("Plays the cello")
    await keyboard.press("Escape")
    await expect(row).to_be_focused()


async def test_the_theme_follows_the_system_until_one_is_chosen(start):
    console, _ = await start(page={"color_scheme": "dark"})
    body = console.page.locator("body")
    dark = await body.evaluate("body => getComputedStyle(body).backgroundColor")
    await console.click("Theme: system")
    await console.page.reload()
    await expect(console.role("button", "Theme: light")).to_be_visible()
    await expect(body).not_to_have_css("background-color", dark)


async def test_a_screen_that_cannot_reach_the_server_says_so_and_tries_again(start):
    console, _ = await start()
    await console.page.route("**/api/v1/reminders?*", lambda route: route.abort(), times=1)
    await console.visit("reminders")
    await expect(console.page.get_by_role("alert")).to_contain_text("cannot be reached")
    await console.click("Try again")
    await console.shows("No reminders")


async def test_stored_text_never_becomes_markup_or_a_request(start):
    asked, elsewhere = [], FastAPI()
    elsewhere.get("/{path}")(lambda path: asked.append(path))
    async with serving(elsewhere) as other:
        tag = f'<img id=planted src="{other}/tag" onerror="document.title=1">'
        hostile = "\n\n".join(
            [
                tag,
                "<script id=planted>document.title=1</script>",
                f"![chart]({other}/image) [site]({other}/link) **strong**",
                "[a](javascript:alert(1)) [b](JaVa&#9;Script:alert(1)) <javascript:alert(1)> [c](data:text/html,x)",
                f"[d][r] [e](//{other.removeprefix('http://')}/bare) [f](#token=x)\n\n[r]: vbscript:x",
                f"| {tag} |\n|---|\n| `{tag}` |",
            ]
        )
        booking = calls(("book_table", {"restaurant": tag, "guests": 1}), text=hostile)
        tools = [sample.booking_tool([])]
        console, memory = await start(booking, tools=tools, interrupt_before_tools=["book_table"])
        page = console.page

        async def holds_only_text(where):
            await expect(where).to_contain_text("<img id=planted")
            await expect(page.locator("#planted, #app script, #app img:not([src$='logo.svg'])")).to_have_count(0)
            targets = await page.locator(".prose a").evaluate_all("links => links.map(link => link.href)")
            assert [target for target in targets if not target.startswith(other)] == []

        await console.say(hostile)
        await holds_only_text(console.role("region", "Approval needed"))
        await expect(page.locator(".reply strong")).to_have_text("strong")
        await expect(console.role("link", "Image: chart")).to_have_attribute("rel", "noopener noreferrer")

        note = await ActiveMemories(memory).create(SCOPE, tag, content={"plan": hostile})
        await Reminders(memory).create(SCOPE, tag, condition=tag)
        await memory.remember(SCOPE, tag, layer="procedural", metadata={"status": "draft", "steps": [tag]})
        for screen in (f"active/{note.id}", "reminders", "skills", "vault"):
            await console.visit(screen)
            await expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#/{screen.split('/')[0]}")
            await holds_only_text(page.locator("main .card").first)
        await console.drop("<b>.json", json.dumps({"results": [{"id": "1", "memory": hostile}]}))
        await console.drop("memory.json", sample.mcp_memory([(tag, "knows", "Bo")]))
        await console.visit("graph")
        await console.click("Find")
        await holds_only_text(page.get_by_role("listbox"))
    assert asked == []


async def test_markdown_built_to_be_slow_or_deep_is_shown_as_written(start):
    texts = ["*a " * 3000 + "*", "> " * 5000 + "deep", "- " * 5000 + "deep", "[a](" * 2000, f"*a*{' ' * 9000}*b*"]
    console, memory = await start()
    note = await ActiveMemories(memory).create(SCOPE, "Odd", content={f"part {n}": t for n, t in enumerate(texts)})
    await console.visit(f"active/{note.id}")
    for number, text in enumerate(texts):
        assert await console.page.locator("section > div").nth(number).text_content() == text.strip()
