"""The programs of docs/guide/11-clients.md, against a real service.

DORMIO_TEST_NPM_PREFIX  a folder in which that page's `npm install` has been run, as .ci/typescript does
"""

import ast
import asyncio
import os
import re
import subprocess
from pathlib import Path

import pytest
from tests.service import SECRET, serving
from tests.stores import unavailable

from dormio_server import mint

PAGE = (Path(__file__).parents[3] / "docs/guide/11-clients.md").read_text()


@pytest.fixture
async def example(monkeypatch):
    monkeypatch.setenv("TOKEN", mint(SECRET, "user:ana"))
    async with serving({"embedder": "off"}) as server:
        page = PAGE.replace("http://127.0.0.1:8000", server.url)
        yield lambda language: re.search(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


async def test_the_python_program_runs(example):
    await eval(compile(example("python"), "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {})


async def test_the_typescript_program_compiles_against_the_generated_types_and_runs(example):
    if not (prefix := os.environ.get("DORMIO_TEST_NPM_PREFIX")):
        unavailable("the npm packages are not installed: see .ci/typescript")
    Path("node_modules").symlink_to(Path(prefix, "node_modules"))
    misspelt = '// @ts-expect-error\nconst wrong = () => dormio.POST("/api/v1/memory/search", { body: { q: "a" } });\n'
    Path("agent.mts").write_text(example("ts") + misspelt)
    _, commands = example("sh").split("\n", 1)
    done = await asyncio.to_thread(subprocess.run, ["sh", "-ec", commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Lives in Porto" in done.stdout
