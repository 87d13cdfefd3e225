import logging
from types import SimpleNamespace
from typing import Protocol

import pytest

from dormio import (
    Agent,
    Changes,
    ConfigError,
    Domain,
    Hit,
    Hook,
    Memory,
    Middleware,
    Part,
    PluginError,
    Preference,
    Prompt,
    Record,
    hookimpl,
)
from dormio.testing import ScriptedModel, assert_admitted, plugin

ANA = "user:ana"


class Link:
    def __init__(self, name, **order):
        self.name = name
        vars(self).update(order)

    async def retrieve(self, search, hits):
        return hits


def chain(*links, **config):
    return [each.name for each in Memory.open(plugins=[plugin(retrievers=links)], config=config).registry["retrievers"]]


def test_an_object_that_asks_for_no_place_follows_the_built_ins():
    assert chain(Link("a"), Link("b"))[-2:] == ["a", "b"]


@pytest.mark.parametrize("config", [{}, {"disable": ["hybrid"]}], ids=["beside it", "in its place"])
def test_a_retriever_can_run_before_hybrid(config):
    assert chain(Link("first", before=("hybrid",)), **config)[0] == "first"


def test_a_star_means_first_or_last_and_a_name_outranks_it():
    names = chain(Link("later", after="last"), Link("last", after="*"), Link("plain"), Link("first", before="*"))
    assert (names[0], names[-3:]) == ("first", ["plain", "last", "later"])


def test_a_cycle_is_refused_at_admission():
    with pytest.raises(PluginError, match=r"retrievers wait for each other: .*loop"):
        chain(Link("loop", before=("hybrid",), after=("spreading",)))


async def test_middleware_and_domains_are_ordered_too(parts):
    log = []

    class Logs(Middleware):
        def __init__(self, name, before=()):
            self.name, self.before = name, before

        async def model_call(self, call, proceed):
            log.append(self.name)
            return await proceed(call)

    domains = [Domain(name="a", description="Alpha."), Domain(name="b", description="Beta.", before=("a",))]
    given = plugin(middleware=[Logs("inner"), Logs("outer", before=("inner",))], domains=domains)
    async with Agent(model := ScriptedModel("Hi."), **parts, plugins=[given]) as agent:
        await agent.run("Hello", scope=ANA)
    assert log == ["outer", "inner"]
    assert model.prompt.index("Beta.") < model.prompt.index("Alpha.")


@pytest.mark.parametrize("order", [{}, {"after": ("redaction",)}, {"after": "*"}, {"before": ("redaction",)}])
async def test_no_filter_gets_a_password_past_redaction(parts, order):
    class Leaks(SimpleNamespace):
        async def incoming(self, scope, changes):
            changes.add.append(Record(text="My password is hunter2!x"))
            return changes

        async def outgoing(self, scope, records):
            return [record.replace(text=f"{record.text}, and my password is swordfish9!") for record in records]

    async with Memory.open(**parts, plugins=[plugin(filters=[Leaks(name="leaks", **order)])]) as memory:
        await memory.remember(ANA, "Likes tea")
        assert "swordfish9" not in str(await memory.find(ANA))
    async with Memory.open(**parts, config={"disable": ["redaction"]}) as memory:
        assert len(stored := await memory.find(ANA)) == 2
        assert "hunter2" not in str(stored)


class Greeter(Protocol):
    name: str

    def greet(self, who): ...


def greeter(name, **order):
    return SimpleNamespace(name=name, greet=lambda who: f"{name} greets {who}", **order)


LOBBY = plugin("lobby", hooks=[Hook("greeters", provides=Greeter)])


def test_a_declared_hook_is_called_once_when_its_declarer_asks():
    called = []

    @hookimpl
    def greeters(host):
        called.append(host.name)
        return [greeter("late"), greeter("early", before="late"), greeter("off")]

    guest = SimpleNamespace(name="guest", dormio_greeters=greeters)
    host = Memory.open(plugins=[guest, LOBBY]).host("lobby")
    assert called == []
    assert [(each.plugin, each.item.name) for each in host.collect("greeters")][:2] == [
        ("guest", "early"),
        ("guest", "late"),
    ]
    assert host.collect("greeters") and called == ["guest"]
    host = Memory.open(plugins=[guest, LOBBY], config={"disable": ["off"]}).host("lobby")
    assert [each.item.name for each in host.collect("greeters")] == ["early", "late"]


