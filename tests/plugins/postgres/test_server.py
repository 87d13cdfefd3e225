import asyncio
import gc
import json
import secrets
import time
import traceback
import uuid
import weakref
from contextvars import ContextVar
from unittest.mock import patch
from urllib.parse import urlsplit

import asyncpg
import numpy as np
import pytest
from tests.postgres_server import ask, free_port

from dormio import Batch, Edge, InputError, Memory, Query, Record, Scope, StoreError
from dormio.testing import WordEmbedder
from dormio.text import passages_of
from dormio_postgres import Postgres, Settings

ANA, BEN = Scope("org:acme/user:ana"), Scope("org:acme/user:ben")
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'dormio' AND tablename <> 'dormio_version'"
WAITING = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def open_store(target, **settings):
    return Postgres(Settings(**settings)).open(target)


def impatient(store):
    """A short timeout for one call. From the start, it would also fire whenever the machine stalls."""
    return patch.object(store._database, "settings", Settings(timeout=0.5))


def logged_in(url, user, password):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc.rpartition('@')[2]}").geturl()


async def refusal(url):
    """All that a log would show of the error."""
    with pytest.raises(StoreError) as caught:
        await Memory.open(url, embedder="off").__aenter__()
    return "".join(traceback.format_exception(caught.value))


async def put(store, scope, vectors, text="note", model="model"):
    records = [Record(text=text) for _ in vectors]
    stored = await store.apply(scope, Batch(put=[(record, passages_of(record)) for record in records]))
    await store.attach(scope, model, list(zip(stored, vectors[:, None], strict=True)))
    return stored


