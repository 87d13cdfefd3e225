"""What the packages' tests share. A test module names its package in a fixture called `plugin`."""

import json
import os

import pytest

from dormio import Agent
from dormio.testing import ScriptedModel, WordEmbedder, calls


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test reads the developer's dormio.toml or settings."""
    for name in list(os.environ):
        if name.startswith("DORMIO_") and not name.startswith("DORMIO_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def agent_with(plugin):
    """Makes an agent that has the plugin, from its model's script and the plugin's settings."""

    def make(*script, **settings):
        config = {"plugins": {plugin.__name__.removeprefix("dormio_"): settings}}
        model = ScriptedModel(*script)
        return Agent(model, plugins=[plugin], config=config, store="memory.db", embedder=WordEmbedder())

    return make


@pytest.fixture
def use(agent_with):
    """Starts an agent, has it call one tool, and returns what the model was told."""

    async def call(name, settings=None, scope="org:acme/user:ana", /, **args):
        async with agent_with(calls((name, args)), "OK", **settings or {}) as agent:
            await agent.run("Please do", scope=scope)
            told = agent.memory.settings.model.requests[-1][-1].text
        return told if told.startswith("Error") else json.loads(told)

    return call
