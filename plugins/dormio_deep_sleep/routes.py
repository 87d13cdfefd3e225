"""Deep Sleep: running it, its past runs, and undo."""

from typing import Annotated

from fastapi import APIRouter
from fastapi import Query as Parameter

from dormio_deep_sleep import Run, Runs, Undone
from dormio_server import Admitted, Body, Page, Paged

router = APIRouter(tags=["sleep"])

MaxChanges = Annotated[int, Parameter(ge=0, le=10_000, description="How many of each phase's changes to list.")]
Offset = Annotated[int, Parameter(ge=0, le=10**9, description="How many of each phase's changes to pass over.")]


class Consolidation(Body):
    dry_run: bool = False


@router.post("/memory/consolidate")
async def consolidate(
    call: Admitted,
    body: Consolidation | None = None,
    dry_run: bool = False,
    max_changes: MaxChanges = 100,
    offset: Offset = 0,
) -> Run:
    """Sleep now, in this scope and not those below it. `dry_run` may be in the body or the query."""
    report = await call.memory.sleep(call.scope, dry_run=dry_run or bool(body and body.dry_run))
    return await Runs(call.memory).describe(report, max_changes=max_changes, offset=offset)


@router.get("/memory/runs")
async def list_runs(call: Admitted, window: Paged) -> Page[Run]:
    """The latest first, with counts but no changes."""
    return window.of(await Runs(call.memory).list(call.scope, limit=window.reach))


@router.get("/memory/runs/{run}")
async def get_run(call: Admitted, run: str, max_changes: MaxChanges = 100, offset: Offset = 0) -> Run:
    return await Runs(call.memory).get(call.scope, run, max_changes=max_changes, offset=offset)


@router.post("/memory/runs/{run}/undo")
async def undo_run(call: Admitted, run: str) -> Undone:
    return await Runs(call.memory).undo(call.scope, run)
