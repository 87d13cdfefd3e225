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


def test_the_guides_plugins_install_pass_their_tests_and_are_enabled(scripts, wheel, monkeypatch, tmp_path):
    def enabled():
        return {each["name"] for each in json.loads(run(scripts / "dormio", "plugins", "--json")) if each["enabled"]}

    install(scripts, wheel)
    built_in = enabled()
    for page, plugin in {"13-domain": "shop", "14-phase": "tidy", "15-context-strategy": "brisk"}.items():
        text = (ROOT / f"docs/guide/{page}.md").read_text()
        files = dict(re.findall(r"^```\w+\n# (\w+\.\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
        settings = files.pop("dormio.toml")
        (tmp_path / plugin).mkdir()
        monkeypatch.chdir(tmp_path / plugin)
        for name, content in files.items():
            Path(name).write_text(content)
        install(scripts, ".")
        run(scripts / "python", "-m", "pytest")
        assert enabled() == built_in
        Path("dormio.toml").write_text(settings)
        assert enabled() == built_in | {plugin}
