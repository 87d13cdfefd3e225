"""The manual's examples run, and nothing that a user can name is missing from it."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import pytest
from tests.plugins.providers.fake_server import serving

import dormio
from dormio.contracts.hooks import PROTOCOLS
from dormio.hosting.discovery import catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
EXAMPLE = re.compile(r"(<!-- not run: .*-->\n+)?^```python\n((?s:.*?))^```", re.MULTILINE)


def examples(page):
    return [code for skipped, code in EXAMPLE.findall(page.read_text()) if not skipped]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def providers(monkeypatch):
    """Examples that use a provider's own client reach a stand-in."""
    with serving() as server:
        variables = {"OPENAI_BASE_URL": f"{server.url}/v1", "ANTHROPIC_BASE_URL": server.url, "no_proxy": "127.0.0.1"}
        variables |= {"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
async def test_the_examples_run(page, providers):
    namespace = {"__name__": "example"}
    for code in examples(page):
        program = compile(code, name(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        result = (
            await asyncio.to_thread(eval, program, namespace) if "asyncio.run(" in code else eval(program, namespace)
        )
        if inspect.iscoroutine(result):
            await result


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_is_linked():
    assert [name(page) for page in PAGES[1:] if f"{page.name})" not in MANUAL] == []


@pytest.fixture
def registry():
    return dormio.Memory.open(config={"enable": catalogue().built_in}).registry


def test_every_hook_plugin_and_command_is_documented(registry):
    wanted = [f"dormio_{kind}" for kind in PROTOCOLS] + [f"`{plugin}`" for plugin in registry.plugins]
    wanted += [f"dormio {command.name}" for command in registry["commands"]]
    assert [word for word in wanted if word not in MANUAL] == []


def test_every_setting_is_documented(registry):
    reference = (ROOT / "docs/settings.md").read_text()
    assert [field for field in dormio.Settings.model_fields if f"`{field}`" not in reference] == []
    fields = [(p.name, field) for p in registry.plugins.values() for field in type(p.host.settings).model_fields]
    assert [(plugin, field) for plugin, field in fields if f"`{field}`" not in MANUAL] == []


def test_every_public_name_is_documented():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in dormio.__all__ if f"`{name}`" not in reference] == []
