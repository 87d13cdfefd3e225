import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from dotenv import dotenv_values
from importlib_metadata import distribution
from packaging.requirements import Requirement
from tests.stores import unavailable

from dormio.cli import main

ROOT = Path(__file__).parents[3]
EVERYTHING = "fastapi,webapp,chats,billing,postgres,mongodb,docker-compose,sre-starter"
KINDS = ("backend", "context-strategy", "extractor", "detector", "phase", "domain")
COMMIT = "0123456789abcdef0123456789abcdef01234567"


@pytest.fixture
def init(monkeypatch, capsys):
    def invoke(*arguments, status=0, command="init", install=False):
        monkeypatch.setattr(sys, "argv", ["dormio", command, *map(str, arguments), *["--no-install"] * (not install)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed.err if status else printed.out

    return invoke


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    """Puts this in place of the installer's record of Dormio's source."""

    def record(direct_url):
        (folder := tmp_path / "site/dormio-0.1.0.dist-info").mkdir(parents=True)
        for name in ("METADATA", "entry_points.txt"):
            (folder / name).write_text(distribution("dormio").read_text(name))
        if direct_url:
            (folder / "direct_url.json").write_text(json.dumps(direct_url))
        monkeypatch.syspath_prepend(folder.parent)

    return record


def python(*arguments, cwd=".", **variables):
    environment = {name: value for name, value in os.environ.items() if name != "DORMIO_STORE"} | variables
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(*sources):
    """Into a folder of their own, with nothing downloaded."""
    site = Path("installed").absolute()
    python("-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, *sources)
    return str(site)


def requirements(folder):
    listed = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]["dependencies"]
    return {requirement.name: requirement for requirement in map(Requirement, listed)}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_smallest_project_passes_its_tests_and_remembers_across_runs(init):
    init("help-desk")
    assert "2 passed" in python("-m", "pytest", cwd="help-desk")
    python("-m", "help_desk", "My boat is called Petrel.", cwd="help-desk", DORMIO_EMBEDDER="off")
    assert "Petrel" in python("-m", "help_desk", "What is my boat called?", cwd="help-desk", DORMIO_EMBEDDER="off")
    assert Path("help-desk/memory.db").exists()


def test_a_project_with_only_the_router_passes_its_tests(init):
    init("api", "--components", "fastapi", command="create")
    assert "test_past_conversations_are_not_served PASSED" in python("-m", "pytest", "-v", cwd="api")


def test_a_project_with_every_component_installs_and_passes_its_tests_in_a_fresh_clone(init):
    init("desk", "--components", EVERYTHING, "--model", "anthropic:some-model")
    assert requirements("desk")["dormio"].extras == {"server", "postgres", "anthropic"}
    assert f'"dormio @ {ROOT.as_uri()}"' in Path("desk/pyproject.toml").read_text()  # or pip would ask an index
    Path("desk/.env").unlink()
    site = install("./desk", *(str(requirements("desk")[name]) for name in ("dormio-mongodb", "dormio-sre")))
    assert "8 passed" in python("-m", "pytest", cwd="desk", PYTHONPATH=site)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_plugin_passes_its_tests(init, kind):
    init("--plugin", kind, "my-idea")
    report = python("-m", "pytest", "-v", cwd="my-idea")
    assert "PASSED" in report
    assert ("TestConformance" in report) == (kind == "backend")


@pytest.mark.parametrize("spelling", ["context strategy", "Context_Strategy", "context", "strategy"])
def test_a_context_strategy_may_be_spelt_as_people_write_it(init, spelling):
    init("--plugin", spelling, "brief")
    assert "dormio_context_strategies" in Path("brief/dormio_brief/__init__.py").read_text()


def test_the_six_plugins_install_and_work_with_the_settings_that_their_readmes_give(init):
    settings = {"enable": [], "plugins": {}}
    for kind in KINDS:
        init("--plugin", kind, f"dormio-my-{kind}")
        given = tomllib.loads(Path(f"dormio-my-{kind}/README.md").read_text().split("```toml")[1].split("```")[0])
        settings["enable"] += given.pop("enable")
        settings["plugins"] |= given.pop("plugins", {})
        settings |= given
    variables = {f"DORMIO_{k.upper()}": v if isinstance(v, str) else json.dumps(v) for k, v in settings.items()}
    variables |= {"PYTHONPATH": install(*(f"./dormio-my-{kind}" for kind in KINDS)), "DORMIO_EMBEDDER": "off"}
    found = {
        each["check"]: each for each in json.loads(python("-m", "dormio", "doctor", "--json", **variables))["checks"]
    }
    assert (found["plugins"]["status"], found["store"]["message"]) == ("ok", "my-backend answers")


def test_what_is_written_is_tidy_python(init):
    init("all/everything", "--components", EVERYTHING)
    init("all/least")
    init("all/router", "--components", "fastapi")
    for kind in KINDS:
        init("--plugin", kind, f"all/a-{kind}")
    python("-m", "ruff", "check", "--no-cache", "--extend-select", "I,B,UP", "all")
    python("-m", "ruff", "format", "--no-cache", "--check", "all")
    assert [name for name, text in contents("all").items() if "{{" in text or "\n%" in text] == []


@pytest.mark.parametrize(
    ("components", "source", "services"),
    [
        (EVERYTHING, ROOT, {"app", "worker", "postgres", "mongodb"}),
        ("docker-compose", f"git+https://example.org/dormio@{COMMIT}", {"app"}),
    ],
    ids=["everything", "alone"],
)
def test_the_compose_file_is_valid(init, components, source, services):
    if not shutil.which("docker-compose"):
        unavailable("docker-compose is not on the PATH")
    init("desk", "--components", components, "--source", source)
    printed = subprocess.check_output(["docker-compose", "config", "--format", "json"], cwd="desk")
    found, saved = json.loads(printed)["services"], dotenv_values("desk/.env")
    assert set(found) == services
    assert found["app"]["environment"]["DORMIO_SECRET"] == saved["DORMIO_SECRET"]
    assert {port["host_ip"] for service in found.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    if "postgres" in services:
        assert f":{saved['POSTGRES_PASSWORD']}@postgres/" in found["worker"]["environment"]["DATABASE_URL"]
        assert found["app"]["build"]["additional_contexts"] == {"dormio": str(ROOT)}
        assert f"s|{ROOT.as_uri()}|" in Path("desk/Dockerfile").read_text()


def test_secrets_are_fresh_private_and_only_in_a_file_that_git_ignores(init):
    printed = init("one", "--components", EVERYTHING)
    init("two")
    saved = dotenv_values("one/.env")
    secrets = {saved[name] for name in ("DORMIO_SECRET", "POSTGRES_PASSWORD", "MONGODB_PASSWORD")}
    assert len(secrets | {dotenv_values("two/.env")["DORMIO_SECRET"]}) == 4
    for secret in secrets:
        assert [name for name, text in (contents("one") | {"output": printed}).items() if secret in text] == [".env"]
    assert Path("one/.env").stat().st_mode & 0o077 == 0
    subprocess.run(["git", "init", "-q", "one"], check=True)
    assert subprocess.check_output(["git", "check-ignore", ".env", ".env.example"], cwd="one") == b".env\n"


def test_an_existing_file_is_never_overwritten_and_nothing_is_half_written(init):
    Path("desk").mkdir()
    Path("desk/README.md").write_text("Mine")
    Path("desk/.env").symlink_to("nowhere")
    assert "already has .env, README.md" in init("desk", status=2)
    assert contents("desk") == {"README.md": "Mine"}

    Path("other").mkdir()
    Path("other/tests").write_text("A file where a folder is needed")
    assert "nothing was written" in init("other", status=2)
    assert list(contents("other")) == ["tests"]

    Path("third/.venv").mkdir(parents=True)
    assert "--no-install" in init("third", status=2, install=True)


def test_it_writes_into_the_current_folder_beside_other_files(init, monkeypatch):
    Path("My Agent").mkdir()
    monkeypatch.chdir("My Agent")
    Path("notes.txt").write_text("Mine")
    init(".")
    assert {"notes.txt", "my_agent/agent.py"} < set(contents("."))


@pytest.mark.parametrize("name", ["json", "class", "dormio", "2024", "test", "numpy"])
def test_a_name_that_would_break_an_import_gets_a_prefix(init, name):
    init(name)
    assert Path(name, f"my_{name}", "agent.py").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["desk", "--components", "postgress"], 'did you mean "postgres"'),
        (["desk", "--plugin", "widget"], "choose among backend, context-strategy"),
        (["desk", "--plugin", "phase", "--components", "billing"], "are for a project"),
        (["desk", "--plugin", "phases"], 'did you mean "phase"'),
        (["desk", "--model", "gpt"], "provider:name"),
        (["desk", "--source", "missing"], "neither a URL nor a path"),
        (["desk", "--source", "."], "not a Dormio checkout"),
        (["desk", "--source", "git+https://ana:pass/word@example.org/dormio"], "cannot be read"),
        (["sqlite", "--plugin", "backend"], "is taken"),
        (["merge", "--plugin", "phase"], "is taken"),
        (['a"b'], "cannot name a package"),
        (["x" * 41], "up to 40"),
        ([""], "empty"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_no_file(init, arguments, message):
    [line] = init(*arguments, status=2).splitlines()
    assert message in line
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("recorded", "written"),
    [
        ("https://ghp_token@example.org/dormio.git", "https://example.org/dormio.git"),
        ("https://ana:token@example.org:8443/dormio?access=token", "https://example.org:8443/dormio"),
        ("ssh://git:token@example.org/dormio", "ssh://git@example.org/dormio"),
    ],
)
def test_a_git_source_is_pinned_to_its_commit_without_credentials(init, installed_from, recorded, written):
    installed_from({"url": recorded, "vcs_info": {"vcs": "git", "commit_id": COMMIT, "requested_revision": "main"}})
    printed = init("desk", "--components", "sre-starter,docker-compose")
    assert {name: each.url for name, each in requirements("desk").items()} == {
        "dormio": f"git+{written}@{COMMIT}",
        "dormio-sre": f"git+{written}@{COMMIT}#subdirectory=contrib/sre",
    }
    assert "left out" in printed
    assert "token" not in printed


@pytest.mark.parametrize("recorded", [None, {"url": "file:///no/such/checkout", "dir_info": {}}])
def test_a_source_that_is_unknown_or_gone_must_be_given(init, installed_from, recorded):
    installed_from(recorded)
    assert "add --source" in init("desk", status=2)
    init("desk", "--source", ROOT)
    assert requirements("desk")["dormio"].url == ROOT.as_uri()


def test_the_wheel_ships_every_template_and_becomes_the_source(init):
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", Path("my wheels").absolute(), cwd=ROOT)
    [wheel] = Path("my wheels").absolute().glob("*.whl")
    site = install(wheel)
    templates = "dormio_starter/templates"
    assert contents(Path(site, templates)) == contents(ROOT / "plugins" / templates)
    python("-m", "dormio", "init", "desk", "--no-install", PYTHONPATH=site)
    assert requirements("desk")["dormio"].url == wheel.as_uri()
    assert "contrib folder" in init("other", "--components", "mongodb", "--source", wheel, status=2)


def test_when_pip_fails_the_files_stay_and_the_error_says_how_to_finish(init, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    error = init("desk", status=2, install=True)
    assert "pip failed" in error
    assert 'pip install -e ".[test]"' in error
    assert Path("desk/.venv/pyvenv.cfg").exists()
    assert Path("desk/pyproject.toml").exists()
