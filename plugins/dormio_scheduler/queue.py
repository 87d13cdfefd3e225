"""The job queue: pgqueuer's tables, in the store's schema. A job holds a scope's path and nothing else."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import asyncpg
from pgqueuer import AsyncpgPoolDriver, Job, Queries
from pgqueuer.adapters.persistence import qb
from pgqueuer.domain.settings import DBSettings
from pgqueuer.domain.types import Channel, JobId

from dormio import Host, NotFoundError, Scope, StoreError, stable_id
from dormio_scheduler.settings import Settings

SLEEP, NAP = "dormio_sleep", "dormio_nap"
FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, OSError)
BATCH = 1000
MAX_LISTED = 1000


class Queue:
    def __init__(self, pool: asyncpg.Pool, schema: str) -> None:
        self._pool = pool
        self.channel = Channel(f"dormio_{stable_id(schema)}")
        names = DBSettings(db_schema=schema, channel=self.channel)
        self.queries = Queries(
            AsyncpgPoolDriver(pool),
            qb.QueryBuilderEnvironment(names),
            qb.QueryQueueBuilder(names),
            qb.QuerySchedulerBuilder(names),
        )

    async def install(self) -> None:
        """Create the tables or bring them up to date, one worker at a time."""
        async with self._pool.acquire() as connection, connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", self.channel)
            if await self.queries.schema_is_installed():
                await self.queries.upgrade()
            else:
                await self.queries.install(create_schema=False)

    async def add(self, scopes: Sequence[Scope], *, nap: bool = False) -> None:
        """A scope that is waiting or running already is not added again. Naps go first."""
        name = NAP if nap else SLEEP
        for start in range(0, len(scopes), BATCH):
            batch = scopes[start : start + BATCH]
            await self.queries.enqueue(
                [name] * len(batch),
                [scope.encode() for scope in batch],
                [int(nap)] * len(batch),
                dedupe_key=[stable_id(name, scope) for scope in batch],
                on_conflict="skip",
            )

    async def is_empty(self) -> bool:
        return not any(each.status in ("queued", "picked") for each in await self.queries.queue_size())

    async def failed(self) -> list[Job]:
        installed = await self.queries.has_table(self.queries.qbe.settings.queue_table)
        return await self.queries.list_failed_jobs(MAX_LISTED) if installed else []

    async def retry(self, id: int) -> None:
        if all(job.id != id for job in await self.failed()):
            raise NotFoundError(f"no failed job has the id {id}")
        try:
            await self.queries.requeue_jobs([JobId(id)])
        except asyncpg.UniqueViolationError:
            raise StoreError("that job's scope is in the queue already") from None


@asynccontextmanager
async def open_queue(host: Host[Settings]) -> AsyncIterator[Queue]:
    """On connections of its own, unless the store was given as a pool."""
    direct, schema = host.settings.direct_url, host.memory.host("postgres").settings.schema_name
    target = direct.get_secret_value() if direct else host.config.store
    try:
        async with _connect(host, target) if isinstance(target, str) else nullcontext(target) as pool:
            yield Queue(pool, schema)
    except FAULTS as error:
        raise unreachable(error) from None


def unreachable(error: Exception) -> StoreError:
    """Only the error's type is given: its text may quote the URL."""
    cause = "TLS failed" if isinstance(error, ssl.SSLError) else type(error).__name__
    return StoreError(f'the job queue cannot be used ({cause}); check Postgres and "direct_url"')


@asynccontextmanager
async def _connect(host: Host[Settings], url: str) -> AsyncIterator[asyncpg.Pool]:
    backends: dict[str, Any] = {backend.name: backend for backend in host.memory.registry["backends"]}
    try:
        pool = await asyncpg.create_pool(
            backends["postgres"].dsn(url), min_size=1, max_size=3, statement_cache_size=0, timeout=10
        )
    except ValueError as error:
        raise unreachable(error) from None
    try:
        yield pool
    finally:
        pool.terminate()
