import pytest
from tests.plugins.deep_sleep.sleeping import Clock

from dormio import Memory


@pytest.fixture
def clock(monkeypatch, own_folder):
    """Moving it on must not bring a nightly run into the test."""
    monkeypatch.setenv("DORMIO_PLUGINS__SCHEDULER__CRON", "off")
    return Clock()


@pytest.fixture
async def memory(parts, clock):
    async with Memory.open(**parts, clock=clock) as memory:
        yield memory
