"""The `store` fixture: the location of a fresh store, once for each kind.

DORMIO_TEST_STORES        the kinds to run, such as "sqlite"; by default "sqlite,postgres"
DORMIO_TEST_POSTGRES      the URL of a server to use, as a superuser; by default a throwaway one is started
DORMIO_TEST_POSTGRES_BIN  the folder of initdb and pgbouncer, if they are not on the PATH
DORMIO_TEST_NO_SKIPS      if set, a missing server fails its tests and does not skip them
"""

import importlib.util
import os
import uuid
from contextlib import ExitStack, contextmanager

import pytest
from tests import postgres_server
from tests.postgres_server import QUICK, PgBouncer, Postgres, ask, program, wait, with_database

KINDS = os.environ.get("DORMIO_TEST_STORES", "sqlite,postgres").split(",")


def unavailable(reason):
    (pytest.fail if os.environ.get("DORMIO_TEST_NO_SKIPS") else pytest.skip)(reason)


def why_no_own_server():
    if not importlib.util.find_spec("asyncpg"):
        return "asyncpg is not installed"
    if not program("initdb"):
        return "Postgres was not found: put initdb on the PATH, or set DORMIO_TEST_POSTGRES to a server's URL"
    return None if postgres_server.has_pgvector() else "the Postgres that was found has no pgvector"


def pytest_configure(config):
    """The process that starts xdist's workers also starts their server, which they learn of from the environment."""
    leads_workers = getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput")
    if leads_workers and "postgres" in KINDS and "DORMIO_TEST_POSTGRES" not in os.environ and not why_no_own_server():
        stack = ExitStack()
        config.add_cleanup(stack.close)
        os.environ["DORMIO_TEST_POSTGRES"] = stack.enter_context(Postgres(**QUICK, max_connections=400)).url


@pytest.fixture(scope="session")
def own_postgres():
    """The class of throwaway servers, for a test that stops one or fills its disk."""
    if "postgres" not in KINDS:
        pytest.skip("DORMIO_TEST_STORES leaves Postgres out")
    if reason := why_no_own_server():
        unavailable(reason)
    return Postgres


@pytest.fixture(scope="session")
def postgres_url(request):
    """The run's shared server."""
    if "postgres" in KINDS and (url := os.environ.get("DORMIO_TEST_POSTGRES")):
        yield url
        return
    with request.getfixturevalue("own_postgres")(**QUICK, max_connections=400) as server:
        yield server.url


@contextmanager
def new_database(server, options=""):
    name = f"dormio_test_{uuid.uuid4().hex}"
    wait(ask(server, f"CREATE DATABASE {name} {options}"))
    try:
        yield with_database(server, name)
    finally:
        wait(ask(server, f"DROP DATABASE {name} WITH (FORCE)"))


@pytest.fixture(scope="session")
def postgres_template(postgres_url):
    """The name of a database that holds an empty store, which is quicker to copy than to create."""
    from dormio_postgres import Postgres, Settings

    async def create(url):
        async with Postgres(Settings()).open(url):
            pass

    with new_database(postgres_url) as url:
        wait(create(url))
        yield url.partition("?")[0].rpartition("/")[2]


@pytest.fixture
def empty_database(postgres_url):
    """The URL of a database that Dormio has never opened."""
    with new_database(postgres_url) as url:
        yield url


@pytest.fixture
def postgres_store(postgres_url, postgres_template):
    with new_database(postgres_url, f"TEMPLATE {postgres_template}") as url:
        yield url


@pytest.fixture
def pgbouncer():
    """A function from a database's URL to its URL behind a new PgBouncer."""
    if not program("pgbouncer"):
        unavailable("PgBouncer was not found: put pgbouncer on the PATH")
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(PgBouncer(url)).url


@pytest.fixture(params=KINDS)
def store(request, tmp_path):
    return str(tmp_path / "memory.db") if request.param == "sqlite" else request.getfixturevalue("postgres_store")
