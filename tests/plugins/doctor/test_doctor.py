import asyncio
import json
import secrets
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from tests.plugins.providers.fake_server import Answer, serving
from tests.postgres_server import ask

from dormio import SYSTEM, Memory
from dormio.cli import main
from dormio.testing import WordEmbedder

ANA = "user:ana"
KEY = "sk-private-key"
WORDS = """
from dormio import hookimpl
from dormio.testing import WordEmbedder

class Words:
    name = "words"
    def accepts(self, setting): return setting == "words"
    def open(self, setting): return WordEmbedder()

@hookimpl
def dormio_embedders(): return [Words()]
"""
BROKEN_PHASE = """
from dormio import hookimpl

class Broken:
    name = "broken"
    async def run(self, sleep): raise RuntimeError

@hookimpl
def dormio_phases(): return [Broken()]
"""


@pytest.fixture
def dormio(monkeypatch, capsys):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE", "PGSSLMODE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dormio", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def doctor(dormio):
    """Returns a function from a check's name to its findings, as lines. Every report is held to the same promises."""

    def examine(*arguments):
        status, printed = dormio("doctor", "--json", *arguments)
        report = json.loads(printed)
        problems = [each for each in report["checks"] if each["status"] == "problem"]
        assert (status, report["ok"]) == ((1, False) if problems else (0, True))
        assert all(each["fix"] for each in report["checks"] if each["status"] in ("problem", "warning"))
        assert KEY not in printed
        lines = [(each["check"], "{status}: {message}; {fix}".format(**each)) for each in report["checks"]]
        return lambda check: "\n".join(line for name, line in lines if name == check)

    return examine


@pytest.fixture
def install(tmp_path, monkeypatch):
    def add(name, code):
        module = f"plugin_{secrets.token_hex(4)}"
        (record := tmp_path / module / f"{module}-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[dormio]\n{name} = {module}\n")
        (record.parent / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(record.parent)
        return str(record.parent)

    return add


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so that no other test's server can take it
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def configure(text):
    Path("dormio.toml").write_text(text)


def use(store, work, embedder="off"):
    async def opened():
        async with Memory.open(store, embedder=embedder) as memory:
            return await work(memory)

    return asyncio.run(opened())


def remember(store, embedder="off"):
    use(store, lambda memory: memory.remember(ANA, "Keeps bees"), embedder)


def test_a_new_set_up_with_no_model_is_healthy_and_stays_empty(dormio, tmp_path):
    status, printed = dormio("doctor")
    assert status == 0
    assert "note     model     no chat model" in printed
    assert f"sqlite at {tmp_path / 'default.db'}: there is no store yet" in printed
    assert list(tmp_path.iterdir()) == []


def test_the_default_embedder_is_not_downloaded(doctor, monkeypatch, tmp_path):
    monkeypatch.delenv("DORMIO_EMBEDDER")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "note: onnx:Xenova/all-MiniLM-L6-v2 is downloaded on first use" in doctor()("embedder")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "not valid TOML"),
        ('modle = "x"', 'did you mean "model"'),
        ('secret = { env = "UNSET_VARIABLE" }', "UNSET_VARIABLE"),
        ('enable = ["budget"]', 'did you mean "budgets"'),
        ('context = "jat"', "jat"),
    ],
)
def test_broken_settings_are_reported_and_the_files_are_still_checked(doctor, text, message):
    configure(text)
    Path(".env").touch()
    Path(".env").chmod(0o644)
    found = doctor()
    assert found("config").startswith("problem")
    assert message in found("config")
    assert found("store").startswith("skipped")
    assert "chmod 600" in found("safety")


def test_a_refused_plugin_is_named_without_the_secrets_in_its_error(doctor, install):
    install("leaky", f"raise ValueError('cannot use {KEY} at redis://ana:hunter2@cache')")
    assert 'note: "leaky" is installed and not enabled' in doctor()("plugins")
    Path(".env").write_text(f"SHOP_KEY={KEY}\nDORMIO_ENABLE=leaky")
    found = doctor()("plugins")
    assert found.startswith('problem: plugin "leaky"')
    assert "hunter2" not in found


