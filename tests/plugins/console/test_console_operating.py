"""Sleep's reports, budgets and the audit log say what is so."""

import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE

from dormio import Changes, Edge, Query, Record
from dormio.testing import plugin
from dormio_budgets import Budgets, Limits

pytestmark = pytest.mark.asyncio(loop_scope="module")

BO = "org:acme/user:bo"


class Shelving:
    """Puts each crate on the shelf.

    This paragraph is for programmers.
    """

    name = "shelve_crates"

    async def run(self, sleep):
        shelf, crates = Record.entity("Shelf"), await sleep.find(Query(kinds=("crate",)))
        return Changes(add=[shelf], link=[Edge(source=each.id, relation="LIES_ON", target=shelf.id) for each in crates])


class Silent:
    name = "say_nothing"

    async def run(self, sleep):
        return Changes()


async def test_a_preview_explains_any_plugins_phase_in_sentences_and_pages_to_its_end(start):
    console, memory = await start(given=[plugin("depot", phases=[Shelving(), Silent()])])
    await memory.commit(SCOPE, Changes(add=[Record(text=f"Crate {n}", kind="crate") for n in range(1328)]))
    await console.visit("sleep")
    await console.click("Dry run")
    await console.shows("Sleep would make 1,329 changes.")
    await console.dialog.get_by_text("Puts each crate on the shelf.", exact=True).click()
    changes = console.rows("Changes: Shelve crates")
    await expect(changes.first).to_have_text('Adds the name "Shelf".')
    await console.click("Last")
    await console.shows("1,301–1,329 of 1,329")
    await expect(changes.last).to_have_text('Links the crate "Crate 1327" to the name "Shelf" (lies on).')
    await console.dialog.get_by_text("phases had nothing to do").click()
    await console.shows("The plugin “depot” adds this phase, and does not describe it.")
    assert await console.dialog.get_by_text("does not describe it").count() == 1

    await console.click("Sleep now", console.dialog)
    await console.role("dialog", "Sleep run").get_by_text("Shelve crates").click()
    await console.click("Last")
    await expect(changes.last).to_have_text('Links the crate "Crate 1327" to the name "Shelf" (lies on).')
    await console.click("Undo")
    await console.lose_next_answer()
    await console.click("Undo the run")
    await console.shows("This run was undone")
    await memory.flush()
    await console.visit("audit")
    await expect(console.rows("Entries")).to_contain_text(
        [
            "Undid a sleep: deleted 1 entity and removed 1,328 links.",
            "Sleep, in the phase “Shelve crates”: added 1 entity and made 1,328 links.",
            "Added 1,328 crates.",
        ]
    )


async def test_sleep_at_an_organisation_says_what_it_leaves_out_and_includes_it_if_asked(start):
    console, memory = await start(signed_in=False)
    for scope in (SCOPE, BO):
        await memory.remember(scope, "Is allergic to peanuts")

    async def tagged():
        return [bool(await memory.find(scope, Query(metadata={"risk": "hazard"}))) for scope in (SCOPE, BO)]

    await console.sign_in("org:acme")
    await console.visit("sleep")
    await console.shows("A run here leaves out the scopes below this one.")
    await console.click("Sleep now")
    await console.shows("The scopes below were left out")
    await console.page.get_by_label("Include the 2 scopes below").check()
    await console.click("Dry run")
    await console.shows("Sleep would make 2 changes in 3 scopes.")
    assert await tagged() == [False, False]

    await console.click("Sleep now", console.dialog)
    await expect(console.role("dialog", "Sleep with the scopes below")).to_contain_text("2 changes in 3 scopes.")
    assert await tagged() == [True, True]
    await console.rows("Scopes").filter(has_text=BO).click()
    await console.shows('Changes the fact "Is allergic to peanuts": it is marked as speaking of a hazard.')
    await console.click("Undo")
    await console.click("Undo the run")
    await console.shows("This run was undone")
    assert await tagged() == [True, False]


async def test_a_money_budget_on_a_model_with_no_price_warns_first_and_its_refusals_are_logged(start):
    console, memory = await start("Hello.", enable=["budgets"])
    await console.visit("usage")
    await console.click("Set budget")
    await console.fill("US dollars a day", "0.00004")
    await console.shows("No price is known for scripted, so a limit in dollars would refuse every chat")
    await expect(console.role("button", "Save")).to_be_disabled()
    await console.page.get_by_label("Save it anyway").check()
    await console.click("Save")
    await console.shows("a limit in dollars refuses every chat")
    await expect(console.role("region", "Cost today")).to_contain_text("of $0.00004")

    await console.visit("chat")
    await console.say("Hi")
    await expect(console.page.get_by_role("alert")).to_contain_text("has no price")
    await expect(console.page.get_by_role("alert")).not_to_contain_text("Try again in")
    await memory.flush()
    await console.visit("audit")
    await expect(console.rows("Entries").filter(has_text="by ana")).to_contain_text(
        [
            f"Refused a model call: the model has no price, so the budget of $0.00004 a day of {SCOPE} cannot be kept.",
            "Set the budget to $0.00004 a day.",
        ]
    )


async def test_a_budget_is_not_saved_over_one_that_was_set_meanwhile(start):
    console, memory = await start(enable=["budgets"])
    await console.visit("usage")
    await console.click("Set budget")
    await console.fill("Tokens a day", "250")
    await Budgets(memory).set_limits(SCOPE, Limits(daily_tokens=1000, monthly_tokens=9000))
    await console.click("Save")
    await expect(console.role("region", "Their version")).to_contain_text("1000")
    await console.click("Save mine")
    await console.shows("The budget is set.")
    assert await Budgets(memory).limits(SCOPE) == Limits(daily_tokens=250, monthly_tokens=9000)
