import pytest
from tests.plugins.providers.fake_server import serving


@pytest.fixture
def server():
    with serving() as fake:
        yield fake
