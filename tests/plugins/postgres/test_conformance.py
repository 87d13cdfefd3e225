import pytest

from dormio.testing.stores import StoreSuite
from dormio_postgres import Postgres, Settings
from tests.postgres_server import PgBouncer, program
from tests.stores import unavailable


class TestPostgres(StoreSuite):
    @pytest.fixture
    def connect(self, postgres_store):
        return lambda: Postgres(Settings()).open(postgres_store)


class TestBehindPgBouncer(StoreSuite):
    @pytest.fixture
    def connect(self, postgres_store):
        if not program("pgbouncer"):
            unavailable("PgBouncer was not found: put pgbouncer on the PATH")
        with PgBouncer(postgres_store) as bouncer:
            yield lambda: Postgres(Settings()).open(bouncer.url)
