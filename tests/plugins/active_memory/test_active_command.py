import json
from functools import partial

from tests.plugins.commands.running import dormio

active = partial(dormio, "active")


def test_an_active_memory_is_kept_from_the_command_line():
    made = active("create", "Move", "--template", "task", "--section", "goal=a=b", "--metadata", "by=me", "--json").json
    id = made["id"]
    assert made["metadata"] == {"by": "me"}
    batch = json.dumps([{"section": "plan", "content": "Hire a van"}])
    shown = active("update", id, "plan", "Pack", "--insert", "--batch", "-", stdin=batch).out
    assert "## goal\na=b\n\n## plan\nHire a van\nPack" in shown
    assert "Hire a van" in active("search", "van").out
    refused = active("update", id, "plan", "x", "--old", "boat")
    assert (refused.code, len(refused.err.splitlines())) == (2, 1)
    assert "JSON at line 2" in active("update", id, "--batch", "-", stdin="[\n{").err
    assert active("delete", id, "--json").json == {"deleted": id}
    assert active("list", "--json").json == []
