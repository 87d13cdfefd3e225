"""The screens that plugins add."""

import httpx
import pytest
from playwright.async_api import expect
from tests.plugins.console.harness import SCOPE, SECRET

from dormio import Agent, PluginError
from dormio.testing import plugin
from dormio_console import Screen
from dormio_server import JwtVerifier, create_app

pytestmark = pytest.mark.asyncio(loop_scope="module")

WHOSE = """
import { html, Page, useSession } from "./console.js";
export default ({ id }) => html`<${Page} title="Hive"><p class="hive">${useSession().me.scope} ${id}</p><//>`;
"""


@pytest.fixture
def screen(tmp_path):
    def make(path, script=WHOSE, **options):
        (folder := tmp_path / "screens" / path).mkdir(parents=True, exist_ok=True)
        (folder / "index.js").write_text(script)
        return Screen(path, path.title(), folder, **options)

    return make


def app_with(*screens, **config):
    agent = Agent(plugins=[plugin("bees", screens=screens)], config=config, embedder="off")
    return create_app(agent, JwtVerifier(SECRET))


async def test_a_screen_takes_its_place_in_the_menu_and_a_broken_one_spoils_no_other(start, screen):
    hive, broken = screen("hive", group="Memory", order=25), screen("broken", "export default 1 +")
    (hive.folder / "style.css").write_text(".hive { color: rgb(1, 2, 3); }")
    console, _ = await start(given=[plugin(screens=[broken, hive])], disable=["screen.reminders"])
    await expect(console.role("navigation", "Screens").locator("> *")).to_have_text(
        "Chat, Memory, Person, Vault, Graph, Active memories, Skills, Hive, Sleep, "  # noqa: SIM905
        "Operate, Usage, Traces, Audit log, Export and erase, Plugins, Broken".split(", ")
    )
    await console.role("link", "Broken").click()
    await console.shows("This could not be loaded")
    await console.visit("hive/7")
    await expect(console.page.get_by_text(f"{SCOPE} 7")).to_have_css("color", "rgb(1, 2, 3)")


async def test_only_a_screens_page_files_are_served_and_none_when_the_console_is_off(screen):
    hive = screen("hive")
    for private in (hive.folder / "settings.py", hive.folder / "keys.json", hive.folder.parent / "beside.js"):
        private.write_text("private")

    async def status(app, path):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            return (await client.get(f"/console-screens/{path}")).status_code

    app = app_with(hive)
    assert await status(app, "hive/index.js") == 200
    for path in ("hive/settings.py", "hive/keys.json", "hive/%2e%2e/beside.js", "hive/a%00.js", "wasps/index.js"):
        assert await status(app, path) == 404, path
    assert await status(app_with(hive, plugins={"server": {"console": False}}), "hive/index.js") == 404


async def test_a_screen_that_is_taken_misnamed_or_missing_is_refused(screen, tmp_path):
    for path, fault in [("vault", "taken by the console"), ("skills", "is taken by"), ("a b", "may hold only")]:
        with pytest.raises(PluginError, match=fault):
            app_with(screen(path))
    with pytest.raises(PluginError, match=r"has no index\.js"):
        Screen("hive", "Hive", tmp_path)