def unit_vectors(count, seed=0):
    rows = np.random.default_rng(seed).standard_normal((count, 16), np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


async def graphs(url):
    return [name for (name,) in await ask(url, TABLES) if name.startswith("graph_")]


async def until(url, sql, *arguments):
    """Wait for the statement to find a row."""
    async with asyncio.timeout(120):
        while not await ask(url, sql, *arguments):
            await asyncio.sleep(0.02)


async def until_indexed(url):
    await until(url, f"{TABLES} AND starts_with(tablename, 'graph_')")


async def search(store, vector):
    return [match.id for match in await store.nearest([ANA], vector, "model", Query(), 10)]


async def put_indexed(url, vectors, text="note"):
    async with open_store(url, exact_up_to=5) as store:
        records = await put(store, ANA, vectors, text)
        await search(store, vectors[0])
        await until_indexed(url)
    return records


@pytest.fixture
async def plain_user(empty_database):
    """The URL of a role with no rights of its own, and its name."""
    name, password = f"user_{uuid.uuid4().hex}", secrets.token_hex(8)
    await ask(empty_database, f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
    yield logged_in(empty_database, name, password), name
    await ask(empty_database, f"DROP OWNED BY {name} CASCADE")
    await ask(empty_database, f"DROP ROLE {name}")


async def test_replicas_that_start_together_create_one_schema_and_nothing_outside_it(empty_database):
    async def start(number):
        async with open_store(empty_database) as store:
            await put(store, ANA, unit_vectors(1, number))

    await asyncio.gather(*map(start, range(6)))
    assert len(await ask(empty_database, "SELECT FROM dormio.records")) == 6
    assert await ask(empty_database, "SELECT FROM pg_tables WHERE schemaname = 'public'") == []


async def test_asking_for_the_schemas_version_creates_nothing(empty_database):
    assert await open_store(empty_database).schema() == (0, 2)
    assert await ask(empty_database, TABLES) == []
    async with open_store(empty_database):
        assert await open_store(empty_database).schema() == (2, 2)


async def test_two_schemas_are_two_stores(postgres_store):
    async with open_store(postgres_store) as one, open_store(postgres_store, schema_name="user") as two:
        await put(two, ANA, unit_vectors(1))
        assert (await one.scopes(), await two.scopes()) == ([], [ANA])


async def test_a_newer_store_is_refused_untouched(postgres_store):
    await ask(postgres_store, "UPDATE dormio.dormio_version SET version = 99")
    assert "a newer Dormio wrote this store" in await refusal(postgres_store)
    assert [tuple(row) for row in await ask(postgres_store, "TABLE dormio.dormio_version")] == [(99,)]


async def test_a_user_who_may_not_add_pgvector_is_told_and_then_needs_only_a_schema(empty_database, plain_user):
    url, name = plain_user
    assert "CREATE EXTENSION vector" in await refusal(url)
    await ask(empty_database, 'CREATE SCHEMA "Extensions"')
    await ask(empty_database, 'CREATE EXTENSION vector SCHEMA "Extensions"')
    assert "permission denied" in await refusal(url)
    await ask(empty_database, f'GRANT USAGE ON SCHEMA "Extensions" TO {name}')
    await ask(empty_database, f"CREATE SCHEMA dormio AUTHORIZATION {name}")
    first, *_ = await put_indexed(url, vectors := unit_vectors(10))
    async with open_store(url) as store:
        assert (await search(store, vectors[0]))[0] == first.id
        assert np.array_equal((await store.vectors(ANA, [first.id], "model"))[first.id], vectors[:1])


async def test_a_server_without_pgvector_is_named(own_postgres, postgres_url):
    if int((await ask(postgres_url, "SHOW server_version_num"))[0][0]) < 180_000:
        pytest.skip("only Postgres 18 and later can be told to look for extensions elsewhere")
    with own_postgres(extension_control_path="/nonexistent") as server:
        assert "pgvector extension is not installed on the server" in await refusal(server.url)


async def test_each_way_of_failing_to_connect_is_named_without_the_password(own_postgres):
    secret = secrets.token_hex(8)
    with own_postgres() as server:
        for url, cause in (
            (logged_in(server.url, "dormio", secret), "the password was refused"),
            (f"{server.url}_missing", "that database does not exist"),
            (f"{server.url}?sslmode=sometimes", "option"),
            (f"{server.url}?sslmode=require", "TLS"),
            (f"postgres://ana:{secret}@127.0.0.1:{free_port()}/db", "cannot be reached (connection refused)"),
            (f"postgres://127.0.0.1:{free_port()}/db?password={secret}", "cannot be reached"),
            *((logged_in(server.url, "dormio", f"{secret}{c}{secret}"), "percent-encode") for c in "@/?#"),
        ):
            shown = await refusal(url)
            assert cause in shown.splitlines()[-1]
            assert secret not in shown
            assert server.password not in shown


async def test_urls_written_for_other_clients_work(postgres_store):
    rest = postgres_store.partition("://")[2]
    for url in (f"postgres://{rest}", f"postgresql+asyncpg://{rest}\n", f"{postgres_store}?pgbouncer=true"):
        async with Memory.open(url, embedder="off") as memory:
            assert await memory.scopes() == []


@pytest.mark.parametrize("bounced", [False, True], ids=["direct", "behind PgBouncer"])
async def test_a_users_own_pool_is_used_as_it_is_and_left_open(empty_database, bounced, request):
    async def decode_json(connection):
        await connection.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")

    url = request.getfixturevalue("pgbouncer")(empty_database) if bounced else empty_database
    options = {"statement_cache_size": 0} if bounced else {}
    async with asyncpg.create_pool(url, min_size=1, max_size=6, init=decode_json, **options) as pool:
        async with Memory.open(pool, embedder=WordEmbedder()) as memory:
            await asyncio.gather(*(memory.remember(Scope.of(user=n), f"Keeps {n} bees", key="k") for n in range(20)))
            assert [hit.record.text for hit in await memory.recall("user:7", "bees")] == ["Keeps 7 bees"]
        assert await pool.execute("SELECT FROM dormio.records") == "SELECT 20"
        assert await pool.execute("SELECT WHERE current_setting('search_path') LIKE '%dormio%'") == "SELECT 0"


async def test_the_store_recovers_by_itself_when_the_server_restarts(own_postgres):
    with own_postgres(fsync="off") as server:
        async with open_store(server.url, timeout=300) as store, open_store(server.url) as hasty:
            await asyncio.gather(*(store.state.put(ANA, "n", key, 1) for key in "abcd"))
            server.stop()
            server.start()
            await store.state.put(ANA, "n", "stale connection", 1)
            server.stop()
            waiting = asyncio.create_task(store.state.put(ANA, "n", "while away", 1))
            with impatient(hasty), pytest.raises(StoreError, match="cannot be reached"):
                await hasty.heads([ANA])
            await asyncio.to_thread(server.start)
            await waiting
            assert len(await hasty.state.scan(ANA, "n")) == 6


async def test_a_write_whose_fate_is_unknown_says_so_and_is_not_repeated(postgres_store):
    async with open_store(postgres_store) as store, asyncpg.create_pool(postgres_store, min_size=1) as pool:
        await put(store, ANA, unit_vectors(1))
        async with pool.acquire() as holder, holder.transaction():
            await holder.execute("SELECT FROM dormio.scopes FOR UPDATE")
            write = asyncio.create_task(put(store, ANA, unit_vectors(1)))
            await until(postgres_store, f"SELECT pg_terminate_backend(pid) FROM ({WAITING}) AS waiting")
            with pytest.raises(StoreError, match="may or may not have been made"):
                await write
        assert len(await store.find([ANA], Query())) == 1


async def test_one_connection_serves_many_callers_and_is_replaced_when_the_server_drops_it(postgres_store):
    others = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database()"
    async with open_store(postgres_store, pool_size=1) as store:
        await put(store, ANA, unit_vectors(1))
        await asyncio.gather(*(put(store, ANA, unit_vectors(1)) for _ in range(10)))
        await ask(postgres_store, f"{others} AND pid <> pg_backend_pid() AND backend_type = 'client backend'")
        await put(store, ANA, unit_vectors(1))
        assert len(await store.find([ANA], Query())) == 12


async def test_the_pool_keeps_nothing_of_a_callers_context(postgres_store):
    turn, gone = ContextVar("turn"), []

    async def call(store):
        turn.set(vectors := unit_vectors(1))
        weakref.finalize(vectors, gone.append, True)
        await put(store, ANA, vectors)

    async with open_store(postgres_store) as store:
        await asyncio.gather(*(call(store) for _ in range(4)))
        deadline = time.monotonic() + 60
        while len(gone) < 4 and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            gc.collect()
        assert len(gone) == 4


def test_one_open_store_serves_two_event_loops(postgres_store):
    store = open_store(postgres_store)
    asyncio.run(store.__aenter__())
    asyncio.run(store.state.put(ANA, "n", "k", 1))
    assert asyncio.run(store.state.get(ANA, "n", "k")).value == 1
    asyncio.run(store.__aexit__())


async def test_what_postgres_cannot_hold_is_refused_by_name(postgres_store):
    async with open_store(postgres_store) as store:
        for key, cause in (("a\0", "NUL"), (secrets.token_hex(5000), "too large")):
            with pytest.raises(InputError, match=cause):
                await store.state.put(ANA, "n", key, 1)


async def test_every_table_and_b_tree_of_tenant_data_leads_with_the_tenant(postgres_store):
    await put_indexed(postgres_store, unit_vectors(10))
    leading = await ask(
        postgres_store,
        """SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum = 1
        WHERE relnamespace = 'dormio'::regnamespace AND relkind IN ('r', 'i')
            AND relam <> (SELECT oid FROM pg_am WHERE amname = 'hnsw')""",
    )
    assert len(leading) > 25
    assert [name for name, column in leading if column != "tenant"] == ["dormio_version"]


async def test_erased_text_is_in_no_table_and_no_statistics(postgres_store):
    async def traces():
        tables = [f"dormio.{name}" for (name,) in await ask(postgres_store, TABLES)] + ["pg_stats"]
        found = "SELECT FROM {} AS entry WHERE entry::text LIKE '%zebrafish%'"
        return [table for table in tables if await ask(postgres_store, found.format(table))]

    await put_indexed(postgres_store, unit_vectors(20), "zebrafish")
    async with open_store(postgres_store) as store:
        await store.apply(ANA, Batch(link=[Edge(source="zebrafish", relation="is", target="a")]))
        await store.state.put(ANA, "n", "k", "zebrafish")
    await ask(postgres_store, "ANALYZE")
    assert (len(await traces()), len(await graphs(postgres_store))) == (4, 1)
    async with open_store(postgres_store) as store:
        await store.erase(ANA.root)
    assert await traces() == await graphs(postgres_store) == await ask(postgres_store, "TABLE dormio.vectors") == []


async def test_a_large_scope_gets_an_index_that_keeps_up_with_writes_made_while_it_is_built(postgres_store):
    vectors = unit_vectors(1500)
    async with open_store(postgres_store, exact_up_to=900) as store:
        await put(store, BEN, vectors[:50])
        records = await put(store, ANA, vectors[:1000])
        await search(store, vectors[0])
        for start in range(1000, 1500, 50):
            records += await put(store, ANA, vectors[start : start + 50])
            await store.apply(ANA, Batch(delete=[records[start - 1000]]))
        await until_indexed(postgres_store)
    [graph] = await graphs(postgres_store)
    assert len(await ask(postgres_store, f"SELECT FROM dormio.{graph}")) == 1490
    live = np.setdiff1d(np.arange(1500), np.arange(0, 500, 50))
    async with open_store(postgres_store) as store:
        kept = 0
        for probe in unit_vectors(20, seed=1):
            exact = {records[row].id for row in live[np.argsort(vectors[live] @ probe)[-10:]]}
            kept += len(exact.intersection(await search(store, probe)))
        assert kept >= 190
        farthest = Query(ids=(records[1].id,))
        assert [match.id for match in await store.nearest([ANA], -vectors[1], "model", farthest, 5)] == [records[1].id]
    scans = "SELECT FROM pg_stat_user_indexes WHERE relname = $1 AND indexrelname LIKE '%embedding%' AND idx_scan >= 20"
    await until(postgres_store, scans, graph)


async def test_an_index_is_finished_by_the_server_after_its_store_has_closed(postgres_store, monkeypatch):
    monkeypatch.setattr("dormio_postgres.database._CHORE_GRACE", 0)
    async with open_store(postgres_store) as store:
        await put(store, ANA, vectors := unit_vectors(10))
    async with asyncpg.create_pool(postgres_store, min_size=1) as pool, pool.acquire() as holder, holder.transaction():
        await holder.execute("SELECT FROM dormio.scopes FOR UPDATE")
        async with open_store(postgres_store, exact_up_to=5) as store:
            assert len(await search(store, vectors[0])) == 10
            await until(postgres_store, WAITING)
        assert await graphs(postgres_store) == []
    await until_indexed(postgres_store)


async def test_the_index_of_a_replaced_embedder_goes_with_its_last_vector(postgres_store):
    records = await put_indexed(postgres_store, unit_vectors(10))
    async with open_store(postgres_store) as store:
        await store.attach(ANA, "newer", [(record, np.eye(1, 4)) for record in records])
    assert await graphs(postgres_store) == []


async def test_expired_state_of_idle_tenants_is_swept(postgres_store):
    async with open_store(postgres_store) as store:
        await store.state.put(ANA, "n", "brief", 1, ttl=3600)
    await ask(postgres_store, "UPDATE dormio.state SET expires_at = now()")
    async with open_store(postgres_store) as store:
        await store.state.put(Scope("org:other"), "n", "lasting", 1, ttl=3600)
        await until(postgres_store, "SELECT WHERE NOT EXISTS (SELECT FROM dormio.state WHERE key = 'brief')")
    assert [key for (key,) in await ask(postgres_store, "SELECT key FROM dormio.state")] == ["lasting"]
