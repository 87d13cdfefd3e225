import json
import subprocess
import sys


def active(*arguments, stdin=None):
    command = [sys.executable, "-m", "dormio", "active", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def test_an_active_memory_is_kept_from_the_command_line(monkeypatch):
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    id = json.loads(active("create", "Move", "--template", "task", "--section", "goal=a=b", "--json").stdout)["id"]
    batch = json.dumps([{"section": "plan", "content": "Hire a van"}])
    shown = active("update", id, "plan", "Pack", "--insert", "--batch", "-", stdin=batch).stdout
    assert "## goal\na=b\n\n## plan\nHire a van\nPack" in shown
    assert "Hire a van" in active("search", "van").stdout
    refused = active("update", id, "plan", "x", "--old", "boat")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert active("delete", id).returncode == 0
    assert json.loads(active("list", "--json").stdout) == []