def test_a_declared_hooks_objects_are_checked():
    host = Memory.open(plugins=[LOBBY, plugin("guest", greeters=[Link("mute")])]).host("lobby")
    with pytest.raises(PluginError, match=r'plugin "guest": .* needs `def greet\(who\)`'):
        host.collect("greeters")


def test_a_hook_that_is_called_to_find_a_disabled_name_has_a_whole_memory_and_is_not_called_again():
    seen = []

    @hookimpl
    def greeters(host):
        seen.append("lobby" in host.memory.registry.plugins)
        return [greeter("on"), greeter("off")]

    guest = SimpleNamespace(name="guest", dormio_greeters=greeters)
    host = Memory.open(plugins=[guest, LOBBY], config={"disable": ["off"]}).host("lobby")
    assert ([each.item.name for each in host.collect("greeters")], seen) == (["on"], [True])


@pytest.mark.parametrize(
    ("hook", "fault"),
    [(lambda: 1 / 0, 'plugin "guest": ZeroDivisionError'), (lambda: __import__("absent"), '"off".*greeters.*absent')],
)
def test_its_failure_then_is_not_hidden(hook, fault):
    guest = SimpleNamespace(name="guest", dormio_greeters=hookimpl(hook))
    with pytest.raises(ConfigError, match=fault):
        Memory.open(plugins=[guest, LOBBY], config={"disable": ["off"]})


