"""A real server, and a real Chromium that is signed in to it."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field

import pytest
from playwright.async_api import Page, async_playwright, expect
from tests.service import SECRET, running

from dormio_server import mint

SCOPE = "org:acme/user:ana"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
PATIENCE_MS = 60_000
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--enable-unsafe-swiftshader",  # WebGL on a machine with no GPU
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
NO_WEBGL = """{
    const getContext = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
        return kind.includes("webgl") ? null : getContext.call(this, kind, ...rest);
    };
}"""
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.querySelector("main").dispatchEvent(drop);
}"""


def require_chromium():
    if not CHROMIUM:
        unavailable = pytest.fail if os.environ.get("DORMIO_TEST_NO_SKIPS") else pytest.skip
        unavailable("the console's tests need Chromium on PATH (on Debian: apt-get install chromium)")


@contextlib.asynccontextmanager
async def chromium(*flags):
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        # Some tests point XDG_DATA_HOME at a folder that is gone before the browser is.
        env = {name: value for name, value in os.environ.items() if name != "XDG_DATA_HOME"}
        yield await playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags], env=env)


@contextlib.asynccontextmanager
async def serving(app):
    async with running(app) as client:
        yield client.url


@dataclass
class Console:
    page: Page
    url: str
    faults: list[str] = field(default_factory=list)
    """Uncaught errors, breaches of the content security policy, server faults and requests to anywhere else."""

    def __post_init__(self):
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._logged)
        self.page.on("request", self._requested)

    def _logged(self, message):
        refused = message.text.startswith("Failed to load resource") and "/api/v1/" in message.location["url"]
        if message.type == "error" and (not refused or "status of 500" in message.text):
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"a request for {request.url}")

    async def sign_in(self, scope=SCOPE, role="owner"):
        await self.page.goto(f"{self.url}/#token={mint(SECRET, scope, role=role, subject='ana')}")
        await expect(self.page.get_by_role("textbox", name="Message")).to_be_visible()

    async def expire_token(self, route="**"):
        """The next request to this route carries a token that has expired."""
        expired = {"authorization": f"Bearer {mint(SECRET, SCOPE, hours=-1)}"}
        await self.page.route(f"**/api/v1/{route}", lambda r: r.continue_(headers=r.request.headers | expired), times=1)

    async def lose_next_answer(self):
        """The next POST reaches the server, and its answer does not come back."""
        lost = []

        async def lose(route):
            if lost or route.request.method != "POST":
                await route.continue_()
            else:
                lost.append(await route.fetch())
                await route.abort()

        await self.page.route("**/api/v1/**", lose)

    async def click_again(self):
        """The second half of a double click, on whatever is under the mouse by now."""
        await self.page.mouse.down(click_count=2)
        await self.page.mouse.up(click_count=2)

    async def visit(self, screen):
        await self.page.goto(f"{self.url}/#/{screen}")

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last

    def role(self, role, name):
        return self.page.get_by_role(role, name=name, exact=True)

    def rows(self, name):
        return self.role("list", name).get_by_role("listitem")

    async def click(self, name, within=None):
        await (within or self.page).get_by_role("button", name=name, exact=True).click()

    async def fill(self, label, text):
        await self.page.get_by_label(label, exact=True).last.fill(text)

    async def shows(self, text):
        await expect(self.page.get_by_text(text).last).to_be_visible()

    async def say(self, text):
        await self.fill("Message", text)
        await self.click("Send")
        await expect(self.page.get_by_role("log")).to_have_attribute("aria-busy", "false")

    async def drop(self, name, text):
        await expect(self.role("heading", "Vault")).to_be_visible()
        await self.page.evaluate(DROP, [name, text])
        await expect(self.rows("Imports").first).to_contain_text(name)
        await expect(self.rows("Imports").first).not_to_contain_text("Importing")

    async def tab_to(self, target, key="Tab"):
        await expect(target).to_be_visible()
        for _ in range(40):
            await self.page.keyboard.press(key)
            if await target.evaluate("target => target === document.activeElement"):
                return
        raise AssertionError(f"the keyboard does not reach {target}")

    async def drawn(self):
        await expect(self.page.locator(".canvas")).to_have_attribute("aria-busy", "false")
