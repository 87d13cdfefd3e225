import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from dormio import Memory
from dormio.testing import WordEmbedder

pytest_plugins = ["tests.stores"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """With every library loaded, a full garbage collection stalls a test for seconds, and real time-outs fire."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test reads the developer's dormio.toml, settings or memory."""
    for name in list(os.environ):
        if name.startswith("DORMIO_") and not name.startswith("DORMIO_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("DORMIO_STORE", str(tmp_path / "default.db"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parts(store):
    """Arguments for `Memory.open` or `Agent`: each real store in turn, and an embedder that needs no download."""
    return {"store": store, "embedder": WordEmbedder()}


@pytest.fixture
async def memory(parts):
    async with Memory.open(**parts) as memory:
        yield memory
