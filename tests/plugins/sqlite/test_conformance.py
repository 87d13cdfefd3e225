import pytest

from dormio.testing.stores import StoreSuite
from dormio_sqlite import Settings, SQLite


class TestSQLite(StoreSuite):
    @pytest.fixture
    def connect(self, tmp_path):
        return lambda: SQLite(Settings()).open(tmp_path / "memory.db")
