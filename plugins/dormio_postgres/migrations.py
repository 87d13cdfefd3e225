"""Creating the schema and bringing it up to date, safely from several replicas at once."""

import asyncpg

from dormio import StoreError
from dormio_postgres.database import Database, Session
from dormio_postgres.sql import hashed, quoted, script, statements

MIGRATIONS = (("schema.sql", "writing.sql", "graphs.sql"),)
"""The schema's version is how many of these have run. It also covers the analyser that made the postings."""
OLDEST_PGVECTOR = (0, 7)

_LOCK = hashed("dormio migrations")
_NO_PGVECTOR = "the pgvector extension is not installed on the server; install it, then run CREATE EXTENSION vector"


async def prepare(database: Database) -> None:
    survey, version = await database.run(lambda session: _survey(database, session), patient=False)
    if version < len(MIGRATIONS):
        survey = await database.run(lambda session: session.transact(lambda: _migrate(database, session)), slow=True)
    database.sql = statements(database.settings.schema_name, survey["home"])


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
    await session.fetch(database.sql["set_version"], len(MIGRATIONS))
    return survey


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
