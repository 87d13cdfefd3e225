"""Pictures of every screen, on a desktop and a phone, light and dark.

python -m tests.plugins.console.screenshots FOLDER [NAME ...]
"""

import asyncio
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.plugins.console import sample
from tests.plugins.console.harness import SCOPE, SECRET, Console, chromium, serving

from dormio import Agent
from dormio.testing import ScriptedModel, calls
from dormio_active_memory import ActiveMemories
from dormio_reminders import Reminders
from dormio_server import JwtVerifier, create_app

SIZES = {"desktop": {"width": 1280, "height": 840}, "phone": {"width": 390, "height": 800}}
CONFIG = {
    "enable": ["budgets", "traces", "ask_user"],
    "disable": ["scheduler"],
    "interrupt_before_tools": ["book_table"],
    "plugins": {"budgets": {"monthly_cost": 0.5, "prices": {"scripted": {"input": 3, "output": 15}}}},
}
DINNER = """Since you are in **Lisbon** and Ingrid is vegetarian, two places by the river would suit you both:

1. **Horta do Cais** has a vegetarian menu, and keeps peanuts out of its kitchen.
2. **O Miradouro** is quieter, but you would need to mention your allergy.

Shall I book one?"""
BOOKING = {"restaurant": "Horta do Cais", "guests": 2, "note": "One peanut allergy"}
SCRIPT = [DINNER, calls(("book_table", BOOKING)), "Booked. I have also emailed Ingrid; the reference is HC-482913."]
TRIP = {
    "travellers": "Ana and Marta. Ana is **allergic to peanuts**.",
    "itinerary": "| Days | Place |\n|---|---|\n| 1–4 | Kyoto |\n| 5–7 | Kanazawa |",
    "to_do": "- [x] Flights\n- [ ] Rail pass",
}


class Clock:
    behind = timedelta()

    def __call__(self):
        return datetime.now(UTC) - self.behind


async def furnish(agent, clock):
    memory, dice = agent.memory, random.Random(1)
    for days in range(29, 0, -1):
        clock.behind = timedelta(days)
        await agent.run("Hello. " * dice.randint(50, 900), scope=f"{SCOPE}/app:watch", conversation=str(days))
    await memory.erase(f"{SCOPE}/app:watch")  # its usage stays
    clock.behind = timedelta()
    await ActiveMemories(memory).create(SCOPE, "Japan in April", "trip", content=TRIP)
    await ActiveMemories(memory).create(SCOPE, "Spring release", "project")
    await Reminders(memory).create(SCOPE, "Renew the passport", due=timedelta(days=3))
    await Reminders(memory).create(SCOPE, "Water the fern", repeat="weekly")
    skill = {"status": "draft", "steps": ["find_restaurant", "book_table", "add_to_calendar"]}
    await memory.remember(SCOPE, "Book a dinner", layer="procedural", searchable=False, metadata=skill)


async def tour(console, model, picture):
    page = console.page
    await page.goto(console.url)
    await console.shows("Sign in to Dormio")
    await picture("sign-in")
    await console.sign_in()
    await picture("chat-empty")
    await console.visit("vault")
    await console.drop("conversations.json", sample.chatgpt_export())
    await picture("import")
    await console.click("Close")
    await picture("vault")
    await console.rows("Memories").filter(has_text="home_city").click()
    await console.shows("History")
    await picture("memory")

    await console.visit("person")
    await console.fill("Try a message", "any ideas for dinner?")
    await picture("person")
    await console.click("Show the briefing")
    await picture("person-briefing")

    model.script, model.requests = SCRIPT, []
    await console.visit("chat")
    await console.say("Where should I take my sister for dinner?")
    await console.say("Can you book the first one? My favourite wine is vinho verde.")
    await picture("chat")
    await console.click("Approve")
    await console.shows("Possible fabrication")
    await picture("chat-finding")

    await console.visit("vault")
    await console.drop("memory.json", sample.mcp_memory())
    await console.visit("graph")
    await console.drawn()
    await picture("graph")
    await console.click("Find")
    await page.keyboard.type("Tidewater\n")
    await picture("graph-selected")
    await console.click("Neighbourhood")
    await console.shows("Whole graph")
    await picture("graph-neighbourhood")

    for screen in ("skills", "reminders", "usage", "audit", "privacy", "traces"):
        await console.visit(screen)
        await picture(screen)
    await console.rows("Traces").nth(1).click()
    await picture("trace")
    await console.visit("sleep")
    await console.click("Sleep now")
    await console.shows("Sleep run")
    await picture("sleep")
    await console.visit("active")
    await picture("active")
    await console.click("New active memory")
    await picture("active-new")
    await console.click("Cancel")
    await page.get_by_role("link", name="Japan in April").click()
    await picture("active-one")
    await console.click("Edit Itinerary")
    await picture("active-edit")


async def main(folder, names):
    model, clock = ScriptedModel("A reply. " * 60), Clock()
    with tempfile.TemporaryDirectory() as temporary:
        tools = [sample.booking_tool([])]
        agent = Agent(model, tools=tools, store=f"{temporary}/memory.db", config=CONFIG, clock=clock)
        async with serving(create_app(agent, JwtVerifier(SECRET))) as url, chromium() as browser:
            page = await browser.new_page(viewport=SIZES["desktop"], reduced_motion="reduce")

            async def picture(name):
                if names and name not in names:
                    return
                for size in ("phone", "desktop"):
                    await page.set_viewport_size(SIZES[size])
                    await page.wait_for_timeout(700)
                    for theme in ("dark", "light"):
                        await page.emulate_media(color_scheme=theme)
                        await page.screenshot(path=folder / f"{name}-{size}-{theme}.png")

            await furnish(agent, clock)
            await tour(console := Console(page, url), model, picture)
            print(*console.faults, sep="\n")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
