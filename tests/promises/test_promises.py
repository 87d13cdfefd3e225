"""A program written against the release keeps working: see docs/reference/api.md."""

from itertools import takewhile
from pathlib import Path

import pytest
from tests.promises import surface

from dormio import ConfigError, Memory, PluginError
from dormio.testing import plugin


def parse(text):
    lines = (line.partition(":") for line in text.splitlines())
    return {subject: members.split() for subject, _, members in lines}


RELEASED = parse(Path(__file__).with_name("released.txt").read_text("utf-8"))
HOOKS, PLUGINS, PARTS = (RELEASED.pop(subject) for subject in ("hooks", "plugins", "parts"))


def breaks(released, today):
    for subject, old in released.items():
        if subject not in today:
            yield f"{subject} is gone"
            continue
        was, now = needed(old), needed(today[subject])
        for name in was.keys() - now.keys():
            yield f"{subject}: {name} is gone"
        for name in now:
            # A new table or object may have fields that it needs, since no old program gives it.
            parent = name.rpartition(".")[0]
            if now[name] and not was.get(name) and (parent in ("", "body") or parent in was):
                yield f"{subject}: {name} is now required"
        if subject.startswith(("call", "await")):
            before, after = positional(old), positional(today[subject])
            if after[: len(before)] != before or ("*args" in old and after != before):
                yield f"{subject}: by position it took {before}, and now takes {after}"


def needed(members):
    return {member.rstrip("="): not member.endswith(("=", "args")) for member in members if member != "*"}


def positional(members):
    return [member.rstrip("=") for member in takewhile(lambda member: not member.startswith("*"), members)]


def test_no_released_name_parameter_setting_flag_route_or_mcp_tool_has_gone():
    assert not (found := sorted(breaks(RELEASED, surface.surface()))), "\n".join(found)


def test_every_released_hook_is_admitted():
    Memory.open(plugins=[plugin(**{hook: [] for hook in HOOKS})])
    with pytest.raises(PluginError, match="dormio_phrases"):
        Memory.open(plugins=[plugin(phrases=[])])


def test_every_released_plugin_and_part_can_be_disabled():
    Memory.open(config={"disable": PLUGINS})
    for part in PARTS:
        # A part is known while its plugin is on, and a part that shares its plugin's name turns the plugin off.
        if part not in PLUGINS:
            Memory.open(config={"enable": PLUGINS, "disable": [part]})
    with pytest.raises(ConfigError, match="no_such_part"):
        Memory.open(config={"enable": PLUGINS, "disable": ["no_such_part"]})


def recall(scope, query, limit=5, *, layers=None): ...


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (lambda scope, query, limit=5: 0, "layers is gone"),
        (lambda scope, text, limit=5, *, layers=None: 0, "query is gone"),
        (lambda query, scope, limit=5, *, layers=None: 0, "by position"),
        (lambda scope, query, *, limit=5, layers=None: 0, "by position"),
        (lambda scope, /, query, limit=5, *, layers=None: 0, "scope is gone"),
        (lambda scope, query, limit, *, layers=None: 0, "limit is now required"),
        (lambda scope, query, limit=5, *, layers=None, why: 0, "why is now required"),
        (lambda scope, query="", limit=5, layers=None, *, why=False, **more: 0, None),
    ],
)
def test_a_changed_signature_is_a_break_only_if_an_old_call_would_fail(changed, complaint):
    released, today = (dict([surface.signature("recall", function)]) for function in (recall, changed))
    found = "\n".join(breaks(released, today))
    assert complaint in found if complaint else not found


def test_a_name_that_is_taken_away_is_noticed(monkeypatch):
    monkeypatch.delattr(Memory, "forget")
    released = {subject: RELEASED[subject] for subject in ("names dormio.Memory", "await dormio.Memory.forget")}
    assert list(breaks(released, dict(surface.described("dormio.Memory", Memory)))) == [
        "names dormio.Memory: forget is gone",
        "await dormio.Memory.forget is gone",
    ]
