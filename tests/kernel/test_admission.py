import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from dormio import Agent, Changes, ConfigError, Domain, Memory, PluginError, hookimpl
from dormio.testing import ScriptedModel, assert_admitted, plugin


class Tidy:
    name = "tidy"

    async def run(self, sleep):
        return Changes()


def refund(amount: int):
    """Refund."""


def candidate(**attributes):
    """A plugin with one good hook, so that a refusal must take that back too."""
    return SimpleNamespace(**{"name": "bad", "dormio_phases": hookimpl(lambda: [Tidy()])} | attributes)


async def async_hook():
    return []


class Mode(BaseModel):
    mode: int = 1


def returns(*items):
    return hookimpl(lambda: list(items))


REFUSALS = {
    "has no hook": SimpleNamespace(name="bad"),
    'unknown hook "dormio_detector"; did you mean "dormio_detectors"': candidate(dormio_detector=returns()),
    "is async": candidate(dormio_detectors=hookimpl(async_hook)),
    "needs the @hookimpl decorator": candidate(dormio_detectors=list),
    'may take one argument, "host"': candidate(dormio_detectors=hookimpl(lambda settings=None: [])),
    "ZeroDivisionError": candidate(dormio_detectors=hookimpl(lambda: 1 / 0)),
    "must return a list": candidate(dormio_domains=hookimpl(lambda: Domain(name="shop"))),
    "not a Domain": candidate(dormio_domains=returns(Tidy())),
    "an instance is needed": candidate(dormio_phases=returns(Tidy)),
    'has no "name"': candidate(dormio_phases=returns(object())),
    r"needs `async def check\(draft\)`": candidate(dormio_detectors=returns(Tidy())),
    r"needs `async def run\(sleep\)`": candidate(dormio_phases=returns(SimpleNamespace(name="x", run=lambda sleep: 0))),
    r"needs `async def run": candidate(dormio_phases=returns(SimpleNamespace(name="x", run=async_hook))),
    "may hold only letters": candidate(dormio_domains=returns(Domain(name="my shop"))),
    r'"tidy" \(phases\) is taken': candidate(dormio_phases=returns(Tidy(), Tidy())),
    r'"refund" \(tool\) is taken': candidate(
        dormio_domains=returns(Domain(name="a", tools=[refund]), Domain(name="b", tools=[refund]))
    ),
    r'"jit" \(context strategies\) is taken by plugin "jit"': candidate(
        dormio_context_strategies=returns(SimpleNamespace(name="jit", build=Tidy().run))
    ),
}


@pytest.mark.parametrize(("cause", "bad"), REFUSALS.items(), ids=list(REFUSALS))
def test_a_refused_plugin_stops_the_agent_and_leaves_nothing_registered(cause, bad):
    with pytest.raises(PluginError, match=f'plugin "bad": .*{cause}'):
        Agent(ScriptedModel(), plugins=[bad])
    after = Memory.open(plugins=[candidate()]).registry
    assert [phase.name for phase in after["phases"]].count("tidy") == 1


@pytest.mark.parametrize(("table", "cause"), [({"mod": 1}, 'did you mean "mode"'), ({"mode": "x"}, "valid integer")])
def test_a_plugin_with_wrong_settings_is_refused(table, cause):
    with pytest.raises(PluginError, match=cause):
        assert_admitted(candidate(Settings=Mode), **table)


@pytest.mark.parametrize(("name", "cause"), [("sqlite", "another plugin has this name"), ("a b", "may hold only")])
def test_a_plugin_needs_a_plain_name_of_its_own(name, cause):
    with pytest.raises(PluginError, match=cause):
        Memory.open(plugins=[candidate(name=name)])


def test_the_agents_own_tool_may_not_shadow_a_domains():
    with pytest.raises(PluginError, match='is taken by plugin "shop"'):
        Agent(ScriptedModel(), tools=[refund], plugins=[plugin("shop", domains=[Domain(name="shop", tools=[refund])])])


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[dormio]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_an_installed_plugin_is_not_imported_until_it_is_named(install):
    install("quiet", "from dormio import hookimpl\n@hookimpl\ndef dormio_phases(): return []")
    assert "quiet" not in Memory.open().registry.plugins
    assert "quiet" not in sys.modules
    assert "quiet" in Memory.open(config={"enable": ["quiet"]}).registry.plugins


def test_a_plugin_that_fails_to_import_is_refused_by_name(install):
    install("broken", "import not_a_module")
    with pytest.raises(PluginError, match=r"plugin \"broken\": No module named 'not_a_module'"):
        Memory.open(config={"enable": ["broken"]})


def test_two_memories_in_one_process_have_their_own_plugins():
    one, other = Memory.open(plugins=[candidate()]), Memory.open()
    assert one.registry.plugins.keys() - other.registry.plugins.keys() == {"bad"}


def test_a_part_of_a_plugin_can_be_switched_off_by_name():
    registry = Memory.open(plugins=[candidate()], config={"disable": ["tidy"]}).registry
    assert "bad" in registry.plugins
    assert "tidy" not in [phase.name for phase in registry["phases"]]


def test_a_disabled_strategy_cannot_be_chosen():
    with pytest.raises(ConfigError, match='context strategy "stratified"'):
        Agent(ScriptedModel(), config={"disable": ["stratified"]})


async def test_what_a_plugin_returns_is_entered_and_left_with_the_memory(parts):
    log = []

    class Connected(Tidy):
        async def __aenter__(self):
            log.append("in")

        async def __aexit__(self, *error):
            log.append("out")

    async with Memory.open(**parts, plugins=[plugin(phases=[Connected()])]):
        assert log == ["in"]
    assert log == ["in", "out"]


def test_every_plugin_folder_is_under_the_import_rules():
    root = Path(__file__).parents[2]
    layers = re.search(r"layers =\n(.*?)\n\n", (root / ".importlinter").read_text(), re.DOTALL)[1]
    assert set(re.findall(r"dormio_\w+", layers)) == {path.parent.name for path in root.glob("plugins/*/__init__.py")}
