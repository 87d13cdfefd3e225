"""A package that uses only public names brings a tool, a route, an MCP tool, a console screen and a doctor check."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from mcp import Client, StdioServerParameters
from playwright.async_api import expect
from tests.plugins.console.harness import Console, chromium, require_chromium
from tests.service import ANA, BEN, SECRET, bearer, process

SOURCE = Path(__file__).parents[2] / "contrib/support"
SUBJECT = "The <b>export</b> is broken"
OPEN_TICKET = f"""
import asyncio, dormio_support
from dormio import Agent
from dormio.testing import ScriptedModel, calls

async def main():
    async with Agent(ScriptedModel(calls(("open_ticket", {{"subject": {SUBJECT!r}}})), "OK.")) as agent:
        await agent.run("Something is broken", scope={ANA!r})

asyncio.run(main())
print(dormio_support.__file__)
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder that has the wheel's files, entry point included, and nothing of the checkout's."""
    folder = tmp_path_factory.mktemp("support")
    source = shutil.copytree(SOURCE, folder / "source", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True)
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "packages")
    return folder / "packages"


@pytest.fixture(autouse=True)
def installed(packages, own_folder, monkeypatch):
    for name, value in {"PYTHONPATH": packages, "DORMIO_EMBEDDER": "off", "DORMIO_SECRET": SECRET}.items():
        monkeypatch.setenv(name, str(value))
    Path("dormio.toml").write_text('enable = ["support"]\nplugins.support.max_open_tickets = 1')


@pytest.fixture
def open_ticket(packages):
    def use_the_tool():
        done = subprocess.run([sys.executable, "-c", OPEN_TICKET], check=True, stdout=subprocess.PIPE, text=True)
        assert done.stdout.startswith(str(packages))

    return use_the_tool


async def test_a_ticket_that_the_tool_opened_is_its_owners_to_list_and_to_close_on_the_screen(open_ticket):
    require_chromium()
    open_ticket()
    with process() as (_, url), httpx.Client(base_url=f"{url}/api/v1", timeout=60) as client:
        assert client.get("/tickets").status_code == 401
        [ticket] = client.get("/tickets", headers=bearer(ANA)).json()["items"]
        assert client.get("/tickets", headers=bearer(BEN)).json()["items"] == []
        closing = client.post(f"/tickets/{ticket['ticket_id']}/close", json={"resolution": "No"}, headers=bearer(BEN))
        assert closing.status_code == 404

        async with chromium() as browser:
            console = Console(await browser.new_page(), url)
            await console.sign_in(ANA)
            await console.role("link", "Tickets").click()
            await expect(console.rows("Tickets")).to_contain_text([SUBJECT])
            await console.click("Resolve")
            await console.fill("Resolution", "Sent by mail")
            await console.click("Close the ticket")
            await console.shows("No open tickets")
            await console.click("Closed")
            await expect(console.page.get_by_text("Sent by mail")).to_have_css("font-style", "italic")
            assert console.faults == []


@pytest.mark.parametrize(("config", "status"), [('enable = ["support"]\ndisable = ["support"]', 409), ("", 404)])
def test_its_routes_say_that_it_is_disabled_and_are_absent_if_it_was_never_enabled(config, status):
    Path("dormio.toml").write_text(config)
    with process() as (_, url):
        assert httpx.get(f"{url}/api/v1/tickets", headers=bearer(), timeout=60).status_code == status


async def test_an_mcp_client_sees_its_own_scopes_tickets(open_ticket):
    open_ticket()
    for scope, subjects in [(ANA, [SUBJECT]), (BEN, [])]:
        arguments = ["-m", "dormio", "mcp", "--scope", scope]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:
            listed = await client.call_tool("list_open_tickets", {})
        assert [ticket["subject"] for ticket in listed.structured_content["result"]] == subjects


def test_the_doctor_warns_of_a_backlog(open_ticket):
    def finding():
        done = subprocess.run([sys.executable, "-m", "dormio", "doctor", "--json"], check=True, stdout=subprocess.PIPE)
        [found] = [each for each in json.loads(done.stdout)["checks"] if each["check"] == "tickets"]
        return found["status"], found["message"]

    open_ticket()
    assert finding() == ("ok", "open tickets: 1")
    open_ticket()
    assert finding() == ("warning", '"org:acme" has 2 open tickets')
