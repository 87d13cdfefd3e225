"""Creating the schema and bringing it up to date, safely from several replicas at once."""

import asyncio
import logging

import asyncpg

from dormio import Scope, StoreError
from dormio_postgres.database import Database, Session
from dormio_postgres.rows import reanalysis_json
from dormio_postgres.sql import address, hashed, quoted, script, statements

MIGRATIONS = (("schema.sql", "writing.sql", "graphs.sql"), ("format2.sql",))
"""The schema's version is how many of these have run. It also covers the analyser that made the postings
and the analyses, and an older store gets the version only once all of those have been made again."""
OLDEST_PGVECTOR = (0, 7)
MIGRATED_AT_ONCE = 500

_LOCK = hashed("dormio migrations")
_NO_PGVECTOR = "the pgvector extension is not installed on the server; install it, then run CREATE EXTENSION vector"


async def prepare(database: Database) -> None:
    survey, version = await database.run(lambda session: _survey(database, session), patient=False)
    if version < len(MIGRATIONS):
        survey = await database.run(lambda session: session.transact(lambda: _migrate(database, session)), slow=True)
    database.sql = statements(database.settings.schema_name, survey["home"])
    if 0 < version < len(MIGRATIONS):
        logging.getLogger("dormio.postgres").info("%s: migrating from schema %d", database.name, version)
        for (path,) in await database.read(database.sql["scopes_with_records"]):
            await _analyse_all(database, Scope(path))
        await database.write(database.sql["set_version"], len(MIGRATIONS))


async def versions(database: Database) -> tuple[int, int]:
    """The stored version and the current one, with nothing created."""
    _, version = await database.run(lambda session: _survey(database, session), patient=False)
    if not await database.read(database.sql["pgvector_is_available"]):
        raise StoreError(f"{database.name}: {_NO_PGVECTOR}")
    return version, len(MIGRATIONS)


async def _survey(database: Database, session: Session) -> tuple[asyncpg.Record, int]:
    [survey] = await session.fetch(database.sql["survey"], database.settings.schema_name)
    version = (await session.fetch(database.sql["version"]))[0][0] if survey["has_store"] else 0
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{database.name}: a newer Dormio wrote this store (schema {version}, and this one reads "
            f"{len(MIGRATIONS)}); upgrade Dormio"
        )
    if survey["encoding"] != "UTF8":
        raise StoreError(f"{database.name}: the database's encoding is {survey['encoding']}; create one in UTF8")
    if survey["installed"] and tuple(map(int, survey["installed"].split(".")[:2])) < OLDEST_PGVECTOR:
        raise StoreError(
            f"{database.name}: pgvector {survey['installed']} is too old; install 0.7 or later, "
            "and run ALTER EXTENSION vector UPDATE"
        )
    if version and not survey["installed"]:
        raise StoreError(f"{database.name}: the pgvector extension was dropped from under the store; restore a backup")
    return survey, version


async def _migrate(database: Database, session: Session) -> asyncpg.Record:
    execute = session.connection.execute
    schema = quoted(database.settings.schema_name)
    await session.fetch("SELECT pg_advisory_xact_lock($1)", _LOCK)
    survey, version = await _survey(database, session)
    if not survey["installed"]:
        await _add_pgvector(database, session)
        survey, version = await _survey(database, session)
    # IF NOT EXISTS would ask for the right to create schemas even of a role that was given one.
    if not survey["has_schema"]:
        await execute(f"CREATE SCHEMA {schema}")
    await execute(f"SET LOCAL search_path = {schema}, {quoted(survey['home'])}, pg_temp")
    for names in MIGRATIONS[version:]:
        for name in names:
            await execute(script(name))
    if not version:
        await session.fetch(database.sql["set_version"], len(MIGRATIONS))
    return survey


async def _analyse_all(database: Database, scope: Scope) -> None:
    """In short transactions, so that a crash loses little. Replicas take the scopes in different orders."""
    past = 0
    while rows := await database.read(database.sql["unanalysed"], *address(scope), past, MIGRATED_AT_ONCE):
        items = await asyncio.to_thread(reanalysis_json, scope, rows)
        await database.write(database.sql["reanalyse"], *address(scope), items)
        past = rows[-1]["position"]


async def _add_pgvector(database: Database, session: Session) -> None:
    try:
        await session.connection.execute("CREATE EXTENSION vector")
    except asyncpg.InsufficientPrivilegeError:
        raise StoreError(
            f"{database.name}: the pgvector extension is not enabled, and this user may not enable it; "
            "run CREATE EXTENSION vector in this database as a superuser"
        ) from None
    except (asyncpg.FeatureNotSupportedError, asyncpg.UndefinedFileError):
        raise StoreError(f"{database.name}: {_NO_PGVECTOR}") from None
