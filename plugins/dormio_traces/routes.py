"""Traces over HTTP."""

from fastapi import APIRouter

from dormio_server import Admitted, Page, Paged
from dormio_traces import Trace, Traces

router = APIRouter(tags=["privacy"])


@router.get("/traces")
async def list_traces(call: Admitted, window: Paged) -> Page[Trace]:
    """This scope's recent turns, the latest first."""
    traces = await Traces(call.memory).recent(call.scope, before=window.cursor, limit=window.limit + 1)
    return window.fetched(traces, lambda trace: trace.id)
