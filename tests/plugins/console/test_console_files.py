"""What the router serves. These need no browser."""

import re
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI

import dormio_console

STATIC = Path(dormio_console.__file__).with_name("static")


@pytest.fixture
async def client():
    app = FastAPI()
    app.include_router(dormio_console.console_router(), prefix="/memory")
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
        yield client


async def test_the_page_allows_nothing_inline_evaluated_framed_or_foreign(client):
    response = await client.get("/memory", follow_redirects=True)
    assert response.url.path == "/memory/"
    policy = response.headers["content-security-policy"]
    assert {"default-src 'self'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} <= set(
        policy.split("; ")
    )
    assert not re.search(r"unsafe|\*|http|data:|blob:", policy)


async def test_a_file_that_has_not_changed_is_not_sent_again(client):
    first = await client.get("/memory/console/app.js")
    assert first.headers["content-type"].startswith("text/javascript")
    again = await client.get("/memory/console/app.js", headers={"If-None-Match": first.headers["etag"]})
    assert again.status_code == 304


@pytest.mark.parametrize("path", ["missing.js", "vendor", "", "%2e%2e/__init__.py", "a%00b", "a" * 5000], ids=len)
async def test_only_the_consoles_own_files_are_served(client, path):
    assert (await client.get(f"/memory/console/{path}")).status_code == 404


def test_each_vendored_library_has_its_licence_and_is_listed():
    listed = (STATIC / "vendor/README.md").read_text()
    folders = [folder for folder in (STATIC / "vendor").iterdir() if folder.is_dir()]
    assert folders
    assert [f.name for f in folders if f"`{f.name}`" not in listed or not list(f.glob("LICENSE*"))] == []


def test_each_icon_in_use_is_in_the_sprite():
    plugins = STATIC.parents[1]
    files = [*plugins.rglob("*.js"), *plugins.glob("*/__init__.py")]
    source = "".join(path.read_text() for path in files if "vendor" not in path.parts)
    used = set(re.findall(r'(?:icon=|icon: |Icon} name=)"([\w-]+)"', source))
    assert used
    assert used - set(re.findall(r'id="([\w-]+)"', (STATIC / "vendor/lucide/icons.svg").read_text())) == set()
