"""The store and its schema, missing vectors, and workers."""

from dormio import Memory
from dormio_doctor.parts import opener_for, quiet
from dormio_doctor.results import Result, cause

MAX_SCOPES = 5000
MAX_MISSING = 1000
LATE_SECONDS = 35
"""A worker that has been silent for this long has missed two heartbeats."""


async def check_store(memory: Memory) -> tuple[Result, bool]:
    """Also whether it can be opened without being created or migrated."""
    try:
        opener = opener_for(memory, "backends", memory.settings.store)
        store = opener.open(memory.settings.store)
        if not hasattr(store, "schema"):
            async with quiet(memory) as opened:
                await opened.scopes()
            return Result("store", "ok", f"{opener.name} answers"), True
        stored, current = await store.schema()
    except Exception as error:
        fix = 'put that right, or correct the "store" setting (--store, DORMIO_STORE)'
        return Result("store", "problem", f"the store cannot be used: {cause(error)}", fix), False
    name = f"{opener.name} at {path}" if (path := getattr(store, "path", None)) else opener.name
    if not stored:
        return Result("store", "note", f"{name}: there is no store yet; it is created on first use"), False
    if stored < current:
        message = f"{name}: the schema is version {stored}, and the next use migrates it to {current}"
        return Result("store", "warning", message, "back it up, and stop every older Dormio that uses it"), False
    return Result("store", "ok", f"{name}, schema {stored}"), True


async def check_contents(memory: Memory, embedder: str | None) -> list[Result]:
    is_postgres = opener_for(memory, "backends", memory.settings.store).name == "postgres"
    try:
        # On Postgres the scheduler leaves sleep to the workers; elsewhere it would start one here.
        async with quiet(memory, keep=["scheduler"] if is_postgres else []) as opened:
            return [await _check_vectors(opened, embedder), *await _check_workers(opened)]
    except Exception as error:
        fix = 'put that right, or correct the "store" setting'
        return [Result("store", "problem", f"the store cannot be read: {cause(error)}", fix)]


async def _check_vectors(memory: Memory, embedder: str | None) -> Result:
    scopes, missing = await memory.scopes(), 0
    if embedder is None:
        return Result("vectors", "skipped", "there is no embedder")
    for scope in scopes[:MAX_SCOPES]:
        missing += len(await memory.host("doctor").store.unembedded(scope, embedder, 0, MAX_MISSING - missing))
        if missing == MAX_MISSING:
            break
    where = f" in the first {MAX_SCOPES:,} of {len(scopes):,} scopes" if len(scopes) > MAX_SCOPES else ""
    if not missing:
        return Result("vectors", "ok", f"no record lacks its vectors{where}")
    count = f"{missing:,}{' or more' * (missing == MAX_MISSING)}"
    message = f"records with no vectors from {embedder}, found only by keyword: {count}{where}"
    return Result("vectors", "problem", message, "run `dormio reembed`")


async def _check_workers(memory: Memory) -> list[Result]:
    if "scheduler" not in memory.registry.plugins:
        return [Result("workers", "ok", "none is needed: there is no job queue")]
    from dormio_scheduler import failed_jobs, workers

    host, alive, failed = memory.host("scheduler"), await workers(memory), await failed_jobs(memory)
    results = []
    for worker in alive:
        if (silence := (memory.now() - worker.seen_at).total_seconds()) > LATE_SECONDS:
            message = f"the worker {worker.name} has stalled or died: its last heartbeat was {silence:.0f} s ago"
            results.append(Result("workers", "problem", message, "restart it, and look for a phase that blocks"))
    is_scheduled = any(each.cron != "off" for each in (host.settings, *map(host.settings_for, host.config.tenants)))
    if is_scheduled and not alive:
        fix = 'run `dormio worker`; if something else runs `dormio worker --once`, set the scheduler\'s cron to "off"'
        results.append(Result("workers", "problem", "no worker is running, so the nightly sleep does not happen", fix))
    if failed:
        fix = "see why with `dormio worker --status`, then run `dormio worker --retry JOB`"
        results.append(Result("workers", "problem", f"jobs that failed and ran out of retries: {len(failed):,}", fix))
    return results or [Result("workers", "ok", f"{len(alive)} running, and no job has failed")]
