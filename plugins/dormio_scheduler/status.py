"""What the workers are doing, for operators."""

from __future__ import annotations

import re
import sys
from datetime import datetime

from pydantic import BaseModel

from dormio import SYSTEM, Host, Memory, Scope
from dormio_scheduler.settings import Settings


class Worker(BaseModel):
    name: str
    started_at: datetime
    seen_at: datetime
    done: int = 0
    failed: int = 0


class FailedJob(BaseModel):
    id: int
    scope: str
    attempts: int
    at: datetime
    error: str | None = None


async def workers(memory: Memory) -> list[Worker]:
    """The workers whose heartbeat is recent."""
    return [Worker(**entry.value) for entry in await memory.host("scheduler").state.scan(SYSTEM, prefix="worker/")]


async def failed_jobs(memory: Memory) -> list[FailedJob]:
    """The jobs that ran out of retries, the latest first. Only Postgres has a queue."""
    host = memory.host("scheduler")
    if not has_queue(host):
        return []
    from dormio_scheduler.queue import open_queue

    async with open_queue(host) as queue:
        jobs = await queue.failed()
    found = []
    for job in jobs:
        scope = Scope((job.payload or b"").decode())
        entry = await host.state.get(scope, f"failure/{job.id}")
        error = entry.value if entry else None
        found.append(FailedJob(id=job.id, scope=scope, attempts=job.attempts + 1, at=job.updated, error=error))
    return found


def has_queue(host: Host[Settings]) -> bool:
    store, asyncpg = host.config.store, sys.modules.get("asyncpg")
    if isinstance(store, str):
        return bool(re.match(r"\s*postgres(ql)?(\+\w+)?://", store, re.IGNORECASE))
    return asyncpg is not None and isinstance(store, asyncpg.Pool)
