import pytest
from tests.plugins.deep_sleep.sleeping import Clock

from dormio import Memory


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def memory(parts, clock):
    async with Memory.open(**parts, clock=clock) as memory:
        yield memory