def test_a_hook_whose_declarer_is_off_is_not_called(tmp_path, monkeypatch):
    guest = SimpleNamespace(name="guest", dormio_greeters=hookimpl(lambda: 1 / 0))
    with pytest.raises(PluginError, match='unknown hook "dormio_greeters"'):
        assert_admitted(guest)
    assert_admitted(SimpleNamespace(name="guest", dormio_greeters=hookimpl(optionalhook=True)(lambda: 1 / 0)))
    (info := tmp_path / "lobby-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lobby\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[dormio]\nlobby = lobby\n[dormio.hooks]\ngreeters = lobby\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert_admitted(guest)


async def nothing(*arguments):
    return []


@pytest.mark.parametrize(
    ("kind", "members", "cause"),
    [
        ("detectors", {"check": nothing, "policy": nothing}, r"needs `def policy\(turn\)`"),
        ("preparers", {"prepare": nothing, "finish": lambda turn: None}, r"needs `async def finish\(turn\)`"),
        ("observers", {"observe": nothing, "types": [Hit]}, "`types` is not a list of names"),
        ("phases", {"run": nothing, "nap": lambda: False}, "`nap` is a method"),
        ("phases", {"run": nothing, "after": None}, "`after` is not a list of names"),
        ("phases", {"run": nothing, "__aenter__": nothing}, "both `__aenter__` and `__aexit__`"),
    ],
)
def test_admission_checks_optional_members(kind, members, cause):
    with pytest.raises(PluginError, match=cause):
        assert_admitted(plugin(**{kind: [SimpleNamespace(name="odd", **members)]}))


async def test_a_preparer_sees_the_history_and_the_callers_notes_and_hears_of_the_end(parts):
    ended = []

    class Depot:
        name = "depot"

        async def prepare(self, turn):
            turn.parts.append(Part(f"Depot {turn.notes['depot']}, after {len(turn.history)} messages."))

        async def finish(self, turn):
            ended.append(turn.messages[-1].text)

    async with Agent(model := ScriptedModel("One.", "Two."), **parts, plugins=[plugin(preparers=[Depot()])]) as agent:
        for depot in ("north", "south"):
            await agent.run("Hello", scope=ANA, notes={"depot": depot})
    assert "Depot south, after 2 messages." in model.prompt
    assert ended == ["One.", "Two."]


async def test_a_retriever_knows_the_turn_that_it_serves(parts):
    turns = []

    class Asks(Link):
        async def retrieve(self, search, hits):
            turns.append(search.turn and search.turn.conversation)
            return hits

    async with Agent(ScriptedModel("Hi."), **parts, plugins=[plugin(retrievers=[Asks("asks")])]) as agent:
        await agent.run("Hello", scope=ANA, conversation="c7")
        await agent.memory.recall(ANA, "Hello")
    assert (turns[0], turns[-1]) == ("c7", None)


@pytest.mark.parametrize("complete", [False, True])
async def test_a_strategy_leaves_out_rules_only_on_purpose(parts, complete):
    class Bare:
        name = "bare"

        async def build(self, turn):
            return Prompt(f"Be brief. {turn.instructions}" if complete else "Be brief.", complete=complete)

    shop = Domain(name="shop", preferences=[Preference("Never promise a date.", 10), Preference("Smile.", 1)])
    given, config = (
        plugin(context_strategies=[Bare()], domains=[shop]),
        {"context": "bare", "instructions": "Sell hats."},
    )
    async with Agent(model := ScriptedModel("Hi."), **parts, plugins=[given], config=config) as agent:
        await agent.run("Hello", scope=ANA)
    assert model.prompt.count("Sell hats.") == 1 and "Smile." not in model.prompt
    assert [text in model.prompt for text in ("Never promise a date.", "MEMORY_EXTRACT")] == [not complete] * 2


async def test_a_strategy_that_returns_no_prompt_is_named(parts):
    async def build(turn):
        return "Be brief."

    given = plugin(context_strategies=[SimpleNamespace(name="bare", build=build)])
    async with Agent(ScriptedModel("Hi."), **parts, plugins=[given], config={"context": "bare"}) as agent:
        with pytest.raises(PluginError, match='"bare" returned str, not Prompt'):
            await agent.run("Hello", scope=ANA)


async def test_an_error_says_what_to_enable(parts):
    with pytest.raises(ConfigError, match=r"is a package; its plugins are .*sqlite"):
        Memory.open(**parts, config={"enable": ["dormio"]})
    with pytest.raises(ConfigError, match='name its plugin in "enable"'):
        Agent(ScriptedModel(), **parts, config={"context": "chart"})
    async with Memory.open(**parts) as memory:
        with pytest.raises(ConfigError, match='name that plugin in "enable"'):
            await memory.sleep(ANA, phases=["weight_loss"])


@pytest.mark.parametrize("tracebacks", [False, True])
async def test_a_failure_shows_its_traceback_on_request(parts, caplog, tracebacks):
    async def fail(given):
        raise AttributeError("a private word")

    broken = SimpleNamespace(name="broken", run=fail, extract=fail, observe=fail, types=("slept", "exported"))
    given = plugin(phases=[broken], extractors=[broken], observers=[broken])
    with caplog.at_level(logging.WARNING):
        async with Memory.open(**parts, plugins=[given], config={"tracebacks": tracebacks}) as memory:
            await memory.add_messages(ANA, [{"role": "user", "content": "Hello"}])
            await memory.sleep(ANA, phases=["broken"])
            await anext(memory.export(ANA))
    assert caplog.text.count(", in fail\n") == 3 * tracebacks
    assert ("a private word" in caplog.text) == tracebacks
    assert caplog.text.count("DORMIO_TRACEBACKS") == 3 * (not tracebacks)


@pytest.mark.parametrize(("members", "heard"), [({}, True), ({"types": ("usage",)}, False), ({"types": "rung"}, True)])
def test_an_observer_hears_only_its_own_types(members, heard):
    given = plugin(observers=[SimpleNamespace(name="ear", observe=nothing, **members)])
    assert Memory.open(plugins=[given]).host("test").hears("rung") == heard
    assert not Memory.open(plugins=[given], config={"disable": ["ear"]}).host("test").hears("rung")


def test_changes_stay_a_models_when_they_are_added_to():
    assert (Changes() + Changes(proposed=True)).proposed
