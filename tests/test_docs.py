"""The manual's examples run, its links and commands exist, and its reference is what the code says."""

import ast
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from tests.plugins.providers.fake_server import serving

import dormio
from dormio.cli import _app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page, language):
    """A block that begins with a file's name is part of a package, which tests/test_install.py builds and tests."""
    found = re.findall(rf"(<!-- not run: .*-->\n+)?^```{language}\n((?s:.*?))^```", page.read_text(), re.MULTILINE)
    return [code for skipped, code in found if not skipped and not re.match(r"# \w+\.\w+\n", code)]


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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
async def test_the_examples_run(page, providers):
    namespace = {"__name__": "example"}
    for code in blocks(page, "python"):
        result = eval(compile(code, name(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), namespace)
        if inspect.iscoroutine(result):
            await result


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name)
def test_the_settings_are_accepted(page, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "memory.db")
    for settings in blocks(page, "toml"):
        Path("dormio.toml").write_text(settings)
        dormio.Memory.open(config={"enable": ["budgets"]})


async def test_the_readmes_conversation_is_what_the_chat_says():
    async with dormio.Memory.open() as memory:
        if await memory.host("onnx").embed(["hello"]) is None:
            pytest.skip("the default embedder cannot be downloaded")

    def undated(lines):
        return [re.sub(r"\d{4}-\d\d-\d\d", "DATE", line) for line in lines]

    [transcript] = blocks(ROOT / "README.md", "console")
    _, *sessions = transcript.split("$ dormio chat\n")
    assert sessions
    for lines in map(str.splitlines, sessions):
        said = "".join(f"{line[2:]}\n" for line in lines if line.startswith("> "))
        chat = subprocess.run([sys.executable, "-m", "dormio", "chat"], input=said, capture_output=True, text=True)
        assert undated(chat.stdout.splitlines()) == undated(line for line in lines if not line.startswith("> "))


def test_the_commands_and_their_flags_exist():
    root, unknown = typer.main.get_command(_app()), []
    for line in re.findall(r"(?:^|[`(]|\| )dormio ([a-z][^`|)#\n]*)", MANUAL, re.MULTILINE):
        command, words = root, line.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        unknown += [line for word in words if word.startswith("--") and word not in flags]
    assert unknown == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("contrib/*/README.md"))], ids=name)
def test_links_lead_somewhere(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert broken == []


def test_every_page_is_linked():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert [name(page) for page in PAGES[1:] if page.resolve() not in linked] == []


def test_every_sleep_phase_is_described_in_its_order():
    described = re.findall(r"^- `(\w+)`(\*?) ", (ROOT / "docs/guide/08-sleep.md").read_text(), re.MULTILINE)
    phases = dormio.Memory.open().registry["phases"]
    assert described == [(phase.name, "*" * getattr(phase, "nap", False)) for phase in phases]


def test_the_reference_is_what_the_code_says():
    generate = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
    committed = {page.name: page.read_text() for page in (ROOT / "docs/reference").glob("*.md")}
    assert committed == generate["pages"](), f"the reference is stale; run: {generate['COMMAND']}"
