from pathlib import Path

import pytest

from dormio import Agent, ConfigError, Memory, Settings


def settings(**arguments):
    return Memory.open(**arguments).settings


def test_python_beats_the_environment_which_beats_dotenv_which_beats_the_file(monkeypatch):
    Path("dormio.toml").write_text("max_steps = 1\ntool_timeout = 1\nguard_timeout = 1\npause_timeout = 1")
    Path(".env").write_text("DORMIO_TOOL_TIMEOUT=2\nDORMIO_GUARD_TIMEOUT=2\nDORMIO_PAUSE_TIMEOUT=2")
    monkeypatch.setenv("DORMIO_GUARD_TIMEOUT", "3")
    monkeypatch.setenv("DORMIO_PAUSE_TIMEOUT", "3")
    for config in ({"pause_timeout": 4}, Settings(pause_timeout=4)):
        got = settings(config=config)
        assert (got.max_steps, got.tool_timeout, got.guard_timeout, got.pause_timeout) == (1, 2, 3, 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_windows_saves_them(encoding):
    Path("dormio.toml").write_bytes('instructions = "Sé breve"\r\n'.encode(encoding))
    Path(".env").write_bytes("DORMIO_MAX_STEPS=3\r\n".encode(encoding))
    assert (settings().instructions, settings().max_steps) == ("Sé breve", 3)


def test_lists_and_tables_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("DORMIO_LAYERS", "semantic, episodic")
    monkeypatch.setenv("DORMIO_MODEL_OPTIONS__BASE_URL", "http://localhost:1/v1")
    assert settings().layers == ("semantic", "episodic")
    assert settings().model_options == {"base_url": "http://localhost:1/v1"}


def test_a_value_can_name_a_variable(monkeypatch):
    Path("dormio.toml").write_text('secret = { env = "SIGNING_KEY" }')
    with pytest.raises(ConfigError, match="SIGNING_KEY, which is not set"):
        settings()
    monkeypatch.setenv("SIGNING_KEY", "hunter2")
    assert settings().secret.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(settings())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"contxt": "jit"}, 'unknown setting "contxt"; did you mean "context"'),
        ({"max_steps": 0}, '"max_steps": Input should be greater than 0'),
        ({"enable": ["sqlit"]}, 'did you mean "sqlite"'),
        ({"disable": ["sqlit"]}, 'did you mean "sqlite"'),
        ({"plugins": {"sqlit": {}}}, 'did you mean "sqlite"'),
        ({"tenants": {"org:a": {"max_step": 1}}}, 'tenant "org:a": unknown setting "max_step"'),
        ({"tenants": {"org:a": {"store": "x.db"}}}, "cannot differ between tenants"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(ConfigError, match=message):
        settings(config=config)


def test_a_misspelt_variable_is_refused_and_a_foreign_one_is_not(monkeypatch):
    monkeypatch.setenv("DORMIO_SERVICE_HOST", "dormio")
    assert settings().max_steps == Settings().max_steps
    monkeypatch.setenv("DORMIO_MODLE", "x")
    with pytest.raises(ConfigError, match='did you mean "DORMIO_MODEL"'):
        settings()


def test_broken_toml_names_the_line():
    Path("dormio.toml").write_text("\nmodel = openai")
    with pytest.raises(ConfigError, match=r"dormio\.toml is not valid TOML.*line 2"):
        settings()


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("dormio.toml", "\nmax_steps\xa0= 3", r"line 2.*U\+00A0 \(no-break space\)"),
        ("dormio.toml", "max_steps = 3\n\ufefftool_timeout = 3", r"U\+FEFF"),
        ("dormio.toml", '"max_steps\u200b" = 3', r"U\+200B.*did you mean"),
        ("dormio.toml", 'layers = ["episodic\u200e"]', r"U\+200E"),
        (".env", "\u200bDORMIO_MAX_STEPS=3", r"U\+200B"),
        (".env", "DORMIO_MAX_STEPS=3\u2060", r"U\+2060"),
    ],
)
def test_an_invisible_character_is_named(file, text, named):
    Path(file).write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=named):
        settings()


def test_the_nearest_tenant_table_wins():
    tenants = {"org:a": {"max_steps": 2, "context": "jit"}, "org:a/user:b": {"max_steps": 3}}
    got = settings(config={"max_steps": 1, "tenants": tenants})
    assert [got.for_scope(s).max_steps for s in ("org:z", "org:a/user:z", "org:a/user:b")] == [1, 2, 3]
    assert got.for_scope("org:a/user:b").context == "jit"


async def test_an_unknown_store_is_named_without_its_password():
    with pytest.raises(ConfigError, match="mysql") as caught:
        async with Memory.open("mysql://root:hunter2@localhost/db"):
            pass
    assert "hunter2" not in str(caught.value)


def test_an_agent_warns_of_settings_for_a_plugin_that_is_not_enabled(caplog):
    Agent(config={"plugins": {"budgets": {}, "grounding": {}, "jit": {}}, "disable": ["jit"]})
    assert caplog.messages == ['[plugins.budgets] has no effect until "enable" names that plugin']
