import pytest

from dormio.testing.stores import StoreSuite
from dormio_postgres import Postgres, Settings


class TestPostgres(StoreSuite):
    @pytest.fixture
    def connect(self, postgres_store):
        return lambda: Postgres(Settings()).open(postgres_store)


class TestBehindPgBouncer(StoreSuite):
    @pytest.fixture
    def connect(self, postgres_store, pgbouncer):
        url = pgbouncer(postgres_store)
        return lambda: Postgres(Settings()).open(url)