def test_two_packages_that_offer_one_name_are_a_warning(doctor, install):
    install("rules", WORDS)
    assert 'each offer a plugin named "rules"' in doctor()("plugins")


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("plugins.otel.content = true", '[plugins.otel] has no effect, since that plugin is not enabled; name "otel"'),
        (
            'tenants."org:acme".plugins.budgets.daily_tokens = 9',
            "[plugins.budgets] has no effect outside `dormio serve`",
        ),
        ('disable = ["audit"]\nplugins.audit.keep_days = 9', 'take "audit" out of "disable"'),
    ],
)
def test_settings_for_a_plugin_that_is_off_are_a_warning(doctor, text, finding):
    configure(text)
    [_, warning] = doctor()("plugins").splitlines()
    assert warning.startswith("warning")
    assert finding in warning


def test_an_unusable_sqlite_store_is_a_problem_and_is_left_alone(doctor):
    Path("notes.db").write_text("Not a database, though it is long enough to be taken for one." * 9)
    remember("newer.db")
    with closing(sqlite3.connect("newer.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for store, message in {
        "notes.db": "not a Dormio store",
        "newer.db": "upgrade Dormio",
        "notes.db/below.db": "cannot be opened",
        ".": "cannot be opened",
        f"mysql://ana:{KEY}@db/memory": "no enabled plugin accepts it",
    }.items():
        found = doctor("--store", store)("store")
        assert found.startswith("problem")
        assert message in found
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_older_schema_is_reported_and_not_migrated(doctor, monkeypatch):
    remember("memory.db")
    monkeypatch.setattr("dormio_sqlite.database.MIGRATIONS", ("schema.sql", "format2.sql", "next.sql"))
    before = Path("memory.db").read_bytes()
    found = doctor("--store", "memory.db")("store")
    assert found.startswith("warning: sqlite")
    assert "the schema is version 2" in found
    assert Path("memory.db").read_bytes() == before


def test_an_empty_postgres_database_stays_empty(doctor, empty_database):
    assert "no store yet" in doctor("--store", empty_database)("store")
    assert not asyncio.run(ask(empty_database, "SELECT 1 FROM pg_namespace WHERE nspname = 'dormio'"))


def test_a_postgres_that_is_down_is_a_problem(doctor, closed_port):
    found = doctor("--store", f"postgresql://ana:{KEY}@127.0.0.1:{closed_port}/memory")("store")
    assert found.startswith("problem")
    assert "cannot be reached" in found


def test_missing_vectors_are_counted_until_the_fix_is_run(dormio, doctor, install, store, monkeypatch):
    remember(store, WordEmbedder(8))
    install("words", WORDS)
    for name, value in {"ENABLE": "words", "EMBEDDER": "words", "STORE": store}.items():
        monkeypatch.setenv(f"DORMIO_{name}", value)
    for arguments in (["--live"], []):
        assert "by keyword: 1; run `dormio reembed`" in doctor(*arguments)("vectors")
    dormio("reembed")
    found = doctor("--live")
    assert [found(check)[:2] for check in ("store", "embedder", "vectors")] == ["ok"] * 3


def test_no_plugin_is_started_and_the_file_keeps_its_bytes(doctor, install):
    remember("memory.db")
    code = """
from pathlib import Path
from dormio import hookimpl

class Busy:
    name = "busy"
    async def __aenter__(self): Path("started").touch()
    async def __aexit__(self, *error): pass
    async def observe(self, event): pass

@hookimpl
def dormio_observers(): return [Busy()]
"""
    install("busy", code)
    configure('enable = ["busy"]\nplugins.scheduler.cron = "* * * * * *"')
    before = Path("memory.db").read_bytes()
    assert doctor("--store", "memory.db")("workers").startswith("ok")
    assert Path("memory.db").read_bytes() == before
    assert not Path("started").exists()


@pytest.mark.parametrize("embedder", ["onnx:./no-such-folder", "ollama:nomic-embed-text", "nonsense"])
def test_an_embedder_that_does_not_work_is_a_problem(doctor, monkeypatch, closed_port, embedder):
    monkeypatch.setenv("OLLAMA_HOST", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("DORMIO_EMBEDDER", embedder)
    assert doctor()("embedder").startswith("problem")


def test_paid_models_are_called_only_when_asked(doctor, monkeypatch):
    configure("model_options.streaming = true")  # all that the fake server speaks
    with serving() as server:
        for name, value in {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": server.url, "DORMIO_MODEL": "openai:m"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("DORMIO_EMBEDDER", "openai:e")
        found = doctor()
        assert (found("model")[:2], found("embedder")[:4], server.bodies) == ("ok", "note", [])
        monkeypatch.setenv("DORMIO_EMBEDDER", "off")
        assert "openai:m answers" in doctor("--live")("model")
        assert len(server.bodies) == 1
        server.answers = [Answer(status=401)]
        assert "the key was not accepted" in doctor("--live")("model")


def test_each_tenants_model_is_checked(doctor, closed_port):
    configure(f"""
        model = "openai:m"
        [tenants."org:local"]
        model_options.base_url = "http://127.0.0.1:{closed_port}/v1"
        [tenants."org:same"]
        instructions = "Be brief."
    """)
    default, local = doctor()("model").splitlines()
    assert default.startswith("problem: openai models need a key: set OPENAI_API_KEY")
    assert local.startswith(f'problem: tenant "org:local": nothing listens at 127.0.0.1:{closed_port}')


def test_postgres_needs_a_worker_whose_heart_beats(doctor, postgres_store):
    def beat(seconds_ago):
        def put(memory):
            at = (memory.now() - timedelta(seconds=seconds_ago)).isoformat()
            worker = {"name": "w1", "started_at": at, "seen_at": at}
            return memory.host("scheduler").state.put(SYSTEM, "worker/w1", worker)

        use(postgres_store, put)
        return doctor("--store", postgres_store)("workers")

    assert doctor("--store", postgres_store)("workers").startswith("problem: no worker is running")
    assert beat(-600).startswith("ok: 1 running")
    assert beat(50).startswith("problem: the worker w1 has stalled")


def test_a_failed_job_is_a_problem_even_with_no_schedule(doctor, install, postgres_store, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", install("broken", BROKEN_PHASE))
    monkeypatch.setenv("DORMIO_STORE", postgres_store)
    configure('enable = ["broken"]\nplugins.scheduler = { cron = "off", retries = 0 }')
    remember(postgres_store)
    assert doctor()("workers").startswith("ok")
    subprocess.run([sys.executable, "-m", "dormio", "worker", "--once"], capture_output=True)
    assert doctor()("workers").startswith("problem: jobs that failed and ran out of retries: 1")


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        (f'secret = "{KEY}"', "problem: the secret is under 32 bytes"),
        (f'secret = "{"ab" * 30}"', "problem: the secret is under 32 bytes or repetitive"),
        (f'model_options.api_key = "{KEY}"', 'warning: dormio.toml holds a secret in "model_options.api_key"'),
        (f'store = "postgresql://ana:{KEY}@db/memory"', 'warning: dormio.toml holds a secret in "store"'),
        ('plugins.server.jwks_url = "http://login.example/keys"', 'problem: "jwks_url" is not an https URL'),
        ('plugins.server.jwks_url = "https://login.example/keys"', "warning: tokens that the identity provider"),
        ('tenants."org:acme".trust_edits = true', 'warning: "trust_edits"'),
        ('disable = ["redaction"]', 'warning: "redaction" is disabled'),
        ('plugins.redaction.patterns.shop_key = "SHOP-[0-9]+"\nmodel_options.max_tokens = 9', "ok: no unsafe"),
        ('secret = { env = "STRONG" }', "ok: no unsafe"),
    ],
)
def test_unsafe_settings_are_found(doctor, monkeypatch, text, finding):
    monkeypatch.setenv("STRONG", secrets.token_hex(32))
    configure(text)
    assert finding in doctor()("safety")


def test_a_remote_postgres_should_require_tls(doctor):
    configure('disable = ["postgres"]')  # so that nothing connects
    assert "may be unencrypted" in doctor("--store", "postgresql://db.example/memory")("safety")
    assert doctor("--store", "postgresql://db.example/memory?sslmode=verify-full")("safety").startswith("ok")


def test_an_env_file_belongs_outside_git(doctor):
    Path(".env").touch(0o600)
    subprocess.run(["git", "init", "-q"], check=True)
    assert doctor()("safety").startswith("warning: git does not ignore .env")
    Path(".gitignore").write_text(".env\n")
    assert doctor()("safety").startswith("ok")
    subprocess.run(["git", "add", "--force", ".env"], check=True)
    assert doctor()("safety").startswith("problem: git tracks .env")


def checking(body):
    return f"""
from dormio import hookimpl
from dormio_doctor import Check, Result

async def run(examination):
    {body}

@hookimpl
def dormio_checks(): return [Check("bees", run)]
"""


def test_a_plugins_check_reads_the_store_only_once_there_is_one(doctor, install):
    body = """async with examination.open() as memory:
        return [Result("bees", "note", f"{await memory.scopes()}, live: {examination.live}")]"""
    install("bees", checking(body))
    assert not doctor()("bees")
    configure('enable = ["bees"]')
    assert doctor("--store", "memory.db")("bees").startswith("skipped: it needs a store")
    assert not Path("memory.db").exists()
    remember("memory.db")
    assert ANA in doctor("--store", "memory.db")("bees")
    assert "live: True" in doctor("--store", "memory.db", "--live")("bees")


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("raise KeyError('quokka')", 'problem: the check of plugin "bees" failed: KeyError'),
        ("return 'fine'", 'problem: the check of plugin "bees" did not return a list of Result'),
        (f"return [Result('bees', 'problem', 'bad {KEY}', 'change {KEY}')]", "problem: bad [hidden]; change [hidden]"),
    ],
)
def test_a_plugins_check_cannot_stop_the_others_or_print_a_secret(doctor, install, monkeypatch, body, finding):
    monkeypatch.setenv("HIVE_KEY", KEY)
    install("bees", checking(body))
    configure('enable = ["bees"]')
    found = doctor()
    assert found("bees").startswith(finding)
    assert found("workers").startswith("ok")


def test_disabling_a_part_of_another_plugin_is_no_fault_of_the_store(doctor):
    remember("memory.db")
    configure('disable = ["merge", "screen.skills", "check.workers"]')
    found = doctor("--store", "memory.db")
    assert "problem" not in found("store")
    assert not found("workers")


def test_every_broken_declared_hook_is_a_problem_once(doctor, install):
    hooks = (f"@hookimpl\ndef dormio_{kind}(): return [1]\n" for kind in ("routes", "screens", "mcp_tools", "checks"))
    install("bees", "from dormio import hookimpl\n" + "".join(hooks))
    configure('enable = ["bees"]')
    lines = doctor()("plugins").splitlines()
    assert [line.startswith('problem: plugin "bees": dormio_') for line in lines] == [True] * 4


def test_a_money_budget_on_a_model_with_no_price_is_a_problem(doctor, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    budget = 'model = "openai:house-blend"\nenable = ["budgets"]\nplugins.budgets.daily_cost = 5'
    configure(budget)
    assert doctor()("budgets").startswith("problem: the model house-blend has no price")
    configure(f"{budget}\nplugins.budgets.prices.house-blend = {{ input = 1, output = 2 }}")
    assert doctor()("budgets") == ""
