"""The store and its schema, and missing vectors."""

from dormio import Memory
from dormio_doctor.parts import opener_for, quiet
from dormio_doctor.results import Result, cause

MAX_SCOPES = 5000
MAX_MISSING = 1000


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


async def check_vectors(memory: Memory, embedder: str | None) -> Result:
    try:
        async with quiet(memory) as opened:
            return await _count_missing(opened, embedder)
    except Exception as error:
        fix = 'put that right, or correct the "store" setting'
        return Result("store", "problem", f"the store cannot be read: {cause(error)}", fix)


async def _count_missing(memory: Memory, embedder: str | None) -> Result:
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
