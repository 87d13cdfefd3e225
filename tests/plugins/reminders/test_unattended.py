"""Events with nobody chatting, in the processes that a deployment runs."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dormio import Memory
from dormio_reminders import Reminders

PLUGIN = """
from dormio import Domain, Monitor, hookimpl


class Pager:
    name = "pager"

    async def observe(self, event):
        if event.type in ("reminder_due", "threshold_crossed"):
            with open("heard.txt", "a") as file:
                print(event.type, file=file)


@hookimpl
def dormio_observers():
    return [Pager()]


@hookimpl
def dormio_domains():
    return [Domain(name="pager", monitors=[Monitor("queue", lambda scope: 99, threshold=10, interval=0.1)])]
"""


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("worker",)], ids=["serve", "worker"])
async def test_an_enabled_plugin_hears_a_reminder_and_a_monitor_once(command, tmp_path, monkeypatch):
    (info := Path("pager-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pager\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[dormio]\npager = pager\n")
    Path("pager.py").write_text(PLUGIN)
    (heard := Path("heard.txt")).touch()
    monkeypatch.setenv("DORMIO_EMBEDDER", "off")
    async with Memory.open() as memory:
        await Reminders(memory).create("user:ana", "Stretch", due="0s")
    Path("dormio.toml").write_text('enable = ["pager"]\nplugins.reminders.poll_seconds = 0.1\n')

    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-m", "dormio", *command], env=variables) as process:
        try:
            async with asyncio.timeout(240):
                while len(heard.read_text().split()) < 2:
                    assert process.poll() is None
                    await asyncio.sleep(0.1)
            await asyncio.sleep(0.3)  # time for both to be looked at again
        finally:
            process.terminate()
    assert sorted(heard.read_text().split()) == ["reminder_due", "threshold_crossed"]
