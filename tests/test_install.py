"""Dormio as a new user meets it: installed into a new environment, away from the checkout."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, said=None):
    done = subprocess.run(list(map(str, command)), input=said, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(scripts, source):
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        scripts / "python",
        "install",
        "--no-deps",
        "--no-build-isolation",
        source,
    )


@pytest.fixture
def scripts(tmp_path):
    """A new environment. It borrows this one's libraries, but not its editable Dormio, so nothing is downloaded."""
    venv.create(folder := tmp_path / "environment", symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "dormio" not in library.name:
            (packages / library.name).symlink_to(library)
    return folder / "bin"


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for folder in ("src", "plugins"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture
def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


@pytest.fixture
def git_url(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *command)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_the_chat_remembers_across_a_restart(scripts, origin, request):
    install(scripts, request.getfixturevalue(origin))
    assert "environment" in run(scripts / "python", "-c", "import dormio; print(dormio.__file__)")
    run(scripts / "dormio", "chat", said="My boat is called Petrel.\n")
    assert "Petrel" in run(scripts / "dormio", "chat", said="What is my boat called?\n")


def test_the_tutorials_plugin_installs_and_adds_a_context_strategy(scripts, wheel):
    blocks = re.findall(r"^```(?:python|toml)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    code, project, config, test = blocks
    Path("brisk").mkdir()
    Path("brisk/dormio_brisk.py").write_text(code)
    Path("brisk/pyproject.toml").write_text(project)
    install(scripts, wheel)
    install(scripts, "./brisk")

    def enabled():
        return {
            plugin["name"]: plugin["enabled"] for plugin in json.loads(run(scripts / "dormio", "plugins", "--json"))
        }

    assert enabled()["brisk"] is False
    Path("dormio.toml").write_text(config)
    assert enabled()["brisk"] is True
    run(scripts / "python", "-c", test)
